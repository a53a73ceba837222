/* Stopping a run: cancel, abort, timeouts, cleanup actions and the goal. */
#include "support/test.h"

static void test_cancel_interrupts_and_cleanup_follows(void **state)
{
	struct play *play = play_new("A>@B>C C~+D B?E B>+F A>+@G");

	play_start(play, *state, NULL);
	play_await(play, "B");
	play_await(play, "G");
	dgr_run_cancel(play->run);
	dgr_run_cancel(play->run);
	play_await(play, "D");
	play_release(play, "G", 0);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded A D E G, failed B, blocked C F");
	assert_int_equal(play_result(play, "B"), -ECANCELED);
	play_free(play);
}

static void test_abort_takes_cleanup_too(void **state)
{
	for (int canceled_first = 0; canceled_first < 2; canceled_first++) {
		struct play *play = play_new("+@A~+B A?C");

		play_start(play, *state, NULL);
		play_await(play, "A");
		if (canceled_first) {
			dgr_run_cancel(play->run);
			assert_ok(run_action(*state, succeed, NULL));
		}
		dgr_run_abort(play->run);
		assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
		assert_states(play, "failed A, canceled B C");
		assert_int_equal(play_result(play, "A"), -ECANCELED);
		play_free(play);
	}
}

static void test_cancel_before_anything_starts(void **state)
{
	struct play *play = play_new("A>B +C B~+D");

	play_start(play, *state, NULL);
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded C D, canceled A B");
	play_free(play);
}

static void test_cancel_after_the_end_does_nothing(void **state)
{
	struct play *play = play_new("A>B");

	assert_ok(play_run(play, *state, NULL));
	dgr_run_cancel(play->run);
	dgr_run_abort(play->run);
	assert_ok(dgr_run_wait(play->run));
	assert_states(play, "succeeded A B");
	play_free(play);
}

static int64_t cancel_own_run(struct dgr_task *task, void *arg)
{
	(void)arg;
	if (dgr_task_canceled(task))
		return -EPROTO;
	dgr_run_cancel(dgr_task_run(task));
	return dgr_task_canceled(task);
}

static void test_callback_cancels_its_own_run(void **state)
{
	struct dgr_graph *graph = chain_of(2, cancel_own_run, NULL);
	struct dgr_run *run = start_run(*state, graph, NULL);

	assert_int_equal(dgr_run_wait(run), -ECANCELED);
	assert_int_equal(dgr_run_state(run, 1), DGR_STATE_CANCELED);
	assert_int_equal(finish_action(run), true);
	dgr_graph_free(graph);
}

static void test_first_cause_wins(void **state)
{
	for (int cancel_first = 0; cancel_first < 2; cancel_first++) {
		struct play *play = play_new("#A @B");

		play_start(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR));
		play_await(play, "A");
		play_await(play, "B");
		if (!cancel_first) {
			play_release(play, "B", -EIO);
			play_await_ends(play, 1);
		}
		dgr_run_cancel(play->run);
		pump_until(*state, play_part(play, "A")->told_to_stop);
		play_release(play, "A", -EIO);
		assert_int_equal(dgr_run_wait(play->run), cancel_first ? -ECANCELED : DGR_FAILED);
		play_free(play);
	}
}

static void test_timeout_wins_over_a_later_cancel(void **state)
{
	struct play *play = play_new("@A~+@B");

	play_start(play, *state, OPTS(run, .timeout_ns = 2 * DGR_MS));
	play_await(play, "B");
	dgr_run_abort(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ETIMEDOUT);
	play_free(play);
}

static void test_endless_timeouts_do_not_wrap(void **state)
{
	struct play *play = play_new("@A");

	assert_ok(dgr_action_set_timeout(play->graph, 0, DGR_FOREVER));
	play_start(play, *state,
		   OPTS(run, .timeout_ns = DGR_FOREVER, .orphan_timeout_ns = DGR_FOREVER));
	play_await(play, "A");
	nap(2 * DGR_MS);
	pump(*state);
	play_release(play, "A", 0);
	assert_ok(dgr_run_wait(play->run));
	play_free(play);
}

static void test_action_timeout_fails_that_action_alone(void **state)
{
	struct play *play = play_new("@A>B A?C @D +@E");
	uint64_t start_ns = monotonic_ns();

	assert_ok(dgr_action_set_timeout(play->graph, play_id(play, "A"), 3 * DGR_MS));
	assert_ok(dgr_action_set_timeout(play->graph, play_id(play, "D"), HOUR_NS));
	assert_ok(dgr_action_set_timeout(play->graph, play_id(play, "E"), 1));
	play_start(play, *state, NULL);
	play_await(play, "C");
	assert_true(monotonic_ns() - start_ns >= 3 * DGR_MS);
	play_release(play, "D", 0);
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "succeeded C D, failed A E, blocked B");
	assert_int_equal(play_result(play, "A"), -ETIMEDOUT);
	assert_int_equal(play_result(play, "E"), -ETIMEDOUT);
	play_free(play);
}

