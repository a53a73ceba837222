/* Manners in someone else's process: fork, signals, descriptors, threads, and doing nothing. */
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

static int use_inherited_executor(void *arg)
{
	struct play *play = arg;

	assert_int_equal(dgr_run_start(play->executor, play->graph, NULL, NULL), -ECHILD);
	assert_int_equal(dgr_executor_step(play->executor, 0), -ECHILD);
	assert_int_equal(dgr_executor_fd(play->executor), -ECHILD);
	assert_int_equal(dgr_executor_add_pool(play->executor, "pool", 1), -ECHILD);
	assert_int_equal(dgr_executor_counters(play->executor,
					       &(struct dgr_counters){ .sz = sizeof(size_t) }),
			 -ECHILD);
	assert_int_equal(dgr_run_wait(play->run), -ECHILD);
	assert_int_equal(dgr_run_poll(play->run), -ECHILD);
	assert_int_equal(dgr_run_fd(play->run), -ECHILD);
	assert_int_equal(dgr_run_signal(play->run, "go"), -ECHILD);
	assert_int_equal(dgr_token_complete(play_part(play, "A")->token, -EIO), -ECHILD);
	dgr_run_cancel(play->run);
	dgr_run_abort(play->run);
	dgr_run_free(play->run);
	dgr_executor_free(play->executor);

	/* A child may have an executor of its own. */
	struct dgr_executor *own = NULL;

	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &own));
	return (int)run_action(own, ring_nop, NULL);
}

static void test_forked_child_fails_cleanly_and_harms_nothing(void **state)
{
	struct play *play = play_new("@A>B");
	int ends[2];
	char byte = 0;

	open_pair(ends);
	struct transfer transfer = { ends[0], &byte, 1, -1, 0 };

	assert_int_equal(dgr_graph_add(play->graph, "read", read_once, &transfer), 2);
	assert_ok(dgr_graph_set_external(play->graph, "go"));
	play_start(play, *state, NULL);
	play_await(play, "A");
	pump_until(*state, counters_of(*state).in_flight);
	int run_fd = dgr_run_fd(play->run);

	assert_ok(in_child(use_inherited_executor, play));
	assert_false(is_readable(run_fd));
	assert_int_equal(write(ends[1], "x", 1), 1);
	play_release(play, "A", 0);
	assert_ok(dgr_run_wait(play->run));
	assert_int_equal(byte, 'x');
	play_free(play);
	close_pair(ends);
}

/* Make the executor open and start all that it ever does. */
static void exercise(struct dgr_executor *executor)
{
	static char sent[1 << 19], received[sizeof(sent)];
	int ends[2];

	open_pair(ends);
	struct transfer out = { ends[0], sent, sizeof(sent), -1, 0 };
	struct transfer in = { ends[1], received, sizeof(sent), -1, 0 };
	struct dgr_run *reader = start_action(executor, read_all, &in);
	uint64_t start_ns = monotonic_ns();

	dgr_executor_fd(executor);
	assert_ok(run_action(executor, sleep_briefly, NULL));
	assert_true(monotonic_ns() - start_ns >= DGR_MS);
	assert_ok(run_action(executor, succeed_aside, NULL));
	assert_int_equal(run_action(executor, write_all, &out), sizeof(sent));
	assert_int_equal(finish_action(reader), sizeof(sent));
	close_pair(ends);
}

static struct {
	timer_t timer;
	atomic_int signals;
} storm;

/* Each signal orders the next, so that the storm leaves some time for work on any machine. */
static void blow(int number)
{
	int saved_errno = errno;

	(void)number;
	storm.signals++;
	timer_settime(storm.timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 100000 }, NULL);
	errno = saved_errno;
}

static void test_storm_of_interruptions(void **state)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };

	assert_ok(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = blow }, NULL));
	assert_ok(timer_create(CLOCK_MONOTONIC, &event, &storm.timer));
	storm.signals = 0;
	blow(SIGUSR1);
	while (storm.signals < 1000)
		exercise(executor_with(state, OPTS(executor)));
	signal(SIGUSR1, SIG_IGN);
	assert_ok(timer_delete(storm.timer));
}

/* A thread that has been joined is listed for a moment longer. */
static void free_and_see_threads_go(void **state)
{
	dgr_executor_free(*state);
	*state = NULL;
	pump_until(NULL, list_library_threads(NULL) == 0);
}

static void test_signals_stay_the_hosts(void **state)
{
	/* The C library keeps the signals from 32 up to SIGRTMIN for itself. */
	const uint64_t unblockable =
		1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1) | ((1ULL << (SIGRTMIN - 32)) - 1) << 31;
	static const char *const fields[] = { "SigCgt", "SigIgn", "SigBlk" };
	uint64_t before[ARRAY_SIZE(fields)];
	pid_t threads[MAX_LISTED];

	free_and_see_threads_go(state);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		before[i] = thread_status(gettid(), fields[i], 16) | unblockable;
	exercise(executor_with(state, OPTS(executor)));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		assert_int_equal(thread_status(gettid(), fields[i], 16) | unblockable, before[i]);

	int count = list_library_threads(threads);

	const uint64_t faults = (1U << SIGSEGV | 1U << SIGBUS | 1U << SIGFPE | 1U << SIGILL |
				 1U << SIGTRAP | 1U << SIGSYS) >>
				1;

	assert_true(count > 0);
	for (int i = 0; i < count; i++)
		assert_int_equal(thread_status(threads[i], "SigBlk", 16) | unblockable, ~faults);
}

