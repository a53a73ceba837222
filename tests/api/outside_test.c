/* Completions that come from other threads: by token, and from the blocking pool. */
#include "support/test.h"

#include <pthread.h>

static void *complete_with_five(void *token)
{
	dgr_token_complete(*(struct dgr_token *)token, 5);
	return NULL;
}

static int64_t complete_before_returning(struct dgr_task *task, void *from_another_thread)
{
	struct dgr_token token = dgr_task_token(task);

	if (from_another_thread)
		on_another_thread(complete_with_five, &token);
	else
		complete_with_five(&token);
	return dgr_token_complete(token, 6) == -ESTALE ? DGR_PENDING : -EPROTO;
}

static void test_token_is_completed_before_its_callback_returns(void **state)
{
	assert_int_equal(run_action(*state, complete_before_returning, NULL), 5);
	assert_int_equal(run_action(*state, complete_before_returning, state), 5);
}

static void test_stale_token_touches_no_later_wait(void **state)
{
	struct play *play = play_new("@A");
	struct dgr_token stale[2];

	for (int canceled = 0; canceled < 2; canceled++) {
		play_start(play, *state, NULL);
		play_await(play, "A");
		stale[canceled] = play->parts[0].token;
		if (canceled)
			dgr_run_cancel(play->run);
		else
			play_release(play, "A", 0);
		assert_int_equal(dgr_run_wait(play->run), canceled ? -ECANCELED : 0);
	}
	play_start(play, *state, NULL);
	play_await(play, "A");
	assert_int_equal(dgr_token_complete(stale[0], -EIO), -ESTALE);
	assert_int_equal(dgr_token_complete(stale[1], -EIO), -ESTALE);
	play_release(play, "A", 3);
	assert_ok(dgr_run_wait(play->run));
	assert_int_equal(play_result(play, "A"), 3);
	play_free(play);
}

static void test_bad_completions_are_refused(void **state)
{
	struct play *play = play_new("@A");

	play_start(play, *state, NULL);
	play_await(play, "A");
	assert_int_equal(dgr_token_complete((struct dgr_token){ 0 }, 0), -EINVAL);
	assert_int_equal(dgr_token_complete(play->parts[0].token, DGR_PENDING), -EINVAL);
	play_release(play, "A", 0);
	assert_ok(dgr_run_wait(play->run));
	play_free(play);
}

static void test_token_that_says_it_won_is_delivered(void **state)
{
	struct play *play = play_new("@A");

	for (int i = 0; i < 400; i++) {
		play_start(play, *state, NULL);
		play_await(play, "A");
		dgr_run_cancel(play->run);
		spin_for(i * 100ULL);
		int answer = dgr_token_complete(play->parts[0].token, 9);

		dgr_run_wait(play->run);
		assert_int_equal(play_result(play, "A"), answer == 0 ? 9 : -ECANCELED);
	}
	play_free(play);
}

static int64_t use_task_aside(struct dgr_task *task, void *worker)
{
	dgr_task_unchanged(task);
	if (gettid() == *(pid_t *)worker || dgr_task_data(task) != worker ||
	    !dgr_task_alloc(task, 8) || dgr_task_emit(task, "said") < 0)
		return -EPROTO;
	return dgr_task_attempt(task) + 10;
}

static int64_t go_aside(struct dgr_task *task, void *worker)
{
	*(pid_t *)worker = gettid();
	return dgr_task_blocking(task, use_task_aside, worker);
}

static void test_blocking_call_uses_the_task_on_another_thread(void **state)
{
	pid_t worker = 0;
	struct play *play = play_new("heard restart");
	int id = dgr_graph_add(play->graph, "aside", go_aside, &worker);

	assert_ok(dgr_graph_may_emit(play->graph, id, "said"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "heard"), "said"));
	assert_ok(dgr_graph_on_change(play->graph, play_id(play, "restart"), id));
	assert_ok(play_run(play, *state, OPTS(run, .data = &worker)));
	assert_states(play, "succeeded heard aside, skipped restart");
	assert_int_equal(play_result(play, "aside"), 11);
	play_free(play);
}

static int64_t call_aside(struct dgr_task *task, void *fn)
{
	return dgr_task_blocking(task, *(dgr_action_fn **)fn, NULL);
}

static void test_blocking_call_starts_nothing(void **state)
{
	assert_int_equal(run_action(*state, call_aside, &(dgr_action_fn *){ sleep_an_hour }),
			 -EINVAL);
	assert_int_equal(run_action(*state, call_aside, &(dgr_action_fn *){ NULL }), -EINVAL);
}

static void test_blocking_call_sees_its_timeout(void **state)
{
	dgr_action_fn *fn = block_until_canceled;
	struct dgr_graph *graph = graph_of(1, call_aside, &fn);

	assert_ok(dgr_action_set_timeout(graph, 0, 2 * DGR_MS));
	int64_t result = finish_action(start_run(*state, graph, NULL));

	/* Its own result, unless the timeout came before a thread had picked it up. */
	assert_true(result == 0 || result == -ETIMEDOUT);
	dgr_graph_free(graph);
}

static void test_side_pool_is_bounded_and_its_queue_obeys_a_cancel(void **state)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor, .side_threads = 2));
	struct play *busy = play_new("#A #B"), *queued = play_new("#C"), *next = play_new("#D");

	play_start(busy, executor, NULL);
	play_await(busy, "A");
	play_await(busy, "B");
	play_start(queued, executor, NULL);
	play_start(next, executor, NULL);
	pump_until(executor, queued->parts[0].began && next->parts[0].began);
	nap(5 * DGR_MS);
	dgr_run_cancel(queued->run);
	assert_int_equal(dgr_run_wait(queued->run), -ECANCELED);
	assert_int_equal(play_result(queued, "C"), -ECANCELED);
	assert_int_equal(next->parts[0].calls, 0);

	play_release(busy, "A", 0);
	play_release(next, "D", 0);
	play_release(busy, "B", 0);
	assert_ok(dgr_run_wait(busy->run));
	assert_ok(dgr_run_wait(next->run));
	assert_int_equal(queued->parts[0].calls, 0);
	play_free(next);
	play_free(queued);
	play_free(busy);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_token_is_completed_before_its_callback_returns),
		IN_EACH_MODE(test_stale_token_touches_no_later_wait),
		EMBEDDED(test_bad_completions_are_refused),
		IN_EACH_MODE(test_token_that_says_it_won_is_delivered),
		IN_EACH_MODE(test_blocking_call_uses_the_task_on_another_thread),
		IN_EACH_MODE(test_blocking_call_starts_nothing),
		IN_EACH_MODE(test_blocking_call_sees_its_timeout),
		IN_EACH_MODE(test_side_pool_is_bounded_and_its_queue_obeys_a_cancel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
