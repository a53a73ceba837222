/* Actions of very different lengths, placed at random, on two workers. */
#include "graphs/engine.h"

#include <math.h>
#include <stdlib.h>

static const double slow_ns = 50 * DGR_US;
static const double least_ns = 100, most_ns = 500 * DGR_US, pareto_shape = 1.1;
static const double recorded_mean_ns = 2 * DGR_US;

static uint32_t *rounds; /* for each node */
static struct leads leads = { "dagring/2" };

static void work(int node)
{
	if (rounds[node])
		compute(rounds[node]);
}

/* The time of the action that has so many slower ones. */
typedef double time_fn(const struct dag *dag, int rank);

/* One in a hundred is slow, and at least four are. */
static double few_slow_ns(const struct dag *dag, int rank)
{
	return rank < 4 || rank < dag->nodes / 100 ? slow_ns : 0;
}

/* Evenly spaced quantiles of a Pareto distribution, so that no lucky draw decides the total. */
static double heavy_tail_ns(const struct dag *dag, int rank)
{
	return fmin(least_ns * pow((rank + 0.5) / dag->nodes, -1 / pareto_shape), most_ns);
}

static void deal_at_random(const struct dag *dag, time_fn *time_ns)
{
	uint64_t seed = (uint64_t)dag->edges;

	for (int rank = 0; rank < dag->nodes; rank++) {
		uint32_t place = next_random(&seed) % (uint32_t)(rank + 1);

		rounds[rank] = rounds[place];
		rounds[place] = (uint32_t)rounds_for(time_ns(dag, rank));
	}
}

/* A workflow's own costs, scaled down. False if it has none. */
static bool deal_as_recorded(const struct dag *dag)
{
	double total_us = 0;

	for (int node = 0; node < dag->nodes; node++)
		total_us += (double)dag->cost_us[node];
	for (int node = 0; total_us > 0 && node < dag->nodes; node++)
		rounds[node] = (uint32_t)rounds_for(recorded_mean_ns * dag->nodes *
						    (double)dag->cost_us[node] / total_us);
	return total_us > 0;
}

static void uneven_case(const struct dag *dag, const char *times)
{
	struct graph_job job = { dag, work, measure_reruns };
	char name[sizeof(dag->name) + 16];

	snprintf(name, sizeof(name), "%s-%s", dag->name, times);
	if (bench_case(&(struct bench_case){ name, "action", parallel_contenders, &job }))
		target_lead(&leads, 1);
}

static void visit(const struct dag *dag)
{
	rounds = bench_alloc((size_t)dag->nodes, sizeof(*rounds));
	deal_at_random(dag, few_slow_ns);
	uneven_case(dag, "few");
	deal_at_random(dag, heavy_tail_ns);
	uneven_case(dag, "tail");
	if (deal_as_recorded(dag))
		uneven_case(dag, "costs");
	free(rounds);
}

BENCH_ROW(uneven, 6, "A few slow actions among empty ones, and heavy-tailed times, on two workers")
{
	/* From the tree on, since a chain has nothing to share. */
	for_each_dag(visit, SHAPE_TREE, (const int[]){ 1000, 20000, 0 });
	if (leads.count == 0)
		return;
	target_heading("overall");
	target_mean_lead(&leads, 1.1);
}
