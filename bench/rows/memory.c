/*
 * The memory of a graph and one run: the growth in resident private memory, from before the first
 * graph is built to within its last action. That counts every allocator and mapping alike.
 */
#include "graphs/engine.h"

#include <sys/prctl.h>

static const struct dag *measured;
static double bytes_in_run;

static void read_in_last_action(int node)
{
	if (node == measured->order[measured->nodes - 1])
		bytes_in_run = resident_bytes();
}

/* One sample only: a later graph would reuse what an earlier one left. */
static void measure_first_graph(const struct engine *engine, const struct graph_job *job)
{
	struct dag *tiny = dag_generate(SHAPE_FAN, 16);

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	/* What an engine sets up on first use is no cost of the graph's. */
	build_and_run(engine, &(struct graph_job){ tiny });
	dag_free(tiny);

	double before = resident_bytes();

	measured = job->dag;
	build_and_run(engine, &(struct graph_job){ measured, read_in_last_action });
	trial_record(METRIC_MEMORY, (bytes_in_run - before) / measured->nodes);
}

static void visit(const struct dag *dag)
{
	static const struct contender contenders[] = {
		ENGINE("dagring", ROLE_DAGRING, dagring_engine, 1),
		ENGINE("taskflow", ROLE_PEER, taskflow_engine, 1),
		ENGINE("onetbb", ROLE_PEER, tbb_engine, 1),
		{ 0 },
	};
	struct graph_job job = { dag, NULL, measure_first_graph };
	double allowed = 64 + 8.0 * dag->edges / dag->nodes;

	/* Whole pages are too coarse a measure for a small graph. */
	if (dag->nodes >= LARGE_GRAPH &&
	    bench_case(&(struct bench_case){ dag->name, "action", contenders, &job }))
		target_at_most(figure("dagring", METRIC_MEMORY), allowed,
			       "bytes an action, where each may take 64 and an edge 8");
}

BENCH_ROW(memory, 30, "Memory for a graph of unnamed actions and one run")
{
	for_each_dag(visit, SHAPE_CHAIN, (const int[]){ LARGE_GRAPH, HUGE_GRAPH, 0 });
}
