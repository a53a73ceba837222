/*
 * Timing a kernel. Runs alternate between two inputs, so that what the last run left in memory is
 * wrong for this one, and an action that runs too early or not at all shows in the result.
 */
#include "kernel.h"

static const struct kernel *measured;

static void measure_kernel(const struct engine *engine, const struct graph_job *job)
{
	uint64_t expected[2];

	measured->allocate();
	for (int input = 0; input < 2; input++) {
		measured->choose(input);
		measured->reference();
		expected[input] = measured->result();
	}
	if (expected[0] == expected[1])
		bench_fail("the two inputs have the same result");
	void *graph = engine->build(job);

	for (int input = 0; trial_next(job->dag->nodes); input = !input) {
		measured->choose(input);
		engine->run(graph);
		if (measured->result() != expected[input])
			bench_fail("the result differs from the plain loops'");
	}
	engine->drop(graph);
}

bool kernel_case(const char *name, const struct kernel *kernel, enum shape shape, int nodes)
{
	struct dag *dag = dag_generate(shape, nodes);
	struct graph_job job = { dag, kernel->body, measure_kernel };

	measured = kernel;
	bool ran = bench_case(&(struct bench_case){ name, "action", parallel_contenders, &job });

	dag_free(dag);
	return ran;
}
