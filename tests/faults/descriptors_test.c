/* Reading and writing each kind of descriptor: nothing is lost, and only the task itself waits. */
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <pty.h>
#include <sys/stat.h>

#define BLOCK 4096L
#define BLOCKS 10
#define LARGE (1L << 20) /* more than any stream holds */

static _Alignas(BLOCK) char sent[LARGE], received[LARGE];

static void fill_with_pattern(void)
{
	for (long i = 0; i < LARGE; i++)
		sent[i] = (char)('a' + (i / BLOCK + i % 7) % 26);
}

/* Its blocks exist already, so that direct I/O goes to the device without a kernel thread. */
static int open_file(int flags, long size)
{
	char *folder = temp_folder_new();
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	memset(received, 0, sizeof(received));
	assert_int_equal(pwrite(fd, received, size, 0), size);
	assert_ok(fsync(fd));
	temp_folder_free(folder);
	if (fcntl(fd, F_SETFL, flags)) {
		close(fd);
		print_message("this file system has no direct I/O\n");
		skip();
	}
	return fd;
}

struct blocks {
	int fd;
	char *memory;
	enum { WHOLE, BARE, VECTORED, WAYS } way;
	struct iovec vectors[BLOCKS][2];
};

static int64_t move_block(struct dgr_task *task, void *arg)
{
	struct blocks *b = arg;
	int id = dgr_task_action(task);
	char *block = b->memory + id * BLOCK;
	bool writes = b->memory == sent;

	b->vectors[id][0] = (struct iovec){ block, BLOCK };
	if (b->way == WHOLE)
		return writes ? dgr_task_write_all(task, b->fd, block, BLOCK, -1, NULL)
			      : dgr_task_read_all(task, b->fd, block, BLOCK, -1, NULL);
	if (b->way == BARE)
		io_uring_prep_rw(writes ? IORING_OP_WRITE : IORING_OP_READ, dgr_task_sqe(task),
				 b->fd, block, BLOCK, -1);
	else
		io_uring_prep_rw(writes ? IORING_OP_WRITEV : IORING_OP_READV, dgr_task_sqe(task),
				 b->fd, b->vectors[id], 2, -1);
	return DGR_PENDING;
}

static void run_graph(void **state, struct dgr_graph *graph)
{
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	dgr_graph_free(graph);
}

static const int file_flags[] = { 0, O_NONBLOCK, O_APPEND, O_DIRECT, O_DIRECT | O_APPEND };

static void test_a_files_position_advances(void **state)
{
	for (size_t row = 0; row < ARRAY_SIZE(file_flags) * WAYS; row++) {
		int flags = file_flags[row / WAYS];
		struct blocks blocks = { .fd = open_file(flags,
							 flags & O_APPEND ? 0 : BLOCKS * BLOCK),
					 .memory = sent,
					 .way = row % WAYS };

		run_graph(state, chain_of(BLOCKS, move_block, &blocks));
		assert_int_equal(lseek(blocks.fd, 0, SEEK_CUR), BLOCKS * BLOCK);
		assert_ok(lseek(blocks.fd, 0, SEEK_SET));
		blocks.memory = received;
		run_graph(state, chain_of(BLOCKS, move_block, &blocks));
		assert_ok(memcmp(received, sent, BLOCKS * BLOCK));
		assert_ok(close(blocks.fd));
	}
}

static void assert_each_block_once(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		int found = 0;

		for (int at = 0; at < BLOCKS; at++)
			found += !memcmp(received + at * BLOCK, sent + i * BLOCK, BLOCK);
		assert_int_equal(found, 1);
	}
}

static void test_parallel_transfers_share_the_position(void **state)
{
	for (size_t row = 0; row < 5 * ARRAY_SIZE(file_flags); row++) {
		struct blocks blocks = { .fd = open_file(file_flags[row / 5], 0), .memory = sent };

		run_graph(state, graph_of(BLOCKS, move_block, &blocks));
		assert_ok(lseek(blocks.fd, 0, SEEK_SET));
		blocks.memory = received;
		run_graph(state, graph_of(BLOCKS, move_block, &blocks));
		assert_each_block_once();
		assert_ok(close(blocks.fd));
	}
}

