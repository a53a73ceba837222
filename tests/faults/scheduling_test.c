/* Faults that other executors have had in scheduling: lost wake-ups, starvation and deadlock. */
#include "support/test.h"
#include "support/transfer.h"

#include <pthread.h>

/*
 * The pauses sweep across the end of the workers' spin. A lost wake-up hangs. A million take too
 * long for every day, so the test stops after two seconds unless DAGRING_TEST_FULL is set.
 */
static void test_no_wake_up_is_lost(void **state)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor, .spin_ns = 2 * DGR_US));
	struct dgr_graph *graph = graph_of(1, succeed, NULL);
	uint64_t end_ns =
		getenv("DAGRING_TEST_FULL") ? DGR_FOREVER : monotonic_ns() + 2 * DGR_SECOND;
	int starts = 0;

	for (; starts < 1000000 && monotonic_ns() < end_ns; starts++) {
		guard_against_hangs();
		assert_ok(finish_run(start_run(executor, graph, NULL)));
		spin_for(starts * 37 % 4000);
	}
	print_message("%d starts, %llu parks\n", starts,
		      (unsigned long long)counters_of(executor).parks);
	assert_true(counters_of(executor).parks > 0);
	dgr_graph_free(graph);
}

/* With no rendezvous in the run's data this is a quick callback. */
static int64_t meet_if_asked(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_data(task) ? meet_another(task, dgr_task_data(task)) : 0;
}

static void test_long_callbacks_overlap(void **state)
{
	for (int row = 0; row < 8; row++) {
		bool parked = row & 1, after_quick_runs = row & 2, after_a_root = row & 4;
		struct dgr_graph *graph = graph_of(2, meet_if_asked, NULL);
		atomic_int arrived = 0;

		if (after_a_root) {
			assert_int_equal(dgr_graph_add(graph, NULL, succeed, NULL), 2);
			assert_ok(dgr_graph_require(graph, 0, 2));
			assert_ok(dgr_graph_require(graph, 1, 2));
		}
		for (int i = 0; after_quick_runs && i < 2000; i++)
			assert_ok(finish_run(start_run(*state, graph, NULL)));
		if (parked)
			nap(110 * DGR_MS);
		assert_ok(finish_run(start_run(*state, graph, OPTS(run, .data = &arrived))));
		dgr_graph_free(graph);
	}
	assert_true(counters_of(*state).steals > 0);
}

static void test_new_run_does_not_wait_for_a_busy_worker(void **state)
{
	for (int i = 0; i < 100; i++) {
		atomic_int arrived = 0;
		struct dgr_run *first = start_action(*state, meet_another, &arrived);

		wait_for_count(&arrived, i % 2);
		assert_ok(run_action(*state, meet_another, &arrived));
		assert_ok(finish_run(first));
	}
}

/* A victim that needs a completion and then a timer, while a flood occupies the executor. */
struct flood {
	int ends[2];
	char byte;
	atomic_int calls_meanwhile, victim_ended;
	struct dgr_run *victim;
};

static int64_t end_victim(struct dgr_task *task, int64_t result, void *flood)
{
	succeed(task, &((struct flood *)flood)->victim_ended);
	return result;
}

static int64_t sleep_after_reading(struct dgr_task *task, int64_t result, void *flood)
{
	(void)result;
	dgr_task_then(task, end_victim, flood);
	return dgr_task_sleep(task, DGR_MS);
}

static int64_t be_victim(struct dgr_task *task, void *arg)
{
	struct flood *flood = arg;

	dgr_task_then(task, sleep_after_reading, flood);
	io_uring_prep_read(dgr_task_sqe(task), flood->ends[0], &flood->byte, 1, -1);
	return DGR_PENDING;
}

/* Slow until the victim has ended, so that a count of calls measures how long that took. */
static int64_t be_flood(struct dgr_task *task, void *arg)
{
	struct flood *flood = arg;

	(void)task;
	if (flood->victim_ended)
		return 0;
	if (flood->calls_meanwhile++ == 0)
		return write(flood->ends[1], "x", 1);
	nap(100 * DGR_US);
	return 0;
}

static int64_t outlast_victim(struct dgr_task *task, void *arg)
{
	struct flood *flood = arg;

	be_flood(task, flood);
	wait_for_count(&flood->victim_ended, 1);
	return 0;
}

