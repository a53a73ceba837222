/* Faults that other executors have had at the kernel's edge: buffers, descriptors and signals. */
#include "io/ring.h"
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

static void test_finished_run_has_no_buffer_in_the_kernel(void **state)
{
	for (int i = 0; i < 200; i++) {
		char buffer[8], late[8];
		int ends[2];

		open_pair(ends);
		struct transfer transfer = { ends[0], buffer, sizeof(buffer), -1, 0 };
		struct dgr_run *run = start_action(*state, i % 2 ? read_all : read_once, &transfer);

		pump_until(*state, counters_of(*state).in_flight);
		dgr_run_cancel(run);
		assert_int_equal(finish_action(run), -ECANCELED);
		memcpy(buffer, "poison!", sizeof(buffer));
		assert_int_equal(write(ends[1], "too late", 8), 8);
		assert_ok(run_action(*state, ring_nop, NULL));
		assert_string_equal(buffer, "poison!");
		assert_int_equal(recv(ends[0], late, sizeof(late), MSG_DONTWAIT), 8);
		close_pair(ends);
	}
}

struct listener {
	int fd;
	struct sockaddr_un address;
	socklen_t address_size;
};

/* On an abstract address of the kernel's choosing. */
static void listener_init(struct listener *listener)
{
	struct sockaddr *address = (struct sockaddr *)&listener->address;

	*listener = (struct listener){ socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
				       { .sun_family = AF_UNIX },
				       sizeof(listener->address) };
	assert_ok(bind(listener->fd, address, sizeof(sa_family_t)));
	assert_ok(getsockname(listener->fd, address, &listener->address_size));
	assert_ok(listen(listener->fd, 8));
}

static int64_t accept_one(struct dgr_task *task, void *listener)
{
	io_uring_prep_accept(dgr_task_sqe(task), ((struct listener *)listener)->fd, NULL, NULL,
			     SOCK_CLOEXEC);
	return DGR_PENDING;
}

/* Each connection is either the action's result or still in the listener's queue. */
static void test_accept_that_races_with_cancel_loses_nothing(void **state)
{
	struct listener listener;

	listener_init(&listener);
	for (int i = 0; i < 3400; i++) { /* in each of three modes */
		struct dgr_run *run = start_action(*state, accept_one, &listener);
		int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

		pump_until(*state, counters_of(*state).in_flight);
		if (i % 2)
			dgr_run_cancel(run);
		spin_for(i * 7 % 20000);
		assert_ok(connect(client, (struct sockaddr *)&listener.address,
				  listener.address_size));
		dgr_run_cancel(run);
		int server = (int)finish_action(run);

		assert_int_equal(is_readable(listener.fd), server < 0);
		if (server == -ECANCELED)
			server = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC);
		close_pair((int[]){ client, server });
	}
	assert_ok(close(listener.fd));
}

#define OPERATIONS 10000

struct crowd {
	int fd;
	char bytes[OPERATIONS];
	int completions[OPERATIONS];
};

static int64_t count_completion(struct dgr_task *task, int64_t result, void *crowd)
{
	((struct crowd *)crowd)->completions[dgr_task_action(task)]++;
	return result;
}

static int64_t read_own_byte(struct dgr_task *task, void *arg)
{
	struct crowd *crowd = arg;

	dgr_task_then(task, count_completion, crowd);
	io_uring_prep_recv(dgr_task_sqe(task), crowd->fd, &crowd->bytes[dgr_task_action(task)], 1,
			   0);
	return DGR_PENDING;
}

static void test_full_ring_completes_each_operation_once(void **state)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor, .ring_entries = 8));
	static char message[OPERATIONS];
	static struct crowd crowd;
	struct dgr_graph *graph = graph_of(OPERATIONS, read_own_byte, &crowd);
	int ends[2];

	open_pair(ends);
	memset(message, 'm', sizeof(message));
	for (int canceled = 0; canceled < 2; canceled++) {
		crowd = (struct crowd){ .fd = ends[0] };
		struct dgr_run *run = start_run(executor, graph, NULL);

		pump_until(executor, counters_of(executor).in_flight == OPERATIONS);
		if (canceled)
			dgr_run_cancel(run);
		else
			assert_int_equal(write(ends[1], message, OPERATIONS), OPERATIONS);
		assert_int_equal(finish_run(run), canceled ? -ECANCELED : 0);
		for (int i = 0; i < OPERATIONS; i++) {
			assert_int_equal(crowd.completions[i], 1);
			assert_int_equal(crowd.bytes[i], canceled ? 0 : 'm');
		}
	}
	dgr_graph_free(graph);
	close_pair(ends);
}

