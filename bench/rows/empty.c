/* The cost of scheduling alone: empty actions in a graph that is run again, or built each time. */
#include "graphs/engine.h"

#include <math.h>

static const char *const judged[] = { "dagring/1", "dagring/2" };

static struct sweep {
	void (*measure)(const struct engine *engine, const struct graph_job *job);
	double log_leads[COUNT_OF(judged)];
	int graphs;
} sweep;

static void measure_builds(const struct engine *engine, const struct graph_job *job)
{
	while (trial_next(job->dag->nodes))
		build_and_run(engine, job);
}

static void visit(const struct dag *dag)
{
	struct graph_job job = { dag, NULL, sweep.measure };

	if (!bench_case(&(struct bench_case){ dag->name, "action", graph_contenders, &job }) ||
	    dag->nodes < LARGE_GRAPH)
		return;
	for (size_t i = 0; i < COUNT_OF(judged); i++) {
		double lead = lead_over_peers(judged[i], METRIC_TIME);

		target_at_least(lead, 2, "%s's lead over the best peer", judged[i]);
		sweep.log_leads[i] += log(lead);
	}
	sweep.graphs++;
}

static void run_sweep(struct sweep fresh)
{
	sweep = fresh;
	for_each_dag(visit);
	if (sweep.graphs == 0)
		return;
	target_heading("overall");
	for (size_t i = 0; i < COUNT_OF(judged); i++)
		target_at_least(exp(sweep.log_leads[i] / sweep.graphs), 5,
				"geometric mean of %s's lead on %d large graphs", judged[i],
				sweep.graphs);
}

BENCH_ROW(rerun, 10, "Empty actions, in a graph that is run again")
{
	run_sweep((struct sweep){ .measure = measure_reruns });
}

BENCH_ROW(build, 20, "Empty actions: build the graph, run it once and free it")
{
	run_sweep((struct sweep){ .measure = measure_builds });
}