static int64_t be_blocking_flood(struct dgr_task *task, void *flood)
{
	return dgr_task_blocking(task, outlast_victim, flood);
}

static void check_flood(struct dgr_executor *executor, int actions, dgr_action_fn *fn)
{
	struct flood flood = { 0 };
	struct dgr_graph *graph = graph_of(actions, fn, &flood);

	open_pair(flood.ends);
	flood.victim = start_action(executor, be_victim, &flood);
	pump_until(executor, counters_of(executor).in_flight == 1);
	assert_ok(finish_run(start_run(executor, graph, NULL)));
	assert_ok(finish_run(flood.victim));
	assert_in_range(flood.calls_meanwhile, 1, counters_of(executor).workers == 1 ? 200 : 50000);
	dgr_graph_free(graph);
	close_pair(flood.ends);
}

static void test_ready_callbacks_starve_no_io(void **state)
{
	check_flood(*state, 1000000, be_flood);
}

static void test_blocking_calls_starve_no_io(void **state)
{
	check_flood(*state, 64, be_blocking_flood);
}

struct race {
	struct dgr_executor *executor;
	struct dgr_graph *urgent;
	struct dgr_run *run;
	bool from_outside;
	atomic_int calls;
	int calls_before_urgent;
};

static void *start_urgent(void *arg)
{
	struct race *race = arg;

	dgr_run_start(race->executor, race->urgent, OPTS(run, .flags = DGR_RUN_URGENT), &race->run);
	return NULL;
}

static int64_t be_ordinary(struct dgr_task *task, void *arg)
{
	struct race *race = arg;

	(void)task;
	if (++race->calls != 1000)
		return 0;
	if (race->from_outside)
		on_another_thread(start_urgent, race);
	else
		start_urgent(race);
	return 0;
}

static int64_t be_urgent(struct dgr_task *task, void *arg)
{
	struct race *race = arg;

	(void)task;
	race->calls_before_urgent = race->calls;
	return 0;
}

static void test_urgent_run_overtakes(void **state)
{
	for (int from_outside = 0; from_outside < 2; from_outside++) {
		struct race race = { .executor = *state, .from_outside = from_outside };
		struct dgr_graph *graph = graph_of(101000, be_ordinary, &race);

		race.urgent = graph_of(100, be_urgent, &race);
		assert_ok(dgr_graph_seal(race.urgent));
		assert_ok(finish_run(start_run(*state, graph, NULL)));
		assert_ok(finish_run(race.run));
		assert_in_range(race.calls_before_urgent, 1000, 1200);
		dgr_graph_free(race.urgent);
		dgr_graph_free(graph);
	}
}

static void test_deep_children_do_not_deadlock(void **state)
{
	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	for (int pooled = 0; pooled < 2; pooled++) {
		struct dgr_graph *levels[1001];
		atomic_int calls = 0;

		for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
			levels[i] = i ? graph_of(1, run_children, levels[i - 1]) : new_graph();
			assert_true(dgr_graph_add(levels[i], NULL, succeed, &calls) >= 0);
			for (int id = 0; pooled && id < dgr_graph_size(levels[i]); id++)
				assert_ok(dgr_action_add_pool(levels[i], id, "one"));
			assert_ok(dgr_graph_seal(levels[i]));
		}
		assert_ok(finish_run(start_run(*state, levels[1000], NULL)));
		assert_int_equal(calls, 1001);
		for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
			dgr_graph_free(levels[i]);
	}
}

static int64_t add_own_data(struct dgr_task *task, void *arg)
{
	int id = dgr_task_action(task);

	(void)arg;
	return *(int *)dgr_task_data(task) + (id ? dgr_task_result(task, id - 1) : 0);
}

static void test_overlapping_runs_see_their_own_data(void **state)
{
	struct dgr_graph *graph = chain_of(4, add_own_data, NULL);
	struct dgr_run *runs[1000];
	int data[1000];

	assert_ok(dgr_graph_set_external(graph, "go"));
	assert_ok(dgr_graph_want(graph, 2, "go"));
	for (int i = 0; i < 1000; i++) {
		data[i] = i;
		runs[i] = start_run(*state, graph, OPTS(run, .data = &data[i]));
	}
	pump_until(*state, counters_of(*state).actions == 2000);
	for (int i = 1000; i--;)
		assert_ok(dgr_run_signal(runs[i], "go"));
	for (int i = 0; i < 1000; i++) {
		assert_ok(dgr_run_wait(runs[i]));
		assert_int_equal(dgr_run_result(runs[i], 3), 4 * i);
		dgr_run_free(runs[i]);
	}
	dgr_graph_free(graph);
}

