/* A run's life: starting it, hearing of its end, reading it and giving it up. */
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <pthread.h>

static void test_refused_start_fires_no_callback(void **state)
{
	atomic_int calls = 0;
	struct dgr_run_opts *opts =
		OPTS(run, .data = &calls, .done = tally_done, .release = tally_release);
	struct dgr_graph *graph = graph_of(1, succeed, &calls);
	struct dgr_run *const untouched = (struct dgr_run *)&calls, *run = untouched;

	assert_ok(dgr_action_add_pool(graph, 0, "late"));
	assert_int_equal(dgr_run_start(*state, graph, opts, &run), -EINVAL);
	assert_ok(dgr_graph_seal(graph));
	assert_int_equal(dgr_run_start(*state, graph, opts, &run), -ENOENT);
	assert_ok(dgr_executor_add_pool(*state, "late", 1));
	assert_int_equal(dgr_run_start(NULL, graph, opts, &run), -EINVAL);
	assert_int_equal(dgr_run_start(*state, NULL, opts, &run), -EINVAL);
	opts->flags = 1ULL << 40;
	assert_int_equal(dgr_run_start(*state, graph, opts, &run), -EINVAL);
	assert_ptr_equal(run, untouched);
	assert_int_equal(counters_of(*state).runs_started, 0);

	assert_ok(finish_run(start_run(*state, graph, NULL)));
	assert_int_equal(calls, 1);
	dgr_graph_free(graph);
}

static void test_null_handles_and_unknown_ids(void **state)
{
	struct dgr_run *run = start_action(*state, succeed, NULL);
	char path[8];

	for (int id = -1; id <= 1; id += 2) {
		assert_int_equal(dgr_run_state(run, id), -EINVAL);
		assert_int_equal(dgr_run_result(run, id), -EINVAL);
		assert_int_equal(dgr_run_path(run, id, path, sizeof(path)), -EINVAL);
	}
	assert_int_equal(dgr_run_signal(run, NULL), -EINVAL);
	assert_ok(finish_run(run));

	assert_int_equal(dgr_run_wait(NULL), -EINVAL);
	assert_int_equal(dgr_run_poll(NULL), -EINVAL);
	assert_int_equal(dgr_run_fd(NULL), -EINVAL);
	assert_int_equal(dgr_run_signal(NULL, "go"), -EINVAL);
	assert_int_equal(dgr_run_state(NULL, 0), -EINVAL);
	assert_int_equal(dgr_run_result(NULL, 0), -EINVAL);
	assert_int_equal(dgr_run_path(NULL, 0, path, sizeof(path)), -EINVAL);
	assert_null(dgr_run_data(NULL));
	dgr_run_cancel(NULL);
	dgr_run_abort(NULL);
	dgr_run_free(NULL);
}

static void test_states_and_results_as_a_run_goes(void **state)
{
	struct play *play = play_new("@A>@B>C");

	play_start(play, *state, OPTS(run, .data = play));
	assert_ptr_equal(dgr_run_data(play->run), play);
	play_await(play, "A");
	assert_states(play, "waiting B C, running A");
	assert_int_equal(play_result(play, "A"), -ENODATA);
	play_release(play, "A", INT64_MAX);
	play_await(play, "B");
	assert_states(play, "waiting C, running B, succeeded A");
	assert_int_equal(play_result(play, "A"), INT64_MAX);
	assert_int_equal(dgr_run_poll(play->run), -EINPROGRESS);
	play_release(play, "B", -EINPROGRESS);
	for (int again = 0; again < 2; again++) {
		assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
		assert_int_equal(dgr_run_poll(play->run), DGR_FAILED);
	}
	assert_int_equal(play_result(play, "B"), -EINPROGRESS);
	assert_int_equal(play_result(play, "C"), -ENODATA);
	play_free(play);
}

static void test_path_is_written_as_by_snprintf(void **state)
{
	struct play *play = play_new("install");
	char path[8] = "#######";

	assert_ok(play_run(play, *state, NULL));
	assert_int_equal(dgr_run_path(play->run, 0, NULL, 0), 7);
	assert_int_equal(dgr_run_path(play->run, 0, path, 4), 7);
	assert_memory_equal(path, "ins\0###", 8);
	assert_int_equal(dgr_run_path(play->run, 0, path, 8), 7);
	assert_string_equal(path, "install");
	play_free(play);
}

