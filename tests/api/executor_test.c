/* Creating, reading and freeing an executor, and the sized structs that the API takes. */
#include "support/test.h"
#include "support/transfer.h"

static void test_bad_options_are_refused_with_a_sentence(void **state)
{
	struct dgr_executor_opts *const rows[] = {
		OPTS(executor, .workers = DGR_MAX_WORKERS + 1),
		OPTS(executor, .flags = 1U << 31),
		OPTS(executor, .cpu_count = 1),
		OPTS(executor, .cpu_count = 1, .cpus = (int[]){ -1 }),
		OPTS(executor, .file_count = 1),
		OPTS(executor, .file_count = 1, .files = (int[]){ 1 << 20 }),
		OPTS(executor, .buffer_count = 1),
	};
	int descriptors = count_descriptors();

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct dgr_executor *executor = NULL;
		struct dgr_error error = { "" };

		rows[i]->error = &error;
		if (dgr_executor_new(rows[i], &executor) >= 0 || !error.text[0])
			fail_msg("row %zu was accepted, or refused without a sentence", i);
		assert_null(executor);
		assert_int_equal(count_descriptors(), descriptors);
	}
}

static void test_null_handles(void **state)
{
	assert_int_equal(dgr_executor_new(NULL, NULL), -EINVAL);
	assert_int_equal(dgr_executor_add_pool(NULL, "pool", 1), -EINVAL);
	assert_int_equal(dgr_executor_fd(NULL), -EINVAL);
	assert_int_equal(dgr_executor_step(NULL, 0), -EINVAL);
	assert_int_equal(dgr_executor_counters(NULL, &(struct dgr_counters){ 0 }), -EINVAL);
	assert_int_equal(dgr_executor_counters(*state, NULL), -EINVAL);
	dgr_executor_free(NULL);
}

static void test_only_an_embedded_executor_is_stepped(void **state)
{
	assert_int_equal(dgr_executor_fd(*state), -EINVAL);
	assert_int_equal(dgr_executor_step(*state, 0), -EINVAL);
}

/* A struct as a later version might declare it, with one more field. */
#define LATER(noun)                                                                                \
	struct {                                                                                   \
		struct dgr_##noun known;                                                           \
		uint64_t unknown;                                                                  \
	}

static void test_options_from_a_later_version(void **state)
{
	for (uint64_t unknown = 0; unknown < 2; unknown++) {
		LATER(executor_opts) executor_opts = { { .sz = sizeof(executor_opts) }, unknown };
		LATER(run_opts) run_opts = { { .sz = sizeof(run_opts) }, unknown };
		LATER(retry_opts) retry_opts = { { .sz = sizeof(retry_opts) }, unknown };
		struct dgr_graph *graph = graph_of(1, NULL, NULL);
		struct dgr_executor *executor = NULL;
		int want = unknown ? -E2BIG : 0;

		assert_int_equal(dgr_executor_new(&executor_opts.known, &executor), want);
		assert_int_equal(dgr_action_set_retry(graph, 0, &retry_opts.known), want);
		assert_ok(dgr_graph_seal(graph));
		assert_int_equal(dgr_run_start(*state, graph, &run_opts.known, NULL), want);
		dgr_graph_free(graph);
		dgr_executor_free(executor);
	}
}

static void test_options_from_an_earlier_version(void **state)
{
	struct dgr_executor_opts executor_opts;
	struct dgr_run_opts run_opts;
	struct dgr_executor *executor = NULL;
	struct dgr_graph *graph = graph_of(1, NULL, NULL);

	memset(&executor_opts, 0xff, sizeof(executor_opts));
	memset(&run_opts, 0xff, sizeof(run_opts));
	executor_opts.sz = offsetof(struct dgr_executor_opts, ring_entries);
	executor_opts.workers = 3;
	executor_opts.flags = 0;
	run_opts.sz = offsetof(struct dgr_run_opts, flags);
	assert_ok(dgr_executor_new(&executor_opts, &executor));
	assert_int_equal(counters_of(executor).workers, 3);
	assert_ok(finish_run(start_run(executor, graph, &run_opts)));
	dgr_executor_free(executor);

	executor_opts.sz = run_opts.sz = 0;
	assert_int_equal(dgr_executor_new(&executor_opts, &executor), -EINVAL);
	assert_int_equal(dgr_run_start(*state, graph, &run_opts, NULL), -EINVAL);
	dgr_graph_free(graph);
}

