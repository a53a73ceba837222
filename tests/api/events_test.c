/* Events that a callback may signal, and events that come from outside the run. */
#include "support/test.h"

struct emission {
	const char *event; /* or NULL, to stay silent */
	int result;
	int answer; /* of dgr_task_emit() */
};

/* Each attempt follows its own element of the array. */
static int64_t emit(struct dgr_task *task, void *emissions)
{
	struct emission *emission = (struct emission *)emissions + dgr_task_attempt(task) - 1;

	if (emission->event)
		emission->answer = dgr_task_emit(task, emission->event);
	return emission->result;
}

static void test_optional_event(void **state)
{
	struct {
		struct emission attempts[2];
		const char *states;
	} rows[] = {
		{ { { "left", 0, 0 } }, "succeeded L Z fork, skipped R" },
		{ { { "right", 0, 0 } }, "succeeded R Z fork, skipped L" },
		{ { { NULL, 0, 0 } }, "succeeded Z fork, skipped L R" },
		{ { { "left", -EIO, 0 }, { "right", 0, 0 } }, "succeeded R Z fork, skipped L" },
		{ { { "left", -EIO, 0 }, { "left", -EIO, 0 } }, "failed fork, blocked L R Z" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *play = play_new("L R>Z");
		int fork = dgr_graph_add(play->graph, "fork", emit, rows[i].attempts);

		assert_ok(dgr_action_set_retry(play->graph, fork, OPTS(retry, .attempts = 2)));
		assert_ok(dgr_graph_may_emit(play->graph, fork, "left"));
		assert_ok(dgr_graph_may_emit(play->graph, fork, "right"));
		assert_ok(dgr_graph_want(play->graph, play_id(play, "L"), "left"));
		assert_ok(dgr_graph_want(play->graph, play_id(play, "R"), "right"));
		play_run(play, *state, NULL);
		assert_states(play, rows[i].states);
		assert_ok(rows[i].attempts[0].answer);
		play_free(play);
	}
}

static void test_only_declared_events_are_emitted(void **state)
{
	static const char *const events[] = { "unknown", "anothers" };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		struct emission emission = { events[i], 0, 0 };
		struct play *play = play_new("A B");

		assert_int_equal(dgr_graph_add(play->graph, "C", emit, &emission), 2);
		assert_ok(dgr_graph_may_emit(play->graph, play_id(play, "A"), "anothers"));
		assert_ok(dgr_graph_want(play->graph, play_id(play, "B"), "anothers"));
		assert_ok(play_run(play, *state, NULL));
		assert_int_equal(emission.answer, -ENOENT);
		assert_states(play, "succeeded A C, skipped B");
		play_free(play);
	}
}

/* "A" and "B" want the external event "go". */
static struct play *play_wanting_go(const char *text)
{
	struct play *play = play_new(text);

	assert_ok(dgr_graph_want(play->graph, play_id(play, "A"), "go"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "B"), "go"));
	assert_ok(dgr_graph_set_external(play->graph, "go"));
	return play;
}

static void test_external_event_is_latched(void **state)
{
	struct play *play = play_wanting_go("A @H>B C|D");

	play_start(play, *state, NULL);
	play_await_state(play, "D", DGR_STATE_SUCCEEDED);
	assert_int_equal(play_state(play, "A"), DGR_STATE_WAITING);
	assert_int_equal(dgr_run_signal(play->run, "stop"), -ENOENT);
	assert_int_equal(dgr_run_signal(play->run, "C"), -ENOENT);
	assert_ok(dgr_run_signal(play->run, "go"));
	assert_ok(dgr_run_signal(play->run, "go"));
	play_await(play, "A");
	assert_int_equal(play_state(play, "B"), DGR_STATE_WAITING);
	play_release(play, "H", 0);
	assert_ok(dgr_run_wait(play->run));
	assert_int_equal(play_part(play, "A")->calls, 1);
	assert_int_equal(play_part(play, "B")->calls, 1);
	play_free(play);
}

static void test_signal_right_after_the_start(void **state)
{
	struct play *play = play_wanting_go("A B");

	for (int i = 0; i < 500; i++) {
		play_start(play, *state, NULL);
		assert_ok(dgr_run_signal(play->run, "go"));
		assert_ok(dgr_run_wait(play->run));
		assert_states(play, "succeeded A B");
	}
	play_free(play);
}

static void test_no_signal_arrives_after_a_stop(void **state)
{
	struct play *play = play_wanting_go("A +B A~+@C");

	play_start(play, *state, NULL);
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_signal(play->run, "go"), -ECANCELED);
	play_release(play, "C", 0);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded C, canceled A B");
	play_free(play);
}

static void test_stop_on_error_ends_the_wait_for_a_signal(void **state)
{
	struct play *play = play_wanting_go("A B !C");

	assert_int_equal(play_run(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR)),
			 DGR_FAILED);
	assert_states(play, "failed C, canceled A B");
	play_free(play);
}

static void test_event_with_an_emitter_may_also_be_external(void **state)
{
	struct play *play = play_wanting_go("A B @E");

	assert_ok(dgr_graph_emit(play->graph, play_id(play, "E"), "go"));
	play_start(play, *state, NULL);
	play_release(play, "E", 0);
	assert_ok(dgr_run_wait(play->run));

	play_start(play, *state, NULL);
	play_release(play, "E", -EIO);
	play_await_state(play, "E", DGR_STATE_FAILED);
	assert_ok(dgr_run_signal(play->run, "go"));
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "succeeded A B, failed E");
	play_free(play);
}

static void test_external_event_that_nobody_wants_holds_nothing_up(void **state)
{
	struct play *play = play_new("A");

	assert_ok(dgr_graph_set_external(play->graph, "go"));
	assert_ok(play_run(play, *state, NULL));
	play_free(play);
}

static int64_t signal_go(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_run_signal(dgr_task_run(task), "go");
}

static void test_callback_signals_its_own_run(void **state)
{
	struct play *play = play_wanting_go("A B");

	assert_int_equal(dgr_graph_add(play->graph, "C", signal_go, NULL), 2);
	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded A B C");
	play_free(play);
}

static void test_child_graph_has_external_events_of_its_own(void **state)
{
	for (int signalled = 0; signalled < 2; signalled++) {
		struct play *play = play_new(""), *children = play_wanting_go("A B C");

		if (signalled)
			assert_int_equal(dgr_graph_add(children->graph, "D", signal_go, NULL), 3);
		play_nest(play, "parent", children);
		play_start(play, *state, NULL);
		play_await(children, "C");
		assert_int_equal(dgr_run_signal(play->run, "go"), -ENOENT);
		if (!signalled)
			dgr_run_cancel(play->run);
		assert_int_equal(dgr_run_wait(play->run), signalled ? 0 : -ECANCELED);
		assert_int_equal(play_part(children, "A")->calls, signalled);
		play_free(play);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_optional_event),
		IN_EACH_MODE(test_only_declared_events_are_emitted),
		IN_EACH_MODE(test_external_event_is_latched),
		IN_EACH_MODE(test_signal_right_after_the_start),
		IN_EACH_MODE(test_no_signal_arrives_after_a_stop),
		IN_EACH_MODE(test_stop_on_error_ends_the_wait_for_a_signal),
		IN_EACH_MODE(test_event_with_an_emitter_may_also_be_external),
		IN_EACH_MODE(test_external_event_that_nobody_wants_holds_nothing_up),
		IN_EACH_MODE(test_callback_signals_its_own_run),
		IN_EACH_MODE(test_child_graph_has_external_events_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