static void test_callback_sees_its_own_timeout(void **state)
{
	struct dgr_graph *graph = graph_of(1, block_until_canceled, NULL);

	assert_ok(dgr_action_set_timeout(graph, 0, 2 * DGR_MS));
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	dgr_graph_free(graph);
}

static int64_t report_canceled(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_canceled(task);
}

static void test_cleanup_is_not_asked_to_give_up(void **state)
{
	struct dgr_graph *graph = graph_of(1, report_canceled, NULL);

	assert_ok(dgr_action_set_cleanup(graph, 0));
	assert_ok(dgr_graph_after(graph, 0, dgr_graph_add(graph, NULL, cancel_own_run, NULL)));
	assert_int_equal(finish_action(start_run(*state, graph, NULL)), false);
	dgr_graph_free(graph);
}

/* Either backend's answer is enough for the reply, which is the goal. */
static struct play *start_hedging(struct dgr_executor *executor)
{
	struct play *play = play_new("@near @far>unused @reply~+@close");

	assert_ok(dgr_graph_emit(play->graph, play_id(play, "near"), "answer"));
	assert_ok(dgr_graph_emit(play->graph, play_id(play, "far"), "answer"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "reply"), "answer"));
	assert_ok(dgr_graph_set_goal(play->graph, play_id(play, "reply")));
	play_start(play, executor, NULL);
	play_await(play, "far");
	return play;
}

static void test_goal_and_cleanup_decide_the_status(void **state)
{
	static const struct {
		int reply, close, status;
		const char *states;
	} rows[] = {
		{ 0, 0, 0, "succeeded near reply close, failed far, blocked unused" },
		{ -EIO, 0, DGR_FAILED, "succeeded near close, failed far reply, blocked unused" },
		{ 0, -EIO, DGR_FAILED, "succeeded near reply, failed far close, blocked unused" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *play = start_hedging(*state);

		play_release(play, "near", 0);
		play_release(play, "reply", rows[i].reply);
		play_release(play, "close", rows[i].close);
		assert_int_equal(dgr_run_wait(play->run), rows[i].status);
		assert_states(play, rows[i].states);
		assert_int_equal(play_result(play, "far"), -ECANCELED);
		play_free(play);
	}
}

static void test_goal_outlives_one_failure_but_not_two(void **state)
{
	for (int failures = 1; failures <= 2; failures++) {
		struct play *play = start_hedging(*state);

		play_release(play, "near", -ECONNREFUSED);
		play_await_state(play, "near", DGR_STATE_FAILED);
		play_release(play, "far", failures == 2 ? -ECONNREFUSED : 0);
		if (failures == 1)
			play_release(play, "reply", 0);
		play_release(play, "close", 0);
		assert_int_equal(dgr_run_wait(play->run), failures == 2 ? DGR_FAILED : 0);
		play_free(play);
	}
}

static void test_cancel_before_the_goal(void **state)
{
	struct play *play = start_hedging(*state);

	dgr_run_cancel(play->run);
	play_release(play, "close", 0);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	play_free(play);
}

static void test_nothing_starts_after_the_goal(void **state)
{
	struct play *play = play_new("=A^goal>B");

	assert_ok(dgr_graph_set_goal(play->graph, play_id(play, "goal")));
	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded A, skipped goal, canceled B");
	play_free(play);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_cancel_interrupts_and_cleanup_follows),
		IN_EACH_MODE(test_abort_takes_cleanup_too),
		EMBEDDED(test_cancel_before_anything_starts),
		IN_EACH_MODE(test_cancel_after_the_end_does_nothing),
		IN_EACH_MODE(test_callback_cancels_its_own_run),
		IN_EACH_MODE(test_first_cause_wins),
		IN_EACH_MODE(test_timeout_wins_over_a_later_cancel),
		IN_EACH_MODE(test_endless_timeouts_do_not_wrap),
		IN_EACH_MODE(test_action_timeout_fails_that_action_alone),
		IN_EACH_MODE(test_callback_sees_its_own_timeout),
		IN_EACH_MODE(test_cleanup_is_not_asked_to_give_up),
		IN_EACH_MODE(test_goal_and_cleanup_decide_the_status),
		IN_EACH_MODE(test_goal_outlives_one_failure_but_not_two),
		IN_EACH_MODE(test_cancel_before_the_goal),
		IN_EACH_MODE(test_nothing_starts_after_the_goal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