static void test_counters_respect_their_size(void **state)
{
	struct dgr_counters earlier = { .sz = offsetof(struct dgr_counters, runs_finished),
					.runs_finished = 77 };
	LATER(counters) later = { { .sz = sizeof(later) }, 0 };

	assert_ok(run_action(*state, succeed, NULL));
	assert_ok(dgr_executor_counters(*state, &earlier));
	assert_int_equal(earlier.sz, offsetof(struct dgr_counters, runs_finished));
	assert_int_equal(earlier.runs_started, 1);
	assert_int_equal(earlier.runs_finished, 77);
	assert_ok(dgr_executor_counters(*state, &later.known));
	assert_int_equal(later.known.runs_started, 1);
	assert_int_equal(later.unknown, 0);
	assert_int_equal(dgr_executor_counters(*state, &(struct dgr_counters){ 0 }), -EINVAL);
}

static void test_counters_count_runs_and_actions(void **state)
{
	struct play *play = play_new("A|B !C>D =E^F");

	play_nest(play, "parent", play_new("x y"));
	for (uint64_t runs = 1; runs <= 3; runs++) {
		assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
		assert_int_equal(counters_of(*state).runs_started, runs);
		assert_int_equal(counters_of(*state).runs_finished, runs);
		assert_int_equal(counters_of(*state).actions, 9 * runs);
		assert_int_equal(counters_of(*state).queued, 0);
	}
	play_free(play);
}

static void test_counters_show_operations_in_flight(void **state)
{
	int ends[2];
	char byte;

	open_pair(ends);
	struct transfer transfer = { ends[0], &byte, 1, -1, 0 };
	struct dgr_graph *graph = graph_of(5, read_once, &transfer);
	struct dgr_run *run = start_run(*state, graph, NULL);

	pump_until(*state, counters_of(*state).in_flight == 5);
	assert_int_equal(counters_of(*state).runs_finished, 0);
	assert_int_equal(write(ends[1], "12345", 5), 5);
	assert_ok(finish_run(run));
	pump_until(*state, counters_of(*state).in_flight == 0);
	dgr_graph_free(graph);
	close_pair(ends);
}

static void test_counters_show_the_queue_and_parks(void **state)
{
	atomic_int arrived = 0;
	struct dgr_graph *graph = graph_of(10, meet_another, &arrived);

	pump_until(*state, counters_of(*state).parks > 0);
	struct dgr_run *run = start_run(*state, graph, NULL);

	wait_for_count(&arrived, 1);
	uint64_t queued = counters_of(*state).queued;

	arrived++;
	assert_ok(finish_run(run));
	assert_in_range(queued, 1, 9);
	assert_int_equal(counters_of(*state).steals, 0);
	dgr_graph_free(graph);
}

static void test_endless_spin_never_parks(void **state)
{
	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .spin_ns = DGR_FOREVER));

	assert_ok(run_action(executor, ring_nop, NULL));
	nap(10 * DGR_MS);
	assert_ok(run_action(executor, succeed, NULL));
	assert_int_equal(counters_of(executor).parks, 0);
}

static void test_free_cancels_and_leaves_runs_readable(void **state)
{
	struct play *play = play_new("A>@B>C B~+D E");

	assert_ok(dgr_graph_set_external(play->graph, "never"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "E"), "never"));
	play_start(play, *state, NULL);
	play_await(play, "B");
	dgr_executor_free(*state);
	*state = NULL;

	assert_int_equal(dgr_run_poll(play->run), -ECANCELED);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded A D, failed B, blocked C, canceled E");
	assert_true(is_readable(dgr_run_fd(play->run)));
	assert_int_equal(dgr_run_signal(play->run, "never"), -ECANCELED);
	dgr_run_cancel(play->run);
	dgr_run_abort(play->run);
	play_free(play);
}

