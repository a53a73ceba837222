/* Processes in somebody else's program: its children, its handlers, its memory and its limits. */
#include "support/job.h"
#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define CROWD 40

static void test_the_hosts_children_are_left_alone(void **state)
{
	pid_t own = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it only exits */
	struct job job;
	siginfo_t info;

	if (own == 0)
		_exit(9);
	assert_ok(waitid(P_PID, own, &info, WEXITED | WNOWAIT));
	job_init(&job, "true");
	assert_ok(run_action(*state, run_job, &job));
	assert_ok(waitid(P_PID, own, &info, WEXITED));
	assert_int_equal(info.si_status, 9);
	assert_false(has_children());
}

static atomic_int sigchld_count;

static void count_sigchld(int signal)
{
	(void)signal;
	sigchld_count++;
}

static void reap_everything(int signal)
{
	int saved = errno;

	(void)signal;
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	errno = saved;
}

static bool pidfds_remember_status(void)
{
	struct utsname host;

	return uname(&host) == 0 && strverscmp(host.release, "6.15") >= 0;
}

static void run_under_handler(struct dgr_executor *executor, void (*handler)(int), bool may_lose)
{
	struct sigaction action = { .sa_handler = handler }, before;
	struct job job;

	assert_ok(sigaction(SIGCHLD, &action, &before));
	job_init(&job, "echo out; exit 7");
	for (int i = 0; i < 20; i++) {
		int64_t result = run_action(executor, run_job, &job);

		assert_string_equal(job.out, "out\n");
		if (may_lose && result == -ECHILD)
			continue;
		assert_int_equal(result, DGR_PROCESS_FAILED);
		assert_int_equal(job.exit.code, 7);
	}
	assert_ok(sigaction(SIGCHLD, &before, &action));
	assert_ptr_equal(action.sa_handler, handler);
}

static void test_the_hosts_sigchld_handler(void **state)
{
	sigchld_count = 0;
	run_under_handler(*state, count_sigchld, false);
	assert_true(sigchld_count > 0);
	run_under_handler(*state, reap_everything, !pidfds_remember_status());
	run_under_handler(*state, SIG_IGN, !pidfds_remember_status());
}

static long faults_from_writing(volatile char *memory, long pages)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	for (long i = 0; i < pages; i++)
		memory[i * getpagesize()] = 1;
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_minflt - before.ru_minflt;
}

static int do_nothing(void *arg)
{
	(void)arg;
	return 0;
}

