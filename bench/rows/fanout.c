/* A recursive fan-out of empty tasks, each of which joins its children and returns a result. */
#include "dynamic.h"

#include <math.h>

/* A tree of millions of tasks may add this much, which would hold a few thousand of them. */
#define MOST_GROWTH (4 << 20)

static const struct tree *shape;
static struct dgr_executor *executor;
static struct dgr_graph *graph;

static int64_t count_serially(const struct tree *tree, int level)
{
	int64_t count = 1;

	for (int i = 0; level > 0 && i < tree->children; i++)
		count += count_serially(tree, child_level(tree, level, i));
	return count;
}

void measure_fan_out(const struct tree *tree, int64_t (*count_tasks)(const struct tree *tree))
{
	int64_t tasks = count_serially(tree, tree->levels);

	count_tasks(&(struct tree){ "", 8, 2, 0 });
	pin_all_threads();

	double before = proc_bytes("/proc/self/status", "VmRSS");

	while (trial_next((double)tasks))
		if (count_tasks(tree) != tasks)
			bench_fail("the count of tasks is wrong");
	trial_record(METRIC_PEAK, fmax(proc_bytes("/proc/self/status", "VmHWM") - before, 0));
}

static int64_t add_up(struct dgr_task *task, int64_t error, void *arg)
{
	const int64_t *counts = arg;
	int64_t sum = 1;

	(void)task;
	for (int i = 0; i < shape->children; i++)
		sum += counts[i];
	return error ?: sum;
}

static int64_t fan_out(struct dgr_task *task, void *arg)
{
	int level = (int)(intptr_t)arg;

	if (level <= 0)
		return 1;

	int64_t *counts = dgr_task_alloc(task, (size_t)shape->children * sizeof(*counts));
	int err = counts ? 0 : -ENOMEM;

	for (int i = 0; !err && i < shape->children; i++)
		err = dgr_task_spawn(task, fan_out, (void *)(intptr_t)child_level(shape, level, i),
				     &(struct dgr_spawn_opts){ sizeof(struct dgr_spawn_opts),
							       .result = &counts[i] });
	dgr_task_then(task, add_up, counts);
	return err ?: dgr_task_join(task);
}

static int64_t begin(struct dgr_task *task, void *arg)
{
	(void)arg;
	return fan_out(task, (void *)(intptr_t)shape->levels);
}

static int64_t count_in_run(const struct tree *tree)
{
	struct dgr_run *run;

	shape = tree;
	must(dgr_run_start(executor, graph, NULL, &run));
	must(dgr_run_wait(run));

	int64_t count = dgr_run_result(run, 0);

	dgr_run_free(run);
	return count;
}

static void contend(const struct contender *self, const void *work)
{
	executor = bench_executor(self->n);
	must(dgr_graph_new(&graph));
	must(dgr_graph_add(graph, "root", begin, NULL));
	must(dgr_graph_seal(graph));
	measure_fan_out(work, count_in_run);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

BENCH_ROW(fanout, 9, "A recursive fan-out that is found while running, on two workers")
{
	static const struct tree trees[] = { { "fibonacci", 27, 2, 1 },
					     { "binary", 14, 2, 0 },
					     { "octal", 7, 8, 0 } };
	static const struct contender contenders[] = {
		{ "dagring/2", ROLE_DAGRING, contend, 2 },
		{ "taskflow/2", ROLE_PEER, taskflow_fan_out, 2 },
		{ "onetbb/2", ROLE_PEER, tbb_fan_out, 2 },
		{ 0 },
	};

	for (const struct tree *tree = trees; tree < trees + COUNT_OF(trees); tree++) {
		if (!bench_case(&(struct bench_case){ tree->name, "task", contenders, tree }))
			continue;
		target_lead(&(struct leads){ "dagring/2" }, 1.5);
		target_at_most(figure("dagring/2", METRIC_PEAK), MOST_GROWTH,
			       "bytes added to the peak of resident memory");
	}
}