#define BULK (8 << 20)

static uint32_t sent[BULK / 4], received[BULK / 4];

static void open_narrow_pair(int ends[2])
{
	open_pair(ends);
	assert_ok(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int)));
}

static void pass_bulk(void **state, int64_t offset)
{
	int ends[2];

	open_narrow_pair(ends);
	struct transfer out = { ends[0], sent, BULK, offset, 0 },
			in = { ends[1], received, BULK, offset, 0 };

	for (size_t i = 0; i < ARRAY_SIZE(sent); i++)
		sent[i] = i;
	memset(received, 0, BULK);
	struct dgr_run *writer = start_action(*state, write_all, &out);

	assert_int_equal(run_action(*state, read_all, &in), BULK);
	assert_int_equal(finish_action(writer), BULK);
	assert_true(memcmp(sent, received, BULK) == 0);
	close_pair(ends);
}

static void test_bulk_passes_through_a_small_socket_buffer(void **state)
{
	pass_bulk(state, -1);
	pass_bulk(state, 0); /* as io_uring's users often write it */
}

static int64_t run_with_timeout(struct dgr_executor *executor, dgr_action_fn *fn, void *arg)
{
	struct dgr_graph *graph = graph_of(1, fn, arg);

	assert_ok(dgr_action_set_timeout(graph, 0, 5 * DGR_MS));
	int64_t result = finish_action(start_run(executor, graph, NULL));

	dgr_graph_free(graph);
	return result;
}

static void test_timeout_tells_how_much_moved(void **state)
{
	int ends[2];

	open_narrow_pair(ends);
	struct transfer out = { ends[0], sent, BULK, -1, 0 },
			in = { ends[1], received, BULK, -1, 0 };

	assert_int_equal(run_with_timeout(*state, write_all, &out), -ETIMEDOUT);
	assert_in_range(out.moved, 1, BULK - 1);
	assert_int_equal(run_with_timeout(*state, read_all, &in), -ETIMEDOUT);
	assert_in_range(in.moved, 1, out.moved);
	assert_ok(close(ends[0]));
	assert_int_equal(recv(ends[1], received, BULK, MSG_WAITALL), out.moved - in.moved);
	assert_ok(close(ends[1]));
}

static bool sigpipe_is_in(int (*get)(sigset_t *set))
{
	sigset_t set;

	assert_ok(get(&set));
	return sigismember(&set, SIGPIPE);
}

static int get_blocked(sigset_t *set)
{
	return sigprocmask(SIG_BLOCK, NULL, set);
}

/* A write that fails late leaves the kernel wrongly saying that it has more to complete. */
static void wait_until_it_rests(struct dgr_executor *executor)
{
	for (uint64_t parks = counters_of(executor).parks; counters_of(executor).parks < parks + 2;)
		assert_ok(run_action(executor, sleep_briefly, NULL));
}

/* SIGPIPE has its default action here, so a failure kills the program. */
static void test_closed_pipe_fails_the_action_alone(void **state)
{
	signal(SIGPIPE, SIG_DFL);
	for (int row = 0; row < 8; row++) {
		bool is_socket = row & 1, deferred = row & 2, whole = row & 4;
		int ends[2];

		if (is_socket)
			open_pair(ends);
		else
			assert_ok(pipe2(ends, O_CLOEXEC));
		struct transfer transfer = { ends[1], sent, 4096, -1, 0 };

		assert_ok(fcntl(ends[1], F_SETFL, O_NONBLOCK));
		while (deferred && write(ends[1], sent, 4096) > 0)
			continue;
		assert_ok(fcntl(ends[1], F_SETFL, 0));
		if (!deferred)
			assert_ok(close(ends[0]));
		struct dgr_run *run =
			start_action(*state, whole ? write_all : write_once, &transfer);

		if (deferred) {
			pump_until(*state, counters_of(*state).in_flight);
			assert_ok(close(ends[0]));
		}
		int64_t result = finish_action(run);

		/* A socket that was closed with data unread says so instead. */
		assert_true(result == -EPIPE || (is_socket && deferred && result == -ECONNRESET));
		assert_false(sigpipe_is_in(get_blocked));
		wait_until_it_rests(*state);
		assert_ok(close(ends[1]));
	}
}

