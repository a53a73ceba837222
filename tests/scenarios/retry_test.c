/* Retries: how many attempts are made, how long they back off, and which error is reported. */
#include "support/test.h"

struct flaky {
	uint32_t succeeds_on; /* which attempt; 0: none */
	bool permanent;
	uint64_t own_delay_ns;
	atomic_int calls;
	uint64_t called_ns[8];
};

/* Fails with minus the number of the attempt. */
static int64_t be_flaky(struct dgr_task *task, void *arg)
{
	struct flaky *flaky = arg;
	uint32_t attempt = dgr_task_attempt(task);

	flaky->called_ns[flaky->calls] = monotonic_ns();
	flaky->calls++;
	if (flaky->permanent)
		dgr_task_no_retry(task);
	if (flaky->own_delay_ns)
		dgr_task_retry_after(task, flaky->own_delay_ns);
	return attempt == flaky->succeeds_on ? 7 : -(int64_t)attempt;
}

static struct dgr_run *start_retrying(struct dgr_executor *executor, dgr_action_fn *fn, void *arg,
				      const struct dgr_retry_opts *retry, uint64_t timeout_ns)
{
	struct dgr_graph *graph = graph_of(1, fn, arg);

	assert_ok(dgr_action_set_retry(graph, 0, retry));
	assert_ok(dgr_action_set_timeout(graph, 0, timeout_ns));
	struct dgr_run *run = start_run(executor, graph, NULL);

	dgr_graph_free(graph);
	return run;
}

static int64_t run_flaky(struct dgr_executor *executor, struct flaky *flaky,
			 const struct dgr_retry_opts *retry)
{
	return finish_action(start_retrying(executor, be_flaky, flaky, retry, 0));
}

static void test_attempts(void **state)
{
	static const struct {
		int allowed, permanent, calls, result;
	} rows[] = {
		{ 5, false, 5, 7 },  { 100, false, 5, 7 }, { 4, false, 4, -4 },
		{ 1, false, 1, -1 }, { 0, false, 1, -1 },  { 100, true, 1, -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct flaky flaky = { .succeeds_on = 5, .permanent = rows[i].permanent };

		assert_int_equal(
			run_flaky(*state, &flaky, OPTS(retry, .attempts = rows[i].allowed)),
			rows[i].result);
		assert_int_equal(flaky.calls, rows[i].calls);
	}
}

static void test_cancel_while_backing_off_keeps_the_real_error(void **state)
{
	struct flaky flaky = { .succeeds_on = 5 };
	struct dgr_run *run = start_retrying(*state, be_flaky, &flaky,
					     OPTS(retry, .attempts = 5, .delay_ns = HOUR_NS), 0);

	pump_until(*state, flaky.calls);
	assert_ok(run_action(*state, succeed, NULL)); /* backing off holds no worker */
	dgr_run_cancel(run);
	assert_int_equal(dgr_run_wait(run), -ECANCELED);
	assert_int_equal(dgr_run_state(run, 0), DGR_STATE_FAILED);
	assert_int_equal(finish_action(run), -1);
	assert_int_equal(flaky.calls, 1);
}

static void test_stop_on_error_ends_a_back_off(void **state)
{
	struct play *play = play_new("!A @B");

	assert_ok(dgr_action_set_retry(play->graph, 0,
				       OPTS(retry, .attempts = 2, .delay_ns = HOUR_NS)));
	play_start(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR));
	play_await(play, "A");
	play_release(play, "B", -EPERM);
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "failed A B");
	assert_int_equal(play_result(play, "A"), -EIO);
	assert_int_equal(play_part(play, "A")->calls, 1);
	play_free(play);
}

static void test_failed_attempt_is_not_a_failure(void **state)
{
	struct play *play = play_new("@A>B A?C");

	assert_ok(dgr_action_set_retry(play->graph, 0, OPTS(retry, .attempts = 2)));
	play_start(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR));
	play_release(play, "A", -EIO);
	play_release(play, "A", 0);
	assert_ok(dgr_run_wait(play->run));
	assert_states(play, "succeeded A B, skipped C");
	play_free(play);
}

