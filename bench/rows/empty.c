/* The cost of scheduling alone: empty actions in a graph that is run again, or built each time. */
#include "graphs/engine.h"

/* oneTBB's nodes and the serial loop's have no names. */
#define CONTENDERS_WITH_NAMES                                                                      \
	ENGINE("dagring/1", ROLE_DAGRING, dagring_engine, 1),                                      \
		ENGINE("dagring/2", ROLE_DAGRING, dagring_engine, 2),                              \
		ENGINE("dagring/embedded", ROLE_DAGRING, dagring_engine, 0),                       \
		ENGINE("taskflow/1", ROLE_PEER, taskflow_engine, 1),                               \
		ENGINE("taskflow/2", ROLE_PEER, taskflow_engine, 2),                               \
		ENGINE("taskflow/corun", ROLE_PEER, taskflow_corun_engine, 1)

static const struct contender naming_contenders[] = { CONTENDERS_WITH_NAMES, { 0 } };
static const struct contender contenders[] = {
	CONTENDERS_WITH_NAMES,
	ENGINE("onetbb/1", ROLE_PEER, tbb_engine, 1),
	ENGINE("onetbb/2", ROLE_PEER, tbb_engine, 2),
	ENGINE("onetbb/lightweight", ROLE_PEER, tbb_light_engine, 1),
	ENGINE("serial", ROLE_LIMIT, serial_engine, 0),
	{ 0 },
};

static struct graph_job sweep;
static struct leads leads[2];

static void visit(const struct dag *dag)
{
	struct graph_job job = sweep;

	job.dag = dag;
	if (job.names && dag->names)
		job.names = dag->names;
	if (!bench_case(&(struct bench_case){ dag->name, "action",
					      job.names ? naming_contenders : contenders, &job }))
		return;
	for (size_t i = 0; dag->nodes >= LARGE_GRAPH && i < COUNT_OF(leads); i++)
		target_lead(&leads[i], 2);
}

/* The job has no graph yet. Its names are for the graphs that have none of their own. */
static void run_sweep(struct graph_job job)
{
	sweep = job;
	leads[0] = (struct leads){ "dagring/1" };
	leads[1] = (struct leads){ "dagring/2" };
	for_each_dag(visit, SHAPE_CHAIN, (const int[]){ 16, LARGE_GRAPH, HUGE_GRAPH, 0 });
	if (leads[0].count == 0)
		return;
	target_heading("overall");
	for (size_t i = 0; i < COUNT_OF(leads); i++)
		target_mean_lead(&leads[i], 5);
}

BENCH_ROW(rerun, 10, "Empty actions, in a graph that is run again")
{
	run_sweep((struct graph_job){ .measure = measure_reruns });
}

BENCH_ROW(build, 20, "Empty actions with names: build the graph, run it once and free it")
{
	run_sweep((struct graph_job){ .measure = measure_builds,
				      .names = make_node_names(HUGE_GRAPH) });
	free_node_names();
}

BENCH_ROW(unnamed, 25, "Empty actions without names: build the graph, run it once and free it")
{
	run_sweep((struct graph_job){ .measure = measure_builds });
}