static void test_hosts_own_sigpipe_is_left_pending(void **state)
{
	sigset_t sigpipe;
	int ends[2];

	assert_ok(pipe2(ends, O_CLOEXEC));
	assert_ok(close(ends[0]));
	struct transfer transfer = { ends[1], sent, 1, -1, 0 };

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	assert_ok(sigprocmask(SIG_BLOCK, &sigpipe, NULL));
	for (int raised = 0; raised < 2; raised++) {
		if (raised)
			assert_ok(raise(SIGPIPE));
		assert_int_equal(run_action(*state, write_once, &transfer), -EPIPE);
		assert_true(sigpipe_is_in(get_blocked));
		assert_int_equal(sigpipe_is_in(sigpending), raised);
	}
	assert_int_equal(sigwaitinfo(&sigpipe, NULL), SIGPIPE);
	assert_ok(sigprocmask(SIG_UNBLOCK, &sigpipe, NULL));
	assert_ok(close(ends[1]));
}

#define FILES 64

static int64_t sync_file(struct dgr_task *task, void *files)
{
	io_uring_prep_fsync(dgr_task_sqe(task), ((int *)files)[dgr_task_action(task) % FILES], 0);
	return DGR_PENDING;
}

static void test_kernel_threads_are_capped(void **state)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor, .io_threads = 2));
	char *folder = temp_folder_new();
	int files[FILES], most = 0;
	struct dgr_graph *graph = graph_of(5000, sync_file, files);

	for (int i = 0; i < FILES; i++) {
		files[i] = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
		assert_int_equal(write(files[i], "dirty", 5), 5);
	}
	int before = list_io_threads(NULL);
	struct dgr_run *run = start_run(executor, graph, NULL);

	while (dgr_run_poll(run) == -EINPROGRESS) {
		pump(executor);
		int threads = list_io_threads(NULL);

		most = threads > most ? threads : most;
	}
	assert_ok(finish_run(run));
	assert_in_range(most, 1, before + 2 * counters_of(executor).workers);
	for (int i = 0; i < FILES; i++)
		assert_ok(close(files[i]));
	dgr_graph_free(graph);
	temp_folder_free(folder);
}

/* Only some kernels give these, as for the open of a FIFO, so the test supplies them. */
static void test_the_kernels_restart_codes_are_interruptions(void **state)
{
	static const int codes[] = { -EINTR, -512, -513, -514, -516 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		struct io_op op = { .sqe.opcode = IORING_OP_OPENAT };
		struct ring working = { 0 }, failed = { .error = -EPERM };
		int stopped = codes[i], given_up = codes[i], canceled = codes[i];

		assert_false(ring_end_stage(&working, &op, &stopped));
		assert_true(ring_end_stage(&failed, &op, &given_up));
		assert_int_equal(given_up, -EPERM);
		op.canceled = true;
		assert_true(ring_end_stage(&working, &op, &canceled));
		assert_int_equal(canceled, -EINTR);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_kernel_threads_are_capped),
		IN_EACH_MODE(test_finished_run_has_no_buffer_in_the_kernel),
		IN_EACH_MODE(test_accept_that_races_with_cancel_loses_nothing),
		IN_EACH_MODE(test_full_ring_completes_each_operation_once),
		IN_EACH_MODE(test_bulk_passes_through_a_small_socket_buffer),
		IN_EACH_MODE(test_timeout_tells_how_much_moved),
		IN_EACH_MODE(test_closed_pipe_fails_the_action_alone),
		EMBEDDED(test_hosts_own_sigpipe_is_left_pending),
		GUARDED(test_the_kernels_restart_codes_are_interruptions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
