/* Embedded mode: stepping, the descriptor that asks for a step, and who owns the executor. */
#include "support/test.h"
#include "support/transfer.h"

#include <poll.h>
#include <pthread.h>

/* Step until a step finds nothing, after which the descriptor must be quiet. */
static void drain(struct dgr_executor *executor)
{
	int work;

	do
		work = dgr_executor_step(executor, 0);
	while (work > 0);
	assert_ok(work);
}

/* An event loop that trusts the descriptor alone: it hangs if a wake-up is missing. */
static int loop_until_ended(struct dgr_executor *executor, struct dgr_run *run)
{
	struct pollfd ready = { .fd = dgr_executor_fd(executor), .events = POLLIN };

	while (dgr_run_poll(run) == -EINPROGRESS)
		if (poll(&ready, 1, -1) > 0)
			assert_true(dgr_executor_step(executor, 1) >= 0);
	return finish_run(run);
}

static int64_t get_thread(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return gettid();
}

static void test_work_is_done_by_the_owner_and_only_when_asked(void **state)
{
	struct dgr_run *run = start_action(*state, get_thread, NULL);

	nap(2 * DGR_MS);
	assert_int_equal(dgr_run_state(run, 0), DGR_STATE_WAITING);
	assert_int_equal(finish_action(run), gettid());
}

static void test_budget_bounds_a_step(void **state)
{
	static const uint32_t budgets[] = { 1, 7, 0 };
	int fd = dgr_executor_fd(*state);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(budgets); i++) {
		atomic_int calls = 0;
		uint32_t budget = budgets[i / 2];
		struct dgr_graph *graph = (i % 2 ? chain_of : graph_of)(3000, succeed, &calls);
		struct dgr_run *run = start_run(*state, graph, NULL);

		while (dgr_run_poll(run) == -EINPROGRESS) {
			int before = calls;

			assert_true(is_readable(fd));
			assert_true(dgr_executor_step(*state, budget) > 0);
			assert_in_range(calls - before, 0, budget ? budget : 1024);
		}
		assert_int_equal(calls, 3000);
		assert_ok(finish_run(run));
		drain(*state);
		assert_false(is_readable(fd));
		dgr_graph_free(graph);
	}
}

static void test_descriptor_shows_work_from_before_it_was_asked_for(void **state)
{
	struct dgr_run *run = start_action(*state, succeed, NULL);

	assert_ok(loop_until_ended(*state, run));
}

static void test_step_submits_before_it_returns(void **state)
{
	int ends[2];

	open_pair(ends);
	struct transfer transfer = { ends[0], "x", 1, -1, 0 };
	struct dgr_run *run = start_action(*state, write_once, &transfer);

	while (dgr_run_state(run, 0) == DGR_STATE_WAITING)
		assert_true(dgr_executor_step(*state, 1) > 0);
	pump_until(NULL, is_readable(ends[1]));
	assert_ok(loop_until_ended(*state, run));
	close_pair(ends);
}

static void test_descriptor_is_quiet_until_a_completion(void **state)
{
	int ends[2];
	char byte = 0;

	open_pair(ends);
	struct transfer transfer = { ends[0], &byte, 1, -1, 0 };
	int fd = dgr_executor_fd(*state);
	struct dgr_run *run = start_action(*state, read_once, &transfer);

	drain(*state);
	assert_false(is_readable(fd));
	assert_int_equal(write(ends[1], "x", 1), 1);
	assert_ok(loop_until_ended(*state, run));
	assert_int_equal(byte, 'x');
	drain(*state);
	assert_false(is_readable(fd));
	close_pair(ends);
}

/* Some kernels make the ring itself readable only an RCU grace period later. */
static void test_descriptor_is_readable_as_soon_as_data_comes(void **state)
{
	int fd = dgr_executor_fd(*state), ends[2];
	char byte;

	open_pair(ends);
	for (int i = 0; i < 20; i++) {
		struct transfer transfer = { ends[0], &byte, 1, -1, 0 };
		struct dgr_run *run = start_action(*state, read_once, &transfer);

		drain(*state);
		assert_false(is_readable(fd));
		assert_int_equal(write(ends[1], "x", 1), 1);
		assert_true(is_readable(fd));
		assert_ok(loop_until_ended(*state, run));
	}
	close_pair(ends);
}