static int64_t linger(struct dgr_task *task, void *stage)
{
	block_until_canceled(task, stage);
	nap(20 * DGR_MS);
	return succeed(task, stage);
}

static int64_t linger_aside(struct dgr_task *task, void *stage)
{
	return dgr_task_blocking(task, linger, stage);
}

static void test_free_waits_for_orphans(void **state)
{
	atomic_int stage = 0;
	struct dgr_graph *graph = graph_of(1, linger_aside, &stage);
	struct dgr_run *run = start_run(*state, graph, OPTS(run, .orphan_timeout_ns = 1));

	pump_until(*state, stage == 1);
	executor_with(state, OPTS(executor));
	assert_int_equal(stage, 2);
	dgr_run_free(run);
	dgr_graph_free(graph);
}

struct successor {
	struct dgr_executor *executor;
	struct dgr_graph *graph;
	int started;
};

static void start_successor(struct dgr_run *run, int status, void *data)
{
	struct successor *successor = data;

	(void)run, (void)status;
	successor->started = dgr_run_start(successor->executor, successor->graph, NULL, NULL);
}

static void test_nothing_starts_during_free(void **state)
{
	struct successor successor = { *state, graph_of(1, sleep_an_hour, NULL), 0 };
	struct dgr_run *run = start_run(*state, successor.graph,
					OPTS(run, .data = &successor, .done = start_successor));

	executor_with(state, OPTS(executor));
	assert_int_equal(successor.started, -ESHUTDOWN);
	dgr_run_free(run);
	dgr_graph_free(successor.graph);
}

static int64_t free_executor(struct dgr_task *task, void *executor)
{
	(void)task;
	dgr_executor_free(executor);
	return 0;
}

static void test_free_from_a_callback_does_nothing(void **state)
{
	assert_ok(run_action(*state, free_executor, *state));
	assert_ok(run_action(*state, ring_nop, NULL));
}

static void test_executors_share_nothing(void **state)
{
	struct dgr_executor *other = NULL;
	struct dgr_graph *graph = graph_of(1, sleep_an_hour, NULL);

	assert_ok(dgr_executor_new(NULL, &other));
	assert_int_equal(counters_of(other).workers, dgr_usable_cpus());
	assert_ok(dgr_executor_add_pool(other, "pool", 1));
	assert_ok(dgr_executor_add_pool(*state, "pool", 1));
	struct dgr_run *here = start_run(*state, graph, NULL);
	struct dgr_run *there = start_run(other, graph, NULL);

	dgr_executor_free(other);
	assert_int_equal(finish_run(there), -ECANCELED);
	assert_ok(run_action(*state, ring_nop, NULL));
	assert_int_equal(dgr_run_poll(here), -EINPROGRESS);
	dgr_run_free(here);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_bad_options_are_refused_with_a_sentence),
		EMBEDDED(test_null_handles),
		WITH_ONE_WORKER(test_only_an_embedded_executor_is_stepped),
		EMBEDDED(test_options_from_a_later_version),
		EMBEDDED(test_options_from_an_earlier_version),
		EMBEDDED(test_counters_respect_their_size),
		IN_EACH_MODE(test_counters_count_runs_and_actions),
		IN_EACH_MODE(test_counters_show_operations_in_flight),
		WITH_ONE_WORKER(test_counters_show_the_queue_and_parks),
		WITH_ONE_WORKER(test_endless_spin_never_parks),
		IN_EACH_MODE(test_free_cancels_and_leaves_runs_readable),
		IN_EACH_MODE(test_free_waits_for_orphans),
		IN_EACH_MODE(test_nothing_starts_during_free),
		IN_EACH_MODE(test_free_from_a_callback_does_nothing),
		IN_EACH_MODE(test_executors_share_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
