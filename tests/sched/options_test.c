/*
 * Unused options are free: an action does not take the slow path, allocate, read the precise clock
 * or set a kernel timer for a deadline, a timeout or a retry that does not fire. The linker routes
 * those calls through a counter.
 */
#include "support/workers.h"

#include <sys/timerfd.h>

#define ACTIONS 10000
#define MOST_CALLS 20 /* in all */

static _Thread_local int costly_calls;
static _Thread_local bool is_test_thread; /* whose naps need the true time */
static atomic_bool stands_still;	  /* the precise clock too, so that no turn ends */

#define COUNTED(type, name, parameters, ...)                                                       \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		costly_calls++;                                                                    \
		return __real_##name(__VA_ARGS__);                                                 \
	}

COUNTED(void *, malloc, (size_t size), size)
COUNTED(void *, calloc, (size_t count, size_t size), count, size)
COUNTED(void *, aligned_alloc, (size_t align, size_t size), align, size)
COUNTED(void, action_start, (void *batch, uint32_t action), batch, action)
COUNTED(int, timerfd_settime,
	(int fd, int flags, const struct itimerspec *value, struct itimerspec *old), fd, flags,
	value, old)
int __real_clock_gettime(clockid_t clock, struct timespec *now);

/*
 * The coarse clock is free. It stands still, so that no pause of the machine fires a timeout. The
 * precise one gains a time slice at each reading: a worker may watch it for that long after a
 * wake-up, and how many actions fit into that depends on the machine.
 */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	static _Atomic uint64_t gained_ns;
	uint64_t now_ns = DGR_SECOND;

	if (is_test_thread)
		return __real_clock_gettime(clock, now);
	costly_calls += clock != CLOCK_MONOTONIC_COARSE;
	if (clock != CLOCK_MONOTONIC_COARSE && !stands_still) {
		__real_clock_gettime(clock, now);
		now_ns = now->tv_sec * DGR_SECOND + now->tv_nsec +
			 atomic_fetch_add(&gained_ns, SLOW_NS / 2);
	}
	*now = (struct timespec){ (time_t)(now_ns / DGR_SECOND), (long)(now_ns % DGR_SECOND) };
	return 0;
}

struct bill {
	int actions, at_first, at_last;
};

static int64_t read_counter(struct dgr_task *task, void *arg)
{
	struct bill *bill = dgr_task_data(task);

	(void)arg;
	if (!bill->actions++)
		bill->at_first = costly_calls;
	bill->at_last = costly_calls;
	return 0;
}

struct options {
	uint64_t flags, deadline_ns, timeout_ns, attempts;
};

/* The costly calls between the first action and the last, of a chain or of siblings. */
static int count_costs(struct dgr_executor *executor, bool chained, struct options options)
{
	struct dgr_graph *graph = (chained ? chain_of : graph_of)(ACTIONS, read_counter, NULL);
	struct bill bill = { 0 };

	for (int i = 0; i < ACTIONS; i++) {
		if (options.timeout_ns)
			assert_ok(dgr_action_set_timeout(graph, i, options.timeout_ns));
		if (options.attempts)
			assert_ok(dgr_action_set_retry(graph, i,
						       OPTS(retry, .attempts = options.attempts)));
	}
	block_workers(executor, 1);
	assert_ok(finish_run(start_once(executor, graph,
					OPTS(run, .data = &bill, .flags = options.flags,
					     .timeout_ns = options.deadline_ns))));
	return bill.at_last - bill.at_first;
}

static void assert_free(struct dgr_executor *executor, struct options options)
{
	assert_in_range(count_costs(executor, true, options), 0, MOST_CALLS);
	assert_in_range(count_costs(executor, false, options), 0, MOST_CALLS);
}

/* On epoll, a worker that has a timer reads the clock after each callback. */
static void test_deadline_is_free(void **state)
{
	need_io_uring();
	assert_free(*state, (struct options){ .deadline_ns = HOUR_NS });
}

static void test_timeouts_are_free(void **state)
{
	assert_free(*state, (struct options){ .timeout_ns = 20 * DGR_MS });
}

static void test_retries_are_free(void **state)
{
	assert_free(*state, (struct options){ .attempts = 3 });
}

static void test_all_three_together_are_free(void **state)
{
	need_io_uring();
	assert_free(*state, (struct options){ 0, HOUR_NS, DGR_SECOND, 3 });
}

static int64_t recurse(struct dgr_task *task, void *levels)
{
	int64_t err = read_counter(task, NULL);

	for (int i = 0; levels && i < 2; i++)
		err = err ?: dgr_task_spawn(task, recurse, (void *)((uintptr_t)levels - 1), NULL);
	return err;
}

/* Its class grows, and the queues of the earlier ones must not be left to compete for turns. */
static void test_a_recursion_is_not_timed(void **state)
{
	struct bill bill = { 0 };

	stands_still = true;
	assert_ok(finish_run(
		start_once(*state, graph_of(1, recurse, (void *)14), OPTS(run, .data = &bill))));
	stands_still = false;
	assert_in_range(bill.at_last - bill.at_first, 0, bill.actions / 20);
}

/* This shows that the counter sees the library's calls: the clock, and the slow path beside it. */
static void test_timing_and_short_timeouts_are_not_free(void **state)
{
	assert_true(count_costs(*state, true, (struct options){ .flags = DGR_RUN_TIMED }) >=
		    ACTIONS - 1);
	assert_true(count_costs(*state, true, (struct options){ .timeout_ns = 19 * DGR_MS }) >=
		    2 * (ACTIONS - 1));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_1_2_AND_8_WORKERS(test_deadline_is_free),
		WITH_1_2_AND_8_WORKERS(test_timeouts_are_free),
		WITH_1_2_AND_8_WORKERS(test_retries_are_free),
		WITH_1_2_AND_8_WORKERS(test_all_three_together_are_free),
		WITH_ONE_WORKER(test_a_recursion_is_not_timed),
		WITH_ONE_WORKER(test_timing_and_short_timeouts_are_not_free),
	};

	is_test_thread = true;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