static void test_offsets_and_the_end_of_a_file(void **state)
{
	for (size_t row = 0; row < ARRAY_SIZE(file_flags); row++) {
		int fd = open_file(file_flags[row], BLOCK);
		struct transfer out = { fd, sent, 2 * BLOCK, BLOCK, 0 };
		struct transfer in = { fd, received, 4 * BLOCK, BLOCK, 0 };

		assert_int_equal(run_action(*state, write_all, &out), 2 * BLOCK);
		assert_ok(ftruncate(fd, 2 * BLOCK + 5));
		assert_int_equal(run_action(*state, read_all, &in), BLOCK + 5);
		assert_ok(memcmp(received, sent, BLOCK + 5));
		assert_ok(lseek(fd, 0, SEEK_CUR));
		in.offset = -1;
		assert_int_equal(run_action(*state, read_all, &in), 2 * BLOCK + 5);
		assert_int_equal(lseek(fd, 0, SEEK_CUR), 2 * BLOCK + 5);
		assert_ok(run_action(*state, read_all, &in));

		/* What fails leaves the position alone. */
		out = (struct transfer){ fd, NULL, BLOCK, -1, 0 };
		assert_true(run_action(*state, write_all, &out) < 0);
		assert_int_equal(lseek(fd, 0, SEEK_CUR), 2 * BLOCK + 5);
		assert_ok(close(fd));
	}
}

static void test_a_file_that_the_kernel_makes_up(void **state)
{
	int fd = open("/proc/version", O_RDONLY | O_CLOEXEC);
	char text[512];
	ssize_t size = pread(fd, text, sizeof(text), 0);
	struct transfer head = { fd, received, 5, -1, 0 }, rest = { fd, received + 5, 512, -1, 0 };

	assert_int_equal(run_action(*state, read_all, &head), 5);
	assert_int_equal(run_action(*state, read_all, &rest), size - 5);
	assert_memory_equal(received, text, size);
	assert_ok(close(fd));
}

static int64_t write_registered(struct dgr_task *task, void *offset)
{
	struct io_uring_sqe *sqe = dgr_task_sqe(task);

	io_uring_prep_write(sqe, 0, sent, BLOCK, *(int64_t *)offset);
	sqe->flags = IOSQE_FIXED_FILE;
	return DGR_PENDING;
}

static int64_t register_file(struct dgr_task *task, void *fd)
{
	io_uring_prep_files_update(dgr_task_sqe(task), fd, 1, 0);
	return DGR_PENDING;
}

static void test_a_registered_direct_file_needs_an_offset(void **state)
{
	need_io_uring();

	int direct = open_file(O_DIRECT, BLOCK), buffered = open_file(0, 0);
	int64_t position = -1, start = 0;

	executor_with(state, OPTS(executor, .files = &direct, .file_count = 1));
	assert_int_equal(run_action(*state, write_registered, &start), BLOCK);
	assert_int_equal(run_action(*state, write_registered, &position), -EINVAL);
	assert_int_equal(run_action(*state, register_file, &buffered), 1);
	assert_int_equal(run_action(*state, write_registered, &position), BLOCK);
	assert_int_equal(run_action(*state, register_file, &direct), 1);
	assert_int_equal(run_action(*state, write_registered, &position), -EINVAL);
	assert_ok(close(direct) | close(buffered));
}

enum stream { PIPE, NAMED_PIPE, SOCKET, TERMINAL, TERMINAL_MASTER, STREAMS };

/* What is written to ends[1] can be read from ends[0]. */
static void open_stream(enum stream stream, int flags, int ends[2])
{
	struct termios raw = { 0 };
	char *folder = temp_folder_new(), path[256];

	cfmakeraw(&raw);
	snprintf(path, sizeof(path), "%s/pipe", folder);
	if (stream == PIPE) {
		assert_ok(pipe(ends));
	} else if (stream == NAMED_PIPE) {
		assert_ok(mkfifo(path, 0600));
		ends[0] = open(path, O_RDONLY | O_NONBLOCK);
		ends[1] = open(path, O_WRONLY);
	} else if (stream == SOCKET) {
		open_pair(ends);
	} else {
		assert_ok(openpty(&ends[stream != TERMINAL], &ends[stream == TERMINAL], NULL, &raw,
				  NULL));
	}
	assert_ok(fcntl(ends[0], F_SETFL, flags) | fcntl(ends[1], F_SETFL, flags));
	temp_folder_free(folder);
}

#define for_each_stream(ends, offset)                                                              \
	for (int row = 0, (ends)[2], (offset);                                                     \
	     row < 4 * STREAMS &&                                                                  \
	     (open_stream(row / 4, row & 1 ? O_NONBLOCK : 0, ends), (offset) = -!(row & 2), true); \
	     close_pair(ends), row++)

static void test_streams_carry_every_byte(void **state)
{
	for_each_stream(ends, offset)
	{
		struct transfer out = { ends[1], sent, LARGE / 4, offset, 0 };
		struct transfer in = { ends[0], memset(received, 0, LARGE), LARGE / 4, offset, 0 };
		struct dgr_run *writer = start_action(*state, write_all, &out);

		assert_int_equal(run_action(*state, read_all, &in), LARGE / 4);
		assert_int_equal(finish_action(writer), LARGE / 4);
		assert_ok(memcmp(received, sent, LARGE / 4));
	}
}

