/*
 * What is hard for a back end that waits for readiness: blocking descriptors, numbers that are
 * reused, and a worker that is never idle.
 */
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <linux/net_tstamp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

static int64_t submit(struct dgr_task *task, void *sqe)
{
	*dgr_task_sqe(task) = *(struct io_uring_sqe *)sqe;
	return DGR_PENDING;
}

#define ENTRY(kind, ...)                                                                           \
	({                                                                                         \
		static struct io_uring_sqe entry;                                                  \
		io_uring_prep_##kind(&entry, __VA_ARGS__);                                         \
		&entry;                                                                            \
	})

static struct dgr_run *start_waiting(struct dgr_executor *executor, struct io_uring_sqe *sqe)
{
	uint64_t before = counters_of(executor).in_flight;
	struct dgr_run *run = start_action(executor, submit, sqe);

	pump_until(executor, counters_of(executor).in_flight > before);
	return run;
}

static int64_t cancel(struct dgr_run *run)
{
	dgr_run_cancel(run);
	return finish_action(run);
}

struct endpoint {
	int fd;
	union {
		struct sockaddr any;
		struct sockaddr_in in;
	};
};

static struct endpoint bind_to_loopback(int type)
{
	struct endpoint end = { socket(AF_INET, type | SOCK_CLOEXEC, 0),
				.in = { .sin_family = AF_INET,
					.sin_addr = { htonl(INADDR_LOOPBACK) } } };

	assert_ok(bind(end.fd, &end.any, sizeof(end.in)));
	assert_ok(getsockname(end.fd, &end.any, &(socklen_t){ sizeof(end.in) }));
	return end;
}

#define ACCEPTORS 16

/* All of them hear of each connection, and those that lose it must not be left in accept(). */
static void test_losers_on_a_blocking_listener_can_be_canceled(void **state)
{
	struct endpoint listener = bind_to_loopback(SOCK_STREAM);
	struct dgr_graph *graph =
		graph_of(ACCEPTORS, submit, ENTRY(accept, listener.fd, NULL, NULL, SOCK_CLOEXEC));

	assert_ok(listen(listener.fd, 8));
	for (int round = 0; round < 20; round++) {
		struct dgr_run *run = start_run(*state, graph, NULL);
		int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), accepted = 0;

		pump_until(*state, counters_of(*state).in_flight == ACCEPTORS);
		assert_ok(connect(client, &listener.any, sizeof(listener.in)));
		pump_until(*state, counters_of(*state).in_flight < ACCEPTORS);
		dgr_run_cancel(run);
		dgr_run_wait(run);
		for (int i = 0; i < ACCEPTORS; i++)
			accepted +=
				dgr_run_result(run, i) >= 0 && !close((int)dgr_run_result(run, i));
		assert_int_equal(accepted, 1);
		assert_false(fcntl(listener.fd, F_GETFL) & O_NONBLOCK);
		dgr_run_free(run);
		assert_ok(close(client));
	}
	dgr_graph_free(graph);
	assert_ok(close(listener.fd));
}

static void assert_unchanged_and_close(int fd, int type)
{
	struct timeval timeout;

	assert_int_equal(fcntl(fd, F_GETFL) & O_NONBLOCK, type);
	assert_ok(
		getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, &(socklen_t){ sizeof(timeout) }));
	assert_true(!timeout.tv_sec && !timeout.tv_usec);
	assert_ok(close(fd));
}

static void test_connect_fails_succeeds_or_is_canceled(void **state)
{
	for (int type = 0; type <= SOCK_NONBLOCK; type += SOCK_NONBLOCK) {
		struct endpoint server = bind_to_loopback(SOCK_STREAM);
		struct io_uring_sqe *sqe = ENTRY(connect, -1, &server.any, sizeof(server.in));
		int fds[3];

		for (int i = 0; i < 3; i++)
			fds[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | type, 0);
		sqe->fd = fds[0];
		assert_int_equal(run_action(*state, submit, sqe), -ECONNREFUSED);
		assert_ok(listen(server.fd, 0));
		sqe->fd = fds[1];
		assert_ok(run_action(*state, submit, sqe));
		/* The backlog is full, so this one gets no answer. */
		pump_until(*state, is_readable(server.fd));
		sqe->fd = fds[2];
		assert_int_equal(cancel(start_waiting(*state, sqe)), -ECANCELED);
		for (int i = 0; i < 3; i++)
			assert_unchanged_and_close(fds[i], type);
		assert_ok(close(server.fd));
	}
}

