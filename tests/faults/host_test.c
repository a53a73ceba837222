/* What a host does, or has done to it, while an executor runs: faults, stops, limits and bans. */
#include "support/journals.h"
#include "support/seccomp.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define HANDLED 42

static struct dgr_executor *new_executor(struct dgr_executor_opts *opts, uint32_t workers)
{
	struct dgr_executor *executor = NULL;

	opts->workers = workers;
	opts->flags = workers ? 0 : DGR_EXECUTOR_EMBEDDED;
	assert_ok(dgr_executor_new(opts, &executor));
	return executor;
}

struct crash {
	int signal;
	bool aside;
};

static void handle_crash(int number)
{
	(void)number;
	_exit(HANDLED);
}

static int64_t raise_signal(struct dgr_task *task, void *arg)
{
	struct crash *crash = arg;

	if (!crash->aside)
		return raise(crash->signal);
	crash->aside = false;
	return dgr_task_blocking(task, raise_signal, crash);
}

static int crash_in_a_callback(void *crash)
{
	signal(((struct crash *)crash)->signal, handle_crash);
	return (int)run_action(new_executor(OPTS(executor), 1), raise_signal, crash);
}

static void test_a_fault_reaches_the_hosts_handler(void **state)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };

	(void)state;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(faults); i++)
		assert_int_equal(
			in_child(crash_in_a_callback, &(struct crash){ faults[i / 2], i % 2 }),
			HANDLED);
}

#define RECEIVERS 200
#define EARLY 150 /* the kernel hands a receive to a thread once it has lost 128 races */

static int64_t receive_a_byte(struct dgr_task *task, void *fd)
{
	io_uring_prep_recv(dgr_task_sqe(task), *(int *)fd, dgr_task_alloc(task, 1), 1, 0);
	return DGR_PENDING;
}

static int receive_across_a_stop(void *arg)
{
	struct dgr_executor *executor = new_executor(OPTS(executor), 1);
	int ends[2];
	struct dgr_graph *graph = graph_of(RECEIVERS, receive_a_byte, &ends[0]);

	(void)arg;
	assert_ok(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));

	struct dgr_run *run = start_run(executor, graph, NULL);

	pump_until(executor, counters_of(executor).in_flight == RECEIVERS);
	for (uint64_t i = 0; i < RECEIVERS; i++) {
		if (i == EARLY)
			raise(SIGSTOP);
		assert_int_equal(write(ends[1], "x", 1), 1);
		pump_until(executor, counters_of(executor).actions > i);
	}
	return -finish_run(run);
}

static void test_receives_go_on_after_a_stop(void **state)
{
	pid_t child = fork();
	int status = 0;

	if (!child)
		_exit(receive_across_a_stop(state));
	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
	assert_ok(kill(child, SIGCONT));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_ok(status);
}

static int write_past_the_limit(void *path)
{
	static _Alignas(4096) char bytes[4096];
	struct dgr_executor *executor = new_executor(OPTS(executor), 0);
	struct transfer transfer = { open(path, O_RDWR | O_CREAT, 0600), bytes, 4096, 0, 0 };
	struct dgr_journal *journal = NULL;

	signal(SIGXFSZ, SIG_DFL);
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 }));
	if (run_action(executor, write_all, &transfer) != -EFBIG)
		return 1;
	/* This one is tried on the calling thread. */
	fcntl(transfer.fd, F_SETFL, O_DIRECT);
	if (run_action(executor, write_all, &transfer) != -EFBIG)
		return 2;
	return dgr_journal_open(path, NULL, &journal) == -EFBIG ? 0 : 3;
}

static void test_the_limit_on_file_size_is_an_error(void **state)
{
	char *path = journal_path_new();

	(void)state;
	assert_ok(in_child(write_past_the_limit, path));
	journal_path_free(path);
}

static int share_the_thread_with_a_ring(void *arg)
{
	struct dgr_executor *first = new_executor(OPTS(executor, .io_threads = 2), 0);
	struct dgr_executor *second = new_executor(OPTS(executor, .io_threads = 2), 0);
	unsigned int limits[2] = { 33, 44 }, after[2] = { 0, 0 };
	struct io_uring ring;

	(void)arg;
	assert_ok(io_uring_queue_init(1, &ring, 0));
	assert_ok(io_uring_register_iowq_max_workers(&ring, limits));
	assert_ok(run_action(first, ring_nop, NULL) | run_action(second, ring_nop, NULL));
	dgr_executor_free(first);
	dgr_executor_free(second);
	assert_ok(io_uring_register_iowq_max_workers(&ring, after));
	assert_int_equal(after[0], 33);
	assert_int_equal(after[1], 44);
	return 0;
}

static void test_the_hosts_limits_on_kernel_threads_are_restored(void **state)
{
	need_io_uring();
	assert_ok(in_child(share_the_thread_with_a_ring, state));
}