/* Copying an address space write-protects every page of it, so each would fault afterwards. */
static void test_a_large_parent_is_not_copied(void **state)
{
	const long pages = 4096;
	size_t size = pages * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct job job;

	assert_ptr_not_equal(memory, MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	faults_from_writing(memory, pages);
	job_init(&job, "true");
	assert_ok(run_action(*state, run_job, &job));
	assert_true(faults_from_writing(memory, pages) < pages / 2);

	/* A fork shows that the count can tell. */
	assert_ok(in_child(do_nothing, NULL));
	assert_true(faults_from_writing(memory, pages) > pages / 2);
	munmap(memory, size);
}

static int run_without_standard_descriptors(void *arg)
{
	struct dgr_executor *executor;
	struct job job;
	int64_t result;

	assert_ok(dgr_executor_new(OPTS(executor, .workers = 1), &executor));
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (*(int *)arg & (1 << fd))
			close(fd);
	job_init(&job, "cat && echo a && echo b >&2");
	result = run_action(executor, run_job, &job);
	dgr_executor_free(executor);
	return result || strcmp(job.out, "a\n") != 0 || strcmp(job.err, "b\n") != 0;
}

static void test_a_host_that_closed_its_standard_descriptors(void **state)
{
	(void)state;
	for (int closed = 1; closed < 8; closed++)
		assert_ok(in_child(run_without_standard_descriptors, &closed));
}

static struct rlimit usual_limit;

static void leave_descriptors(int count)
{
	struct rlimit limit = { .rlim_max = usual_limit.rlim_max };

	for (; count > 0; limit.rlim_cur++)
		count -= fcntl((int)limit.rlim_cur, F_GETFD) < 0;
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

static void restore_descriptors(void)
{
	assert_ok(setrlimit(RLIMIT_NOFILE, &usual_limit));
}

/* Starting a process with two pipes takes this many descriptors. */
#define ROOM_FOR_ONE 7

static struct job crowd[CROWD];

static struct dgr_run *start_crowd(struct dgr_executor *executor, const char *script)
{
	struct dgr_graph *graph = new_graph();
	struct dgr_run *run;

	for (int i = 0; i < CROWD; i++) {
		job_init(&crowd[i], script);
		assert_int_equal(dgr_graph_add(graph, NULL, run_job, &crowd[i]), i);
	}
	run = start_run(executor, graph, NULL);
	dgr_graph_free(graph);
	return run;
}

static int crowd_lines(void)
{
	int lines = 0;

	for (int i = 0; i < CROWD; i++)
		lines += crowd[i].lines;
	return lines;
}

static void test_processes_wait_for_descriptors(void **state)
{
	for (int room = 1; room <= 3; room++) {
		int status;

		leave_descriptors(room * ROOM_FOR_ONE);
		status = finish_run(start_crowd(*state, "echo ran"));
		restore_descriptors();
		assert_ok(status);
		assert_int_equal(crowd_lines(), CROWD);
	}
}

static void test_a_shortage_that_cannot_end_is_an_error(void **state)
{
	char want[80];
	int status;

	snprintf(want, sizeof(want), "cannot start a process: %s", strerror(EMFILE));
	leave_descriptors(ROOM_FOR_ONE - 1);
	status = finish_run(start_crowd(*state, "echo ran"));
	restore_descriptors();
	assert_int_equal(status, DGR_FAILED);
	for (int i = 0; i < CROWD; i++) {
		assert_int_equal(crowd[i].exit.failed_step, DGR_SPAWN_SETUP);
		assert_string_equal(crowd[i].error.text, want);
	}
}

static void test_waiting_for_descriptors_obeys_cancel(void **state)
{
	struct dgr_run *holder, *waiters;
	struct job job;
	int status;

	job_init(&job, "echo ran; exec sleep 3600");
	pump(*state); /* an embedded executor makes its descriptor on first use */
	leave_descriptors(ROOM_FOR_ONE);
	holder = start_action(*state, run_job, &job);
	pump_until(*state, job.lines == 1);
	waiters = start_crowd(*state, "echo ran");
	for (int i = 0; i < 20; i++)
		pump(*state);
	dgr_run_cancel(waiters);
	status = finish_run(waiters);
	restore_descriptors();
	assert_int_equal(status, -ECANCELED);
	assert_int_equal(crowd_lines(), 0);
	dgr_run_cancel(holder);
	assert_int_equal(finish_action(holder), -ECANCELED);
}

static int run_with_few_processes(void *arg)
{
	struct rlimit limit = { 8, 8 };
	struct dgr_executor *executor;
	int status;

	(void)arg;
	/* The limit counts all of a user's threads, and does not bind root. */
	if (setuid(60000 + getpid() % 5000) < 0)
		return EPERM;
	assert_ok(dgr_executor_new(OPTS(executor, .workers = 1, .side_threads = 2), &executor));
	assert_ok(setrlimit(RLIMIT_NPROC, &limit));
	status = finish_run(start_crowd(executor, "echo ran; exec sleep 0.01"));
	dgr_executor_free(executor);
	assert_ok(status);
	assert_int_equal(crowd_lines(), CROWD);
	return 0;
}

static void test_processes_wait_for_the_process_limit(void **state)
{
	int result = in_child(run_with_few_processes, NULL);

	(void)state;
	if (result == EPERM)
		skip_because("it needs the right to become another user");
	assert_ok(result);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_the_hosts_children_are_left_alone),
		IN_EACH_MODE(test_the_hosts_sigchld_handler),
		EMBEDDED(test_a_large_parent_is_not_copied),
		GUARDED(test_a_host_that_closed_its_standard_descriptors),
		IN_EACH_MODE(test_processes_wait_for_descriptors),
		IN_EACH_MODE(test_a_shortage_that_cannot_end_is_an_error),
		IN_EACH_MODE(test_waiting_for_descriptors_obeys_cancel),
		GUARDED(test_processes_wait_for_the_process_limit),
	};

	getrlimit(RLIMIT_NOFILE, &usual_limit);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