static void test_delays_grow(void **state)
{
	static const struct {
		double factor, jitter;
		uint64_t least_us[3];
	} rows[] = {
		{ 0, 0, { 2000, 4000, 8000 } },
		{ 3, 0, { 2000, 6000, 18000 } },
		{ 1, 0.25, { 1500, 1500, 1500 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct flaky flaky = { 0 };

		run_flaky(*state, &flaky,
			  OPTS(retry, .attempts = 4, .delay_ns = 2 * DGR_MS,
			       .factor = rows[i].factor, .jitter = rows[i].jitter));
		assert_int_equal(flaky.calls, 4);
		for (int j = 0; j < 3; j++)
			assert_true(flaky.called_ns[j + 1] - flaky.called_ns[j] >=
				    rows[i].least_us[j] * DGR_US);
	}
}

static void test_longest_delay_caps_any_factor(void **state)
{
	struct flaky flaky = { 0 };

	assert_int_equal(run_flaky(*state, &flaky,
				   OPTS(retry, .attempts = 5, .delay_ns = DGR_MS, .factor = 1e300,
					.max_delay_ns = 2 * DGR_MS)),
			 -5);
	assert_true(flaky.called_ns[4] - flaky.called_ns[3] >= 2 * DGR_MS);
}

static void test_callback_names_its_own_delay(void **state)
{
	struct flaky flaky = { .succeeds_on = 2, .own_delay_ns = 3 * DGR_MS };

	assert_int_equal(run_flaky(*state, &flaky, OPTS(retry, .attempts = 2, .delay_ns = HOUR_NS)),
			 7);
	assert_true(flaky.called_ns[1] - flaky.called_ns[0] >= 3 * DGR_MS);
}

static void test_timeout_is_per_attempt(void **state)
{
	atomic_int calls = 0;
	uint64_t start_ns = monotonic_ns();

	assert_int_equal(finish_action(start_retrying(*state, sleep_an_hour, &calls,
						      OPTS(retry, .attempts = 3), 2 * DGR_MS)),
			 -ETIMEDOUT);
	assert_int_equal(calls, 3);
	assert_true(monotonic_ns() - start_ns >= 6 * DGR_MS);
}

static int64_t fail_then_hang(struct dgr_task *task, void *calls)
{
	return dgr_task_attempt(task) == 1 ? fail_with_eio(task, calls)
					   : sleep_an_hour(task, calls);
}

static void test_canceled_attempt_is_the_last(void **state)
{
	atomic_int calls = 0;
	struct dgr_run *run =
		start_retrying(*state, fail_then_hang, &calls, OPTS(retry, .attempts = 9), 0);

	pump_until(*state, calls == 2);
	dgr_run_cancel(run);
	assert_int_equal(finish_action(run), -EIO);
	assert_int_equal(calls, 2);
}

static int64_t fail_twice(struct dgr_task *task, int64_t result, void *arg)
{
	(void)arg;
	return dgr_task_attempt(task) <= 2 ? -EIO : result;
}

static int64_t sleep_then_fail_twice(struct dgr_task *task, void *calls)
{
	dgr_task_then(task, fail_twice, NULL);
	succeed(task, calls);
	return dgr_task_sleep(task, 1);
}

static void test_retry_starts_at_the_first_callback(void **state)
{
	atomic_int calls = 0;

	assert_ok(finish_action(start_retrying(*state, sleep_then_fail_twice, &calls,
					       OPTS(retry, .attempts = 3), 0)));
	assert_int_equal(calls, 3);
}

static int64_t fail_then_change_nothing(struct dgr_task *task, void *arg)
{
	(void)arg;
	if (dgr_task_attempt(task) == 1)
		return -EIO;
	dgr_task_unchanged(task);
	return 0;
}

static void test_earlier_attempt_counts_as_a_change(void **state)
{
	struct play *play = play_new("restart");
	int id = dgr_graph_add(play->graph, "configure", fail_then_change_nothing, NULL);

	assert_ok(dgr_graph_on_change(play->graph, play_id(play, "restart"), id));
	assert_ok(dgr_action_set_retry(play->graph, id, OPTS(retry, .attempts = 2)));
	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded restart configure");
	play_free(play);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_attempts),
		IN_EACH_MODE(test_cancel_while_backing_off_keeps_the_real_error),
		IN_EACH_MODE(test_stop_on_error_ends_a_back_off),
		IN_EACH_MODE(test_failed_attempt_is_not_a_failure),
		IN_EACH_MODE(test_delays_grow),
		IN_EACH_MODE(test_longest_delay_caps_any_factor),
		IN_EACH_MODE(test_callback_names_its_own_delay),
		IN_EACH_MODE(test_timeout_is_per_attempt),
		IN_EACH_MODE(test_canceled_attempt_is_the_last),
		IN_EACH_MODE(test_retry_starts_at_the_first_callback),
		IN_EACH_MODE(test_earlier_attempt_counts_as_a_change),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