static void test_free_lets_go_of_what_was_registered(void **state)
{
	char *path = journal_path_new();
	struct iovec buffer = { calloc(1, 1 << 16), 1 << 16 };
	uint64_t pinned = thread_status(gettid(), "VmPin", 10);

	(void)state;
	for (uint32_t row = 0; row < 6; row++) {
		int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

		assert_ok(flock(fd, LOCK_EX | LOCK_NB));

		struct dgr_executor *executor =
			new_executor(OPTS(executor, .files = &fd, .file_count = 1,
					  .buffers = &buffer, .buffer_count = 1),
				     row / 2);

		assert_ok(close(fd));
		if (row % 2)
			assert_ok(run_action(executor, ring_nop, NULL));
		dgr_executor_free(executor);
		assert_int_equal(thread_status(gettid(), "VmPin", 10), pinned);
	}
	free(buffer.iov_base);
	journal_path_free(path);
}

/* For every thread. */
static void ban(int call)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	assert_ok(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
			  &(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

static int64_t close_descriptor(struct dgr_task *task, void *fd)
{
	io_uring_prep_close(dgr_task_sqe(task), *(int *)fd);
	return DGR_PENDING;
}

static int ban_the_ring_late(void *arg)
{
	uint32_t row = *(uint32_t *)arg, workers = row / 2;
	struct dgr_executor *executor = new_executor(OPTS(executor), workers);
	int ends[2], fd = dgr_executor_fd(executor);

	open_pair(ends);

	struct dgr_run *waiter = start_action(executor, receive_a_byte, &ends[0]);

	pump_until(executor, counters_of(executor).in_flight);
	assert_ok(run_action(executor, sleep_briefly, NULL));
	ban(SYS_io_uring_enter);
	if (row % 2)
		ban(SYS_io_uring_register);
	assert_int_equal(write(ends[1], "x", 1), 1);

	/* A worker that was asleep in the kernel finishes the receive. So does a cancel on 6.1. */
	int64_t result = finish_action(waiter);

	assert_int_equal(result, is_readable(ends[0]) ? -EPERM : 1);
	assert_int_equal(run_action(executor, receive_a_byte, &ends[1]), -EPERM);
	assert_ok(run_action(executor, close_descriptor, &ends[1]));
	assert_int_equal(fcntl(ends[1], F_GETFD), -1);

	/* A worker that spun would never rest, or would count a rest at every turn. */
	uint64_t parks = counters_of(executor).parks;

	assert_ok(run_action(executor, sleep_briefly, NULL));
	nap(20 * DGR_MS);
	assert_in_range(counters_of(executor).parks - parks, 0, 100);
	for (int steps = 0; !workers && is_readable(fd); steps++)
		assert_true(steps < 10 && dgr_executor_step(executor, 0) >= 0);
	dgr_executor_free(executor);
	return 0;
}

static int64_t open_on_a_kernel_thread(struct dgr_task *task, void *path)
{
	struct io_uring_sqe *sqe = dgr_task_sqe(task);

	io_uring_prep_openat(sqe, AT_FDCWD, path, O_RDONLY | O_CLOEXEC, 0);
	sqe->flags = IOSQE_ASYNC;
	return DGR_PENDING;
}

static int ban_the_ring_during_an_open(void *fifo)
{
	struct dgr_executor *executor = new_executor(OPTS(executor), 0);
	struct dgr_run *opener = start_action(executor, open_on_a_kernel_thread, fifo);
	int ends[2];

	open_pair(ends);
	assert_ok(run_action(executor, sleep_briefly, NULL));

	/* The kernel posts this one's cancel while it waits for that of the open. */
	struct dgr_run *receiver = start_action(executor, receive_a_byte, &ends[0]);

	assert_ok(run_action(executor, sleep_briefly, NULL));
	ban(SYS_io_uring_enter);
	assert_int_equal(run_action(executor, ring_nop, NULL), -EPERM);
	assert_int_equal(finish_action(receiver), -EPERM);
	return (int)-finish_action(opener);
}

static void test_what_a_failed_ring_cancels_gives_the_cause(void **state)
{
	(void)state;
	need_io_uring();

	char *path = journal_path_new();

	assert_ok(mkfifo(path, 0600));
	assert_int_equal(in_child(ban_the_ring_during_an_open, path), EPERM);
	journal_path_free(path);
}

static void test_a_late_ban_fails_operations_and_spins_nobody(void **state)
{
	(void)state;
	need_io_uring();
	for (uint32_t row = 0; row < 6; row++)
		assert_ok(in_child(ban_the_ring_late, &row));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_a_fault_reaches_the_hosts_handler),
		GUARDED(test_receives_go_on_after_a_stop),
		GUARDED(test_the_limit_on_file_size_is_an_error),
		GUARDED(test_the_hosts_limits_on_kernel_threads_are_restored),
		GUARDED(test_free_lets_go_of_what_was_registered),
		GUARDED(test_what_a_failed_ring_cancels_gives_the_cause),
		GUARDED(test_a_late_ban_fails_operations_and_spins_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
