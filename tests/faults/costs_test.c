/*
 * What running a sealed graph again does not do: allocate, lock, enter the kernel, or read a clock
 * for each action. The linker routes the library's calls through the counters here.
 */
#include "support/seccomp.h"
#include "support/test.h"
#include "support/transfer.h"

#include <pthread.h>
#include <time.h>

static atomic_int allocations, locks, clock_reads;
static atomic_bool clock_stands_still;

#define COUNTED(counter, type, name, parameters, ...)                                              \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		(counter)++;                                                                       \
		return __real_##name(__VA_ARGS__);                                                 \
	}

COUNTED(allocations, void *, malloc, (size_t size), size)
COUNTED(allocations, void *, calloc, (size_t count, size_t size), count, size)
COUNTED(allocations, void *, realloc, (void *old, size_t size), old, size)
COUNTED(allocations, void *, aligned_alloc, (size_t align, size_t size), align, size)
COUNTED(locks, int, pthread_mutex_lock, (pthread_mutex_t * mutex), mutex)

int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	static _Thread_local struct timespec last;

	clock_reads++;
	if (!clock_stands_still && __real_clock_gettime(clock, &last))
		return -1;
	*now = last;
	return 0;
}

/* Every clause, an event, a failure and a retry, with no I/O. */
static struct play *varied_play(void)
{
	struct play *play = play_new("A>B>D A>=C>D C^E A|F !G?H G~I G>J");

	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "A"), 0));
	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "G"), 1));
	return play;
}

static int64_t allocate_then_nop(struct dgr_task *task, void *arg)
{
	return dgr_task_alloc(task, 100) ? ring_nop(task, arg) : -ENOMEM;
}

static int64_t sleep_no_time(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_sleep(task, 0);
}

static void test_steady_state_neither_allocates_nor_locks(void **state)
{
	struct play *play = varied_play();

	assert_true(dgr_graph_add(play->graph, "ring", allocate_then_nop, NULL) > 0);
	assert_true(dgr_graph_add(play->graph, "sleep", sleep_no_time, NULL) > 0);
	play_nest(play, "parent", play_new("x>y"));
	assert_ok(
		dgr_action_set_retry(play->graph, play_id(play, "G"), OPTS(retry, .attempts = 2)));

	/* Free lists fill at a pace that depends on timing, but they stop growing. */
	int rounds = 0;

	do {
		assert_true(++rounds <= 50);
		allocations = locks = 0;
		for (int i = 0; i < 300; i++)
			assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
		assert_int_equal(locks, 0);
		assert_true(rounds > 1 || allocations > 0);
	} while (allocations);
	play_free(play);
}

static int run_without_the_kernel(void *arg)
{
	/* Some machines read the clock by a system call. A sanitizer maps memory as it goes. */
	static const int allowed[] = {
		SYS_exit_group, SYS_clock_gettime,
#ifdef SANITIZED
		SYS_mmap,	SYS_munmap,	   SYS_madvise,
#endif
	};
	struct dgr_executor *executor = NULL;
	struct play *play = varied_play();
	int status = 0;

	(void)arg;
	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));
	assert_int_equal(play_run(play, executor, NULL), DGR_FAILED);
	play_start(play, executor, NULL);
	filter_system_calls(allowed, ARRAY_SIZE(allowed), SECCOMP_RET_ALLOW,
			    SECCOMP_RET_KILL_PROCESS);
	while (dgr_executor_step(executor, 2) > 0)
		continue;
	for (int i = 0; i < 100; i++)
		status |= play_run(play, executor, NULL) != DGR_FAILED;
	return (int)syscall(SYS_exit_group, status);
}

static void test_embedded_run_with_no_io_makes_no_system_call(void **state)
{
	(void)state;
	assert_ok(in_child(run_without_the_kernel, NULL));
}

/* A worker looks at the clock every few microseconds, so that is stopped: all actions are quick. */
static void test_clock_is_read_for_each_action_only_when_timed(void **state)
{
	struct dgr_graph *graph = chain_of(10000, succeed, NULL);
	int reads[2];

	for (int timed = 0; timed < 2; timed++) {
		struct dgr_run *run =
			start_run(*state, graph, OPTS(run, .flags = timed ? DGR_RUN_TIMED : 0));

		monotonic_ns();
		clock_stands_still = true;
		clock_reads = 0;
		dgr_run_wait(run);
		reads[timed] = clock_reads;
		clock_stands_still = false;
		assert_ok(finish_run(run));
	}
	assert_in_range(reads[0], 0, 500);
	assert_in_range(reads[1], 10000, 40000);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_steady_state_neither_allocates_nor_locks),
		GUARDED(test_embedded_run_with_no_io_makes_no_system_call),
		EMBEDDED(test_clock_is_read_for_each_action_only_when_timed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
