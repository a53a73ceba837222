/* Whichever allocation or system call fails, subtasks and channels follow their model. */
#include "inject/sweep.h"
#include "model/family.h"

static void random_families(struct dgr_executor *executor)
{
	struct family_coverage coverage = { 0 };

	for (uint64_t seed = 1; seed <= 4; seed++) {
		family_hold(executor, seed, start_failing, &coverage);
		stop_failing();
	}
}

/* More than a ready queue holds at first. */
#define CROWD 40

struct crowd {
	atomic_int accepted, called;
};

static int64_t spawn_crowd(struct dgr_task *task, void *arg)
{
	struct crowd *crowd = dgr_task_data(task);
	int err = 0;

	crowd->called++;
	for (int i = 0; arg && !err && i < CROWD; i++)
		crowd->accepted += !(err = dgr_task_spawn(task, spawn_crowd,
							  i || arg != crowd ? NULL : task, NULL));
	return err ?: dgr_task_alloc_aligned(task, 512, 512) ? 0 : -ENOMEM;
}

static void a_crowd_of_subtasks(struct dgr_executor *executor)
{
	struct crowd crowd = { 0 };
	struct dgr_graph *graph = graph_of(1, spawn_crowd, &crowd);
	struct dgr_channel *channel = NULL;
	struct dgr_run *run = NULL;

	assert_ok(dgr_graph_seal(graph));
	start_failing();
	INSIST(dgr_channel_new(executor, 1, 1, &channel));
	INSIST(dgr_run_start(executor, graph, OPTS(run, .data = &crowd), &run));

	int64_t result = finish_action(run);

	if (result)
		assert_injected(result);
	else
		assert_int_equal(crowd.called, 1 + 2 * CROWD);
	assert_true(crowd.called <= 1 + crowd.accepted);
	dgr_channel_free(channel);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SWEEP_EACH_MODE(random_families),
		SWEEP_EACH_MODE(a_crowd_of_subtasks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