static void test_a_reused_number_is_waited_for_afresh(void **state)
{
	for (int round = 0; round < 8; round++) {
		int ends[2];
		char byte = 0;

		open_pair(ends);

		struct dgr_run *run = start_waiting(*state, ENTRY(recv, ends[0], &byte, 1, 0));

		if (round % 2)
			assert_int_equal(cancel(run), -ECANCELED);
		assert_int_equal(write(ends[1], "x", 1), 1);
		if (round % 2 == 0)
			assert_int_equal(finish_action(run), 1);
		close_pair(ends);
	}
}

static void test_reader_writer_and_polls_share_a_descriptor(void **state)
{
	static char bytes[4096];
	int ends[2];

	open_pair(ends);
	while (send(ends[0], bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;

	struct dgr_run *reader = start_waiting(*state, ENTRY(recv, ends[0], bytes, 1, 0));
	struct dgr_run *writer = start_waiting(*state, ENTRY(send, ends[0], "x", 1, 0));
	struct dgr_run *poller = start_waiting(*state, ENTRY(poll_add, ends[0], POLLRDHUP));

	assert_int_equal(write(ends[1], "x", 1), 1);
	assert_int_equal(finish_action(reader), 1);
	while (recv(ends[1], bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		continue;
	assert_int_equal(finish_action(writer), 1);
	assert_int_equal(dgr_run_poll(poller), -EINPROGRESS);
	assert_ok(shutdown(ends[1], SHUT_WR));
	assert_int_equal(finish_action(poller), POLLRDHUP);
	close_pair(ends);
}

/* A timestamp in the error queue makes a socket report POLLERR for ever, with nothing to read. */
static void test_a_lasting_event_does_not_keep_the_worker_awake(void **state)
{
	struct endpoint end = bind_to_loopback(SOCK_DGRAM), sink = bind_to_loopback(SOCK_DGRAM);
	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .flags = DGR_EXECUTOR_EPOLL));
	int stamps = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;
	char byte;

	assert_ok(setsockopt(end.fd, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps)));
	assert_int_equal(sendto(end.fd, "x", 1, 0, &sink.any, sizeof(sink.in)), 1);
	assert_int_equal(poll(&(struct pollfd){ .fd = end.fd }, 1, -1), 1);

	struct dgr_run *run = start_waiting(executor, ENTRY(recv, end.fd, &byte, 1, 0));

	for (int step = 0; step < 5; step++)
		dgr_executor_step(executor, 0);
	assert_false(is_readable(dgr_executor_fd(executor)));
	assert_int_equal(sendto(sink.fd, "y", 1, 0, &end.any, sizeof(end.in)), 1);
	assert_int_equal(finish_action(run), 1);
	close_pair((int[]){ end.fd, sink.fd });
}

/*
 * A pseudo-terminal gains room as the kernel moves its output to the other end, and wakes no writer
 * for that until the other end reads. Setting its attributes does wake them.
 */
static bool is_full(int fd)
{
	struct termios attributes;

	if (!tcgetattr(fd, &attributes))
		assert_ok(tcsetattr(fd, TCSANOW, &attributes));
	return !poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, 0);
}