static void test_descriptor_wakes_for_timers_and_the_side_pool(void **state)
{
	struct dgr_graph *graph = graph_of(1, sleep_an_hour, NULL);
	struct dgr_run *distant = start_run(*state, graph, NULL);

	drain(*state);
	assert_ok(loop_until_ended(*state, start_action(*state, sleep_briefly, NULL)));
	assert_ok(loop_until_ended(*state, start_action(*state, succeed_aside, NULL)));
	assert_int_equal(loop_until_ended(*state, start_run(*state, graph,
							    OPTS(run, .timeout_ns = 2 * DGR_MS))),
			 -ETIMEDOUT);
	dgr_run_free(distant);
	dgr_graph_free(graph);
}

static void *start_play(void *arg)
{
	struct play *play = arg;

	dgr_run_start(play->executor, play->graph, NULL, &play->run);
	return NULL;
}

static void *complete_a(void *play)
{
	dgr_token_complete(((struct play *)play)->parts[0].token, 0);
	return NULL;
}

static void *signal_go(void *play)
{
	dgr_run_signal(((struct play *)play)->run, "go");
	return NULL;
}

static void *cancel_play(void *play)
{
	dgr_run_cancel(((struct play *)play)->run);
	return NULL;
}

static void test_other_threads_start_complete_signal_and_cancel(void **state)
{
	static const struct {
		void *(*call)(void *play);
		const char *states;
	} steps[] = {
		{ start_play, "waiting B, running A" },
		{ complete_a, "waiting B, succeeded A" },
		{ signal_go, "running B, succeeded A" },
		{ cancel_play, "succeeded A, failed B" },
	};
	struct play *play = play_new("@A>@B");
	int fd = dgr_executor_fd(*state);

	assert_ok(dgr_graph_set_external(play->graph, "go"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "B"), "go"));
	assert_ok(dgr_graph_seal(play->graph));
	play->executor = *state;
	drain(*state);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		assert_false(is_readable(fd));
		on_another_thread(steps[i].call, play);
		assert_true(is_readable(fd));
		drain(*state);
		assert_states(play, steps[i].states);
	}
	play_free(play);
}

struct visitor {
	struct dgr_executor *executor;
	struct dgr_run *run;
	int result;
};

static void *step_once(void *arg)
{
	struct visitor *visitor = arg;

	visitor->result = dgr_executor_step(visitor->executor, 0);
	return NULL;
}

static void test_only_the_owner_steps(void **state)
{
	struct visitor visitor = { .executor = *state };

	drain(*state);
	on_another_thread(step_once, &visitor);
	assert_int_equal(visitor.result, -EPERM);
}

static void *wait_for_run(void *arg)
{
	struct visitor *visitor = arg;

	visitor->result = dgr_run_wait(visitor->run);
	return NULL;
}

static void test_first_to_wait_owns_it_whoever_made_it(void **state)
{
	struct visitor visitor = { .run = start_action(*state, ring_nop, NULL), .result = 1 };

	on_another_thread(wait_for_run, &visitor);
	assert_ok(visitor.result);
	assert_int_equal(dgr_executor_step(*state, 0), -EPERM);
	dgr_run_free(visitor.run);
}

static void test_another_thread_waits_while_the_owner_works(void **state)
{
	pthread_t thread;

	drain(*state);
	struct visitor visitor = { .run = start_action(*state, get_thread, NULL), .result = 1 };

	assert_ok(pthread_create(&thread, NULL, wait_for_run, &visitor));
	nap(2 * DGR_MS);
	drain(*state);
	assert_ok(pthread_join(thread, NULL));
	assert_ok(visitor.result);
	assert_int_equal(finish_action(visitor.run), gettid());
}

static int64_t step_from_inside(struct dgr_task *task, void *executor)
{
	(void)task;
	return dgr_executor_step(executor, 0);
}

static void test_step_from_a_callback_is_refused(void **state)
{
	assert_int_equal(run_action(*state, step_from_inside, *state), -EDEADLK);
}

