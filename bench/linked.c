/*
 * The linkage row's program, which is linked in four ways. Given "rerun-N" or "build-N", it times
 * and checks a layered graph of N empty actions, embedded, and prints the nanoseconds of each.
 */
#include "graphs/engine.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t phase_ns = 10 * DGR_MS;

static bool rebuilding;
static void *graph;

static double time_passes(const struct engine *engine, const struct graph_job *job)
{
	const struct dag *dag = job->dag;
	int batch = LARGE_GRAPH / dag->nodes + 1;
	uint64_t start_ns = now_ns(), elapsed_ns;
	double actions = 0;

	do {
		for (int pass = 0; pass < batch; pass++) {
			if (rebuilding) {
				engine->drop(graph);
				graph = engine->build(job);
			}
			engine->run(graph);
		}
		actions += batch * dag->nodes;
		elapsed_ns = now_ns() - start_ns;
	} while (elapsed_ns < phase_ns);
	return (double)elapsed_ns / actions;
}

static void measure(const struct engine *engine, const struct graph_job *job)
{
	graph = engine->build(job);
	time_passes(engine, job); /* to warm up */
	printf("%f\n", time_passes(engine, job));
	engine->drop(graph);
}

int main(int argc, char **argv)
{
	const char *dash = argc == 2 ? strchr(argv[1], '-') : NULL;
	long nodes = dash ? strtol(dash + 1, NULL, 10) : 0;

	if (nodes < 1 || nodes > DGR_MAX_GRAPH_SIZE)
		bench_fail("this program is a part of the linkage row");
	struct dag *dag = dag_generate(SHAPE_LAYERED, (int)nodes);

	rebuilding = argv[1][0] == 'b';
	engine_contend(&(struct contender){ .with = &dagring_engine },
		       &(struct graph_job){ dag, NULL, measure });
	dag_free(dag);
	return 0;
}