static void test_descriptor_is_readable_from_the_end_on(void **state)
{
	struct play *play = play_new("@A");

	play_start(play, *state, NULL);
	int fd = dgr_run_fd(play->run);

	assert_int_equal(dgr_run_fd(play->run), fd);
	play_await(play, "A");
	assert_false(is_readable(fd));
	play_release(play, "A", 0);
	pump_until(*state, is_readable(fd));
	assert_ok(dgr_run_poll(play->run));
	play_free(play);
	assert_int_equal(fcntl(fd, F_GETFD), -1);
}

static void test_descriptor_races_with_the_end(void **state)
{
	for (int i = 0; i < 1000; i++) {
		struct dgr_run *run = start_action(*state, succeed, NULL);
		int fd = dgr_run_fd(run);

		assert_ok(dgr_run_wait(run));
		pump_until(*state, is_readable(fd));
		dgr_run_free(run);
	}
}

struct ending {
	struct dgr_run *run;
	int calls, status, polled;
	bool knew_its_run;
};

static void note_ending(struct dgr_run *run, int status, void *data)
{
	struct ending *ending = data;

	nap(DGR_MS); /* a wait that returned early would show */
	ending->calls++;
	ending->status = status;
	ending->polled = dgr_run_wait(run);
	ending->knew_its_run = ending->run == run;
}

static void test_done_is_called_once_before_a_wait_returns(void **state)
{
	struct ending ending = { 0 };
	struct dgr_graph *graph = graph_of(3, fail_with_eio, NULL);

	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_run_start(*state, graph, OPTS(run, .data = &ending, .done = note_ending),
				&ending.run));
	assert_int_equal(finish_run(ending.run), DGR_FAILED);
	assert_int_equal(ending.calls, 1);
	assert_int_equal(ending.status, DGR_FAILED);
	assert_int_equal(ending.polled, DGR_FAILED);
	assert_true(ending.knew_its_run);
	dgr_graph_free(graph);
}

static void *wait_for_run(void *run)
{
	return (void *)(intptr_t)dgr_run_wait(run);
}

static void test_many_threads_wait_for_one_run(void **state)
{
	struct dgr_run *run = start_action(*state, sleep_an_hour, NULL);
	pthread_t threads[4];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_ok(pthread_create(&threads[i], NULL, wait_for_run, run));
	nap(5 * DGR_MS);
	dgr_run_cancel(run);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		void *status = NULL;

		assert_ok(pthread_join(threads[i], &status));
		assert_int_equal((intptr_t)status, -ECANCELED);
	}
	dgr_run_free(run);
}

/* With NULL, wait for the task's own run. */
static int64_t wait_from_inside(struct dgr_task *task, void *run)
{
	return dgr_run_wait(run ? run : dgr_task_run(task));
}

static void test_waiting_from_a_callback(void **state)
{
	struct dgr_run *other = start_action(*state, sleep_an_hour, NULL);

	assert_int_equal(run_action(*state, wait_from_inside, NULL), -EDEADLK);
	assert_int_equal(run_action(*state, wait_from_inside, other), -EDEADLK);
	dgr_run_cancel(other);
	assert_int_equal(dgr_run_wait(other), -ECANCELED);
	assert_int_equal(run_action(*state, wait_from_inside, other), -ECANCELED);
	dgr_run_free(other);
}

static void test_release_follows_the_free(void **state)
{
	atomic_int releases = 0;
	struct dgr_graph *graph = graph_of(1, succeed, NULL);
	struct dgr_run *run =
		start_run(*state, graph, OPTS(run, .data = &releases, .release = tally_release));

	dgr_graph_free(graph);
	assert_ok(dgr_run_wait(run));
	assert_ok(run_action(*state, succeed, NULL));
	assert_int_equal(releases, 0);
	dgr_run_free(run);
	pump_until(*state, releases);
	executor_with(state, OPTS(executor));
	assert_int_equal(releases, 1);
}

