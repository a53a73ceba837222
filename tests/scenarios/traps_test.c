/* Cases where a literal reading of one rule would break the intent of another. */
#include "support/test.h"
#include "support/transfer.h"

static void test_cleanup_does_not_overtake_running_work(void **state)
{
	struct play *play = play_new("#migrate>verify~+unlock");

	play_start(play, *state, NULL);
	play_await(play, "migrate");
	dgr_run_cancel(play->run);
	pump_until(*state, play_part(play, "migrate")->told_to_stop);
	assert_ok(run_action(*state, succeed, NULL));
	assert_states(play, "waiting verify unlock, running migrate");
	play_release(play, "migrate", 0);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded migrate unlock, canceled verify");
	assert_true(play_in_order(play, "migrate", "unlock"));
	play_free(play);
}

static void test_rollback_is_skipped_whole(void **state)
{
	struct play *play = play_new("deploy?stop>restore>start stop~notify");

	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded deploy notify, skipped stop restore start");
	play_free(play);
}

static void test_rollback_runs_whole_after_a_stop(void **state)
{
	struct play *play = play_new("!deploy?stop>restore>start stop~notify");

	assert_int_equal(play_run(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR)),
			 DGR_FAILED);
	assert_states(play, "succeeded stop restore start, failed deploy, canceled notify");
	play_free(play);
}

#define RUNS 5000
#define SLOTS 16

static atomic_int finished;

static void note_finish(struct dgr_run *run, int status, void *data)
{
	(void)run, (void)status, (void)data;
	finished++;
}

static int64_t note_how_many_finished(struct dgr_task *task, void *arg)
{
	*(int *)dgr_task_data(task) = finished;
	return ring_nop(task, arg);
}

/* First come, first served would do every run's first action before any run had finished. */
static void test_oldest_runs_finish_first(void **state)
{
	static struct dgr_run *runs[RUNS];
	static int finished_at_start[RUNS];
	struct dgr_graph *graph = graph_of(1, note_how_many_finished, NULL);

	finished = 0;
	assert_ok(dgr_graph_require(graph, dgr_graph_add(graph, NULL, ring_nop, NULL), 0));
	assert_ok(dgr_executor_add_pool(*state, "shared", SLOTS));
	assert_ok(dgr_action_add_pool(graph, 0, "shared"));
	assert_ok(dgr_action_add_pool(graph, 1, "shared"));
	for (int i = 0; i < RUNS; i++)
		runs[i] = start_run(*state, graph,
				    OPTS(run, .data = &finished_at_start[i], .done = note_finish));
	for (int i = 0; i < RUNS; i++)
		assert_ok(finish_run(runs[i]));
	for (int i = 0; i < RUNS; i++)
		if (finished_at_start[i] < i - 4 * SLOTS)
			fail_msg("run %d began when only %d had finished", i, finished_at_start[i]);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_cleanup_does_not_overtake_running_work),
		IN_EACH_MODE(test_rollback_is_skipped_whole),
		IN_EACH_MODE(test_rollback_runs_whole_after_a_stop),
		EMBEDDED(test_oldest_runs_finish_first),
		WITH_ONE_WORKER(test_oldest_runs_finish_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