static int count_inheritable(void)
{
	int descriptors[MAX_LISTED], inheritable = 0;

	for (int i = list_descriptors(descriptors); i--;)
		inheritable += !(fcntl(descriptors[i], F_GETFD) & FD_CLOEXEC);
	return inheritable;
}

static void test_descriptors_are_close_on_exec(void **state)
{
	free_and_see_threads_go(state);
	int before = count_inheritable();
	struct dgr_run *run = start_action(executor_with(state, OPTS(executor)), succeed, NULL);

	exercise(*state);
	assert_true(dgr_run_fd(run) >= 0);
	assert_int_equal(count_inheritable(), before);
	assert_ok(finish_run(run));
}

static void test_threads_come_when_needed_and_go_with_the_executor(void **state)
{
	int workers = dgr_executor_fd(*state) >= 0 ? 0 : (int)counters_of(*state).workers;

	assert_ok(run_action(*state, sleep_briefly, NULL));
	pump_until(NULL, list_library_threads(NULL) == workers);
	assert_ok(run_action(*state, succeed_aside, NULL));
	assert_int_equal(list_library_threads(NULL), workers + 1);
	free_and_see_threads_go(state);
}

static uint64_t library_switches(void)
{
	pid_t threads[MAX_LISTED];
	uint64_t switches = 0;

	for (int i = list_library_threads(threads); i--;)
		switches += thread_status(threads[i], "voluntary_ctxt_switches", 10) +
			    thread_status(threads[i], "nonvoluntary_ctxt_switches", 10);
	return switches;
}

/* The kernel counts a sleep in io_uring_enter() as iowait, unless a flag says not to. */
static void assert_asleep_without_iowait(pid_t thread)
{
	const unsigned long no_iowait = 1U << 7;
	char path[64], text[256] = "", *rest = text;
	unsigned long call[5]; /* the number, and four arguments */

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	assert_ok(close(fd));
	assert_null(strstr(text, "running"));
	for (size_t i = 0; i < ARRAY_SIZE(call); i++)
		call[i] = strtoul(rest, &rest, 0);
	assert_true(call[0] != SYS_io_uring_enter || call[4] & no_iowait);
}

static void test_idle_threads_never_wake_and_are_not_in_iowait(void **state)
{
	struct play *play = play_new("@A");
	pid_t threads[MAX_LISTED];
	uint64_t switches;
	int rounds = 0;

	assert_int_equal(dgr_graph_add(play->graph, "sleep", sleep_an_hour, NULL), 1);
	free_and_see_threads_go(state);
	exercise(executor_with(state, OPTS(executor)));
	play_start(play, *state, OPTS(run, .timeout_ns = HOUR_NS));
	nap(100 * DGR_MS);
	do { /* a thread that has been kept off the CPU may have its last look late */
		assert_true(++rounds <= 5);
		switches = library_switches();
		nap(300 * DGR_MS);
	} while (library_switches() != switches);

	for (int i = list_library_threads(threads); i--;)
		assert_asleep_without_iowait(threads[i]);
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	play_free(play);
}

static int64_t sleep_a_while(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_sleep(task, 200 * DGR_MS);
}

static void test_waiting_thread_sleeps_through(void **state)
{
	struct rusage before, after;
	struct timespec start, end;

	assert_ok(run_action(*state, sleep_briefly, NULL));
	assert_ok(getrusage(RUSAGE_THREAD, &before));
	assert_ok(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start));
	assert_ok(run_action(*state, sleep_a_while, NULL));
	assert_ok(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end));
	assert_ok(getrusage(RUSAGE_THREAD, &after));
	assert_in_range(after.ru_nvcsw - before.ru_nvcsw, 0, 10);
	assert_in_range((end.tv_sec - start.tv_sec) * DGR_SECOND + end.tv_nsec - start.tv_nsec, 0,
			50 * DGR_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_forked_child_fails_cleanly_and_harms_nothing),
		IN_EACH_MODE(test_storm_of_interruptions),
		IN_EACH_MODE(test_signals_stay_the_hosts),
		IN_EACH_MODE(test_descriptors_are_close_on_exec),
		IN_EACH_MODE(test_threads_come_when_needed_and_go_with_the_executor),
		WITH_THREADS(test_idle_threads_never_wake_and_are_not_in_iowait),
		EMBEDDED(test_waiting_thread_sleeps_through),
		WITH_TWO_WORKERS(test_waiting_thread_sleeps_through),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