static void test_free_cancels_without_blocking(void **state)
{
	atomic_int releases = 0;
	struct play *play = play_new("#A>B A~+C");

	play_start(play, *state, OPTS(run, .data = &releases, .release = tally_release));
	play_await(play, "A");
	dgr_run_free(play->run);
	play->run = NULL;
	pump_until(*state, play_part(play, "A")->told_to_stop);
	assert_int_equal(releases, 0);
	play_release(play, "A", 0);
	pump_until(*state, releases);
	assert_int_equal(play_part(play, "B")->calls, 0);
	assert_int_equal(play_part(play, "C")->calls, 1);
	play_free(play);
}

static void test_run_with_no_handle_goes_to_its_end(void **state)
{
	atomic_int calls = 0, callbacks = 0;
	struct dgr_graph *graph = chain_of(100, succeed, &calls);

	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_run_start(
		*state, graph,
		OPTS(run, .data = &callbacks, .done = tally_done, .release = tally_release), NULL));
	dgr_graph_free(graph);
	pump_until(*state, callbacks == 2);
	assert_int_equal(calls, 100);
}

static int64_t add_to_earlier_result(struct dgr_task *task, void *arg)
{
	int id = dgr_task_action(task);

	(void)arg;
	return id == 9 ? 1 : id + dgr_task_result(task, id + 1);
}

/* The order of execution is the reverse of the ids, which must not show through. */
static void test_results_flow_by_id(void **state)
{
	struct dgr_graph *graph = graph_of(10, add_to_earlier_result, NULL);

	for (int id = 0; id < 9; id++)
		assert_ok(dgr_graph_require(graph, id, id + 1));
	assert_int_equal(finish_action(start_run(*state, graph, NULL)), 37);
	dgr_graph_free(graph);
}

static void test_action_with_no_callback_joins(void **state)
{
	struct play *play = play_new("@A B");
	int join = dgr_graph_add(play->graph, "join", NULL, NULL);

	assert_ok(dgr_graph_require(play->graph, join, play_id(play, "A")));
	assert_ok(dgr_graph_emit(play->graph, join, "joined"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "B"), "joined"));
	play_start(play, *state, NULL);
	play_release(play, "A", 5);
	assert_ok(dgr_run_wait(play->run));
	assert_states(play, "succeeded A B join");
	assert_ok(play_result(play, "join"));
	assert_true(play_in_order(play, "A", "B"));
	play_free(play);
}

static void free_unowned(struct dgr_run *run, int status, void *data)
{
	(void)status, (void)data;
	dgr_run_free(run);
}

static void test_done_may_free_a_run_that_frees_itself(void **state)
{
	atomic_int released = 0;
	struct dgr_graph *graph = graph_of(1, succeed, NULL);
	const struct dgr_run_opts *opts =
		OPTS(run, .data = &released, .done = free_unowned, .release = tally_release);

	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_run_start(*state, graph, opts, NULL));
	pump_until(*state, released);
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	assert_int_equal(released, 1);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_refused_start_fires_no_callback),
		EMBEDDED(test_null_handles_and_unknown_ids),
		IN_EACH_MODE(test_states_and_results_as_a_run_goes),
		EMBEDDED(test_path_is_written_as_by_snprintf),
		IN_EACH_MODE(test_descriptor_is_readable_from_the_end_on),
		IN_EACH_MODE(test_descriptor_races_with_the_end),
		IN_EACH_MODE(test_done_is_called_once_before_a_wait_returns),
		WITH_THREADS(test_many_threads_wait_for_one_run),
		IN_EACH_MODE(test_waiting_from_a_callback),
		IN_EACH_MODE(test_release_follows_the_free),
		IN_EACH_MODE(test_free_cancels_without_blocking),
		IN_EACH_MODE(test_run_with_no_handle_goes_to_its_end),
		IN_EACH_MODE(test_results_flow_by_id),
		IN_EACH_MODE(test_action_with_no_callback_joins),
		IN_EACH_MODE(test_done_may_free_a_run_that_frees_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