/* Neither a FIFO nor a terminal takes RWF_NOWAIT. */
static void fill_and_cancel(struct dgr_executor *executor, int fd)
{
	static char text[1 << 20];
	struct transfer transfer = { fd, text, sizeof(text), -1, 0 };

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = i % 300 ? 'x' : '\n';

	struct dgr_run *run = start_action(executor, write_all, &transfer);

	pump_until(executor, is_full(fd));
	assert_int_equal(cancel(run), -ECANCELED);
	assert_in_range(transfer.moved, 1, sizeof(text) - 1);
	assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static void test_blocking_fifo_and_terminal_can_be_canceled(void **state)
{
	char *folder = temp_folder_new(), path[256], bytes[8];
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	executor_with(state, OPTS(executor, .flags = DGR_EXECUTOR_EPOLL));
	snprintf(path, sizeof(path), "%s/fifo", folder);
	assert_ok(mkfifo(path, 0600));
	assert_ok(unlockpt(master));

	int fifo = open(path, O_RDWR | O_CLOEXEC);
	int terminal = open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC);
	const int pairs[][2] = { { fifo, fifo }, { terminal, master } };

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		struct io_uring_sqe *sqe = ENTRY(read, pairs[i][0], bytes, sizeof(bytes), -1);

		assert_int_equal(cancel(start_waiting(*state, sqe)), -ECANCELED);

		struct dgr_run *run = start_waiting(*state, sqe);

		assert_int_equal(write(pairs[i][1], "hi\n", 3), 3);
		assert_int_equal(finish_action(run), 3);
		fill_and_cancel(*state, pairs[i][0]);
	}
	assert_ok(close(fifo) | close(terminal) | close(master));
	temp_folder_free(folder);
}

static void test_splice_waits_for_its_source_and_then_for_room(void **state)
{
	static char bytes[1 << 16];
	int ends[2], pipe[2];

	open_pair(ends);
	assert_ok(pipe2(pipe, O_CLOEXEC));

	struct io_uring_sqe *sqe = ENTRY(splice, ends[0], -1, pipe[1], -1, 100, 0);

	assert_int_equal(cancel(start_waiting(*state, sqe)), -ECANCELED);
	assert_int_equal(write(pipe[1], bytes, fcntl(pipe[1], F_SETPIPE_SZ, 4096)), getpagesize());

	struct dgr_run *run = start_waiting(*state, sqe);

	assert_int_equal(write(ends[1], "abc", 3), 3);
	assert_int_equal(read(pipe[0], bytes, getpagesize()), getpagesize());
	assert_int_equal(finish_action(run), 3);
	assert_int_equal(run_action(*state, submit, ENTRY(splice, pipe[0], -1, ends[0], -1, 9, 0)),
			 3);
	assert_int_equal(read(ends[1], bytes, sizeof(bytes)), 3);
	assert_memory_equal(bytes, "abc", 3);
	close_pair(ends);
	close_pair(pipe);
}

static void test_timeout_entries_pass_or_are_canceled(void **state)
{
	struct __kernel_timespec brief = { 0, DGR_MS }, hour = { 3600, 0 };
	uint64_t start_ns = monotonic_ns();

	assert_int_equal(run_action(*state, submit, ENTRY(timeout, &brief, 0, 0)), -ETIME);
	assert_true(monotonic_ns() - start_ns >= DGR_MS);
	assert_int_equal(cancel(start_waiting(*state, ENTRY(timeout, &hour, 0, 0))), -ECANCELED);
	assert_int_equal(
		run_action(*state, submit,
			   ENTRY(timeout, &hour, 0, IORING_TIMEOUT_ABS | IORING_TIMEOUT_REALTIME)),
		-ETIME);
}

static void test_slots_are_filled_used_and_emptied(void **state)
{
	int files[] = { -1, -1 }, ends[2];
	char byte = 1;
	struct io_uring_sqe *read_slot = ENTRY(read, 1, &byte, 1, 0);

	executor_with(state, OPTS(executor, .files = files, .file_count = 2));
	open_pair(ends);
	read_slot->flags = IOSQE_FIXED_FILE;
	assert_int_equal(run_action(*state, submit, read_slot), -EBADF);
	assert_ok(run_action(*state, submit, ENTRY(openat_direct, AT_FDCWD, "/dev/zero", 0, 0, 1)));
	assert_int_equal(run_action(*state, submit, read_slot), 1);
	assert_int_equal(byte, 0);
	assert_int_equal(run_action(*state, submit, ENTRY(files_update, ends, 1, 1)), 1);
	assert_int_equal(write(ends[1], "x", 1), 1);
	close_pair(ends);
	assert_int_equal(run_action(*state, submit, read_slot), 1);
	assert_int_equal(byte, 'x');

	struct io_uring_sqe *allocate = ENTRY(socket_direct_alloc, AF_UNIX, SOCK_STREAM, 0, 0);

	assert_int_equal(run_action(*state, submit, allocate), 0);
	assert_int_equal(run_action(*state, submit, allocate), -ENFILE);
	assert_ok(run_action(*state, submit, ENTRY(close_direct, 1)));
	assert_int_equal(run_action(*state, submit, read_slot), -EBADF);
}