static void test_wait_leaves_other_work_announced(void **state)
{
	struct dgr_graph *graph = chain_of(5000, ring_nop, NULL);

	assert_true(dgr_executor_fd(*state) >= 0);
	struct dgr_run *longer = start_run(*state, graph, NULL);

	assert_ok(run_action(*state, succeed, NULL));
	assert_ok(loop_until_ended(*state, longer));
	dgr_graph_free(graph);
}

static void *free_executor(void *executor)
{
	dgr_executor_free(executor);
	return NULL;
}

static void test_owner_frees_it_after_another_thread_could_not(void **state)
{
	struct dgr_executor *executor;
	struct dgr_graph *graph = graph_of(1, succeed, NULL);
	char byte;
	int ends[2];

	(void)state;
	open_pair(ends);
	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));
	struct transfer transfer = { ends[0], &byte, 1, -1, 0 };
	struct dgr_run *run = start_action(executor, read_once, &transfer);

	drain(executor);
	on_another_thread(free_executor, executor);
	assert_int_equal(dgr_run_start(executor, graph, NULL, NULL), -ESHUTDOWN);
	dgr_executor_free(executor);
	assert_int_equal(dgr_run_poll(run), -ECANCELED);
	dgr_run_free(run);
	dgr_graph_free(graph);
	close_pair(ends);
}

struct closer {
	struct dgr_executor *executor;
	atomic_bool told;
};

/* Relaxed, so that TSan sees no order between the two threads but what the library gives. */
static void *free_when_told(void *arg)
{
	struct closer *closer = arg;

	while (!atomic_load_explicit(&closer->told, memory_order_relaxed))
		sched_yield();
	return free_executor(closer->executor);
}

static void test_owner_cancels_a_run_while_another_thread_frees_it(void **state)
{
	(void)state;
	for (int round = 0; round < 20; round++) {
		struct closer closer = { .told = round % 2 };
		pthread_t thread;

		assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED),
					   &closer.executor));
		struct dgr_run *run = start_action(closer.executor, sleep_an_hour, NULL);

		drain(closer.executor);
		assert_ok(pthread_create(&thread, NULL, free_when_told, &closer));
		dgr_run_cancel(run);
		atomic_store_explicit(&closer.told, true, memory_order_relaxed);
		assert_ok(pthread_join(thread, NULL));
		assert_int_equal(finish_run(run), -ECANCELED);
	}
}

static void test_wait_returns_when_its_own_run_ends(void **state)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = chain_of(500, succeed, &calls);
	struct dgr_run *first = start_action(*state, succeed, NULL);
	struct dgr_run *second = start_run(*state, graph, NULL);

	assert_ok(finish_run(first));
	assert_int_equal(calls, 0);
	assert_ok(loop_until_ended(*state, second));
	dgr_graph_free(graph);
}

/* The C library gives the second thread the pthread_t of the first. */
static void test_ownership_does_not_pass_to_a_later_thread(void **state)
{
	struct visitor visitor = { .executor = *state };

	on_another_thread(step_once, &visitor);
	assert_ok(visitor.result);
	on_another_thread(step_once, &visitor);
	assert_int_equal(visitor.result, -EPERM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_work_is_done_by_the_owner_and_only_when_asked),
		EMBEDDED(test_budget_bounds_a_step),
		EMBEDDED(test_descriptor_shows_work_from_before_it_was_asked_for),
		EMBEDDED(test_step_submits_before_it_returns),
		EMBEDDED(test_descriptor_is_quiet_until_a_completion),
		EMBEDDED(test_descriptor_is_readable_as_soon_as_data_comes),
		EMBEDDED(test_descriptor_wakes_for_timers_and_the_side_pool),
		EMBEDDED(test_other_threads_start_complete_signal_and_cancel),
		EMBEDDED(test_only_the_owner_steps),
		EMBEDDED(test_first_to_wait_owns_it_whoever_made_it),
		EMBEDDED(test_another_thread_waits_while_the_owner_works),
		EMBEDDED(test_step_from_a_callback_is_refused),
		EMBEDDED(test_wait_leaves_other_work_announced),
		GUARDED(test_owner_frees_it_after_another_thread_could_not),
		GUARDED(test_owner_cancels_a_run_while_another_thread_frees_it),
		EMBEDDED(test_wait_returns_when_its_own_run_ends),
		EMBEDDED(test_ownership_does_not_pass_to_a_later_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