struct relay {
	struct dgr_executor *executor;
	struct dgr_graph *graph;
	struct dgr_run *run;
	atomic_int legs;
};

#define LEGS 50000

static void hand_over(struct dgr_run *run, int status, void *data)
{
	struct relay *relay = data;

	dgr_run_free(run);
	if (status == 0 && ++relay->legs < LEGS)
		dgr_run_start(relay->executor, relay->graph,
			      OPTS(run, .data = relay, .done = hand_over), &relay->run);
}

static void test_done_frees_its_run_and_starts_another(void **state)
{
	for (int actions = 0; actions <= 2; actions += 2) {
		struct relay relay = { *state, graph_of(actions, succeed, NULL), NULL, 0 };

		assert_ok(dgr_graph_seal(relay.graph));
		hand_over(NULL, 0, &relay);
		pump_until(*state, relay.legs == LEGS);
		assert_int_equal(counters_of(*state).runs_finished,
				 counters_of(*state).runs_started);
		dgr_graph_free(relay.graph);
	}
}

#define DEPTH 1000000
#ifdef SANITIZED
#define STACK_SIZE (2 << 20) /* the thread sanitizer's own data needs more than the test would */
#else
#define STACK_SIZE (256 << 10)
#endif

static int64_t do_as_told(struct dgr_task *task, void *arg)
{
	dgr_action_fn **first = dgr_task_data(task);

	return dgr_task_action(task) ? 0 : (*first)(task, arg);
}

static int64_t cancel_run(struct dgr_task *task, void *arg)
{
	(void)arg;
	dgr_run_cancel(dgr_task_run(task));
	return 0;
}

static void *run_deep_chain(void *flags)
{
	struct {
		dgr_action_fn *first;
		int status;
		enum dgr_state last;
	} rows[] = {
		{ succeed, 0, DGR_STATE_SUCCEEDED },
		{ fail_with_eio, DGR_FAILED, DGR_STATE_BLOCKED },
		{ cancel_run, -ECANCELED, DGR_STATE_CANCELED },
	};
	struct dgr_graph *graph = chain_of(DEPTH, do_as_told, NULL);
	struct dgr_executor *executor = NULL;

	assert_ok(dgr_executor_new(OPTS(executor, .flags = (uintptr_t)flags), &executor));
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct dgr_run *run = start_run(executor, graph, OPTS(run, .data = &rows[i].first));

		assert_int_equal(dgr_run_wait(run), rows[i].status);
		assert_int_equal(dgr_run_state(run, DEPTH - 1), rows[i].last);
		dgr_run_free(run);
	}
	dgr_graph_free(graph);
	dgr_executor_free(executor);
	return NULL;
}

/* Workers get the small stack too. */
static int run_on_small_stacks(void *flags)
{
	pthread_attr_t attributes;

	assert_ok(pthread_attr_init(&attributes));
	assert_ok(pthread_attr_setstacksize(&attributes, STACK_SIZE));
	assert_ok(pthread_setattr_default_np(&attributes));
	on_another_thread(run_deep_chain, flags);
	return 0;
}

static void test_deep_chain_needs_no_deep_stack(void **state)
{
	(void)state;
	assert_ok(in_child(run_on_small_stacks, (void *)DGR_EXECUTOR_EMBEDDED));
	assert_ok(in_child(run_on_small_stacks, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_THREADS(test_no_wake_up_is_lost),
		WITH_TWO_WORKERS(test_long_callbacks_overlap),
		WITH_TWO_WORKERS(test_new_run_does_not_wait_for_a_busy_worker),
		IN_EACH_MODE(test_ready_callbacks_starve_no_io),
		IN_EACH_MODE(test_blocking_calls_starve_no_io),
		EMBEDDED(test_urgent_run_overtakes),
		WITH_ONE_WORKER(test_urgent_run_overtakes),
		IN_EACH_MODE(test_deep_children_do_not_deadlock),
		IN_EACH_MODE(test_overlapping_runs_see_their_own_data),
		IN_EACH_MODE(test_done_frees_its_run_and_starts_another),
		GUARDED(test_deep_chain_needs_no_deep_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