#define BACKLOG 20000

struct backlog {
	struct dgr_run *awaited;
	int peer, calls;
};

/* Each of these takes 20 µs, until the awaited run has ended. */
static int64_t work_until_it_ends(struct dgr_task *task, void *arg)
{
	struct backlog *backlog = arg;

	(void)task;
	if (!backlog->calls && backlog->peer >= 0 && write(backlog->peer, "x", 1) != 1)
		return -errno;
	if (dgr_run_poll(backlog->awaited) == -EINPROGRESS) {
		backlog->calls++;
		spin_for(20 * DGR_US);
	}
	return 0;
}

/* A worker that is kept from its CPU only makes fewer calls, so this bound cannot fail by chance.
 */
static void assert_ends_amid_backlog(struct dgr_executor *executor, struct backlog backlog)
{
	struct dgr_graph *graph = graph_of(BACKLOG, work_until_it_ends, &backlog);

	assert_ok(finish_run(start_run(executor, graph, NULL)));
	assert_true(finish_action(backlog.awaited) >= 0);
	assert_in_range(backlog.calls, 0, BACKLOG / 2);
	dgr_graph_free(graph);
}

static int64_t sleep_a_while(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_sleep(task, 10 * DGR_MS);
}

static void test_a_busy_worker_hears_of_completions_and_timers(void **state)
{
	int ends[2];
	char byte;

	open_pair(ends);

	struct dgr_run *reader = start_waiting(*state, ENTRY(recv, ends[0], &byte, 1, 0));

	assert_ends_amid_backlog(*state, (struct backlog){ reader, ends[1], 0 });
	assert_ends_amid_backlog(
		*state, (struct backlog){ start_action(*state, sleep_a_while, NULL), -1, 0 });
	close_pair(ends);
}

static void test_a_worker_that_never_parks_hears_of_completions(void **state)
{
	int ends[2];
	char byte;

	executor_with(state, OPTS(executor, .spin_ns = DGR_FOREVER));
	open_pair(ends);

	struct dgr_run *reader = start_waiting(*state, ENTRY(recv, ends[0], &byte, 1, 0));

	assert_ok(run_action(*state, sleep_briefly, NULL));
	assert_int_equal(write(ends[1], "x", 1), 1);
	assert_int_equal(finish_action(reader), 1);
	close_pair(ends);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_losers_on_a_blocking_listener_can_be_canceled),
		IN_EACH_MODE(test_connect_fails_succeeds_or_is_canceled),
		IN_EACH_MODE(test_a_reused_number_is_waited_for_afresh),
		IN_EACH_MODE(test_reader_writer_and_polls_share_a_descriptor),
		EMBEDDED(test_a_lasting_event_does_not_keep_the_worker_awake),
		IN_EACH_MODE(test_blocking_fifo_and_terminal_can_be_canceled),
		IN_EACH_MODE(test_splice_waits_for_its_source_and_then_for_room),
		IN_EACH_MODE(test_timeout_entries_pass_or_are_canceled),
		EMBEDDED(test_slots_are_filled_used_and_emptied),
		WITH_ONE_WORKER(test_slots_are_filled_used_and_emptied),
		EMBEDDED(test_a_busy_worker_hears_of_completions_and_timers),
		WITH_ONE_WORKER(test_a_busy_worker_hears_of_completions_and_timers),
		WITH_ONE_WORKER(test_a_worker_that_never_parks_hears_of_completions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