static int64_t stop_waiting(void **state, dgr_action_fn *fn, struct transfer *transfer,
			    bool cancels)
{
	struct dgr_graph *graph = graph_of(1, fn, transfer);

	assert_ok(dgr_action_set_timeout(graph, 0, cancels ? HOUR_NS : 5 * DGR_MS));

	struct dgr_run *run = start_run(*state, graph, NULL);

	dgr_graph_free(graph);
	if (cancels) {
		pump_until(*state, counters_of(*state).in_flight);
		/* The worker is free for others meanwhile. */
		assert_ok(run_action(*state, sleep_briefly, NULL));
		dgr_run_cancel(run);
	}
	return finish_action(run);
}

static void test_a_stalled_stream_obeys_timeout_and_cancel(void **state)
{
	for (int cancels = 0; cancels < 2; cancels++) {
		for_each_stream(ends, offset)
		{
			struct transfer out = { ends[1], sent, LARGE, offset, 0 };
			struct transfer in = { ends[0], received, LARGE, offset, 0 };
			int64_t error = cancels ? -ECANCELED : -ETIMEDOUT;

			assert_int_equal(stop_waiting(state, write_all, &out, cancels), error);
			assert_int_equal(stop_waiting(state, read_all, &in, cancels), error);

			/* Each count is exact: the rest is still there, and no more. */
			struct transfer rest = { ends[0], received + in.moved, out.moved - in.moved,
						 -1, 0 };

			if (rest.size)
				assert_int_equal(run_action(*state, read_all, &rest), rest.size);
			assert_false(is_readable(ends[0]));
			assert_ok(memcmp(received, sent, out.moved));
		}
	}
}

static void test_devices(void **state)
{
	for (int row = 0; row < 4; row++) {
		int flags = O_RDWR | O_CLOEXEC | (row & 1 ? O_NONBLOCK : 0);
		struct transfer zero = { open("/dev/zero", flags), received, LARGE, -(row / 2), 0 };
		struct transfer full = { open("/dev/full", flags), sent, LARGE, -(row / 2), 0 };

		received[LARGE - 1] = 1;
		assert_int_equal(run_action(*state, read_all, &zero), LARGE);
		assert_ok(received[LARGE - 1]);
		assert_int_equal(run_action(*state, write_all, &zero), LARGE);
		assert_int_equal(run_action(*state, write_all, &full), -ENOSPC);
		assert_ok(close(zero.fd) | close(full.fd));
	}
}

static int64_t splice_a_byte(struct dgr_task *task, void *arg)
{
	const int *fds = arg;

	io_uring_prep_splice(dgr_task_sqe(task), fds[0], -1, fds[1], -1, 1, 0);
	return DGR_PENDING;
}

#define SPLICES 9

static void test_idle_splices_hold_no_thread(void **state)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor, .io_threads = 2));

	for (enum stream input = PIPE; input <= SOCKET; input++) {
		int in[SPLICES][2], out[SPLICES][2], fds[SPLICES][2];
		struct dgr_run *runs[SPLICES];

		for (int i = 0; i < SPLICES; i++) {
			open_stream(input, 0, in[i]);
			open_stream(input == NAMED_PIPE ? SOCKET : PIPE, 0, out[i]);
			fds[i][0] = in[i][0];
			fds[i][1] = out[i][1];
			runs[i] = start_action(executor, splice_a_byte, fds[i]);
			pump_until(executor, counters_of(executor).in_flight > (uint64_t)i);
		}
		assert_int_equal(write(in[SPLICES - 1][1], "x", 1), 1);
		for (int i = SPLICES; i--;) {
			if (i < SPLICES - 1)
				dgr_run_cancel(runs[i]);
			assert_int_equal(finish_action(runs[i]), i < SPLICES - 1 ? -ECANCELED : 1);
			assert_int_equal(is_readable(out[i][0]), i == SPLICES - 1);
			close_pair(in[i]);
			close_pair(out[i]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_files_position_advances),
		IN_EACH_MODE(test_parallel_transfers_share_the_position),
		IN_EACH_MODE(test_offsets_and_the_end_of_a_file),
		EMBEDDED(test_a_file_that_the_kernel_makes_up),
		EMBEDDED(test_a_registered_direct_file_needs_an_offset),
		IN_EACH_MODE(test_streams_carry_every_byte),
		IN_EACH_MODE(test_a_stalled_stream_obeys_timeout_and_cancel),
		IN_EACH_MODE(test_devices),
		IN_EACH_MODE(test_idle_splices_hold_no_thread),
	};

	fill_with_pattern();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
