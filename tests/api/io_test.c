/* Ring operations: bare entries, registered resources, and whole transfers. */
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct upload {
	char draft[256], final[256];
};

enum { OPEN, WRITE, SYNC, CLOSE, RENAME, STEPS };

static int64_t upload_step(struct dgr_task *task, void *arg)
{
	static const struct io_uring_sqe zeroed;
	struct upload *upload = arg;
	struct io_uring_sqe *sqe = dgr_task_sqe(task);
	int fd = (int)dgr_task_result(task, OPEN);

	if (memcmp((const char *)sqe, (const char *)&zeroed, sizeof(zeroed)) != 0)
		return -EPROTO;
	switch (dgr_task_action(task)) {
	case OPEN:
		io_uring_prep_openat(sqe, AT_FDCWD, upload->draft, O_WRONLY | O_CREAT | O_CLOEXEC,
				     0600);
		break;
	case WRITE:
		io_uring_prep_write(sqe, fd, "payload", 7, 0);
		break;
	case SYNC:
		io_uring_prep_fsync(sqe, fd, 0);
		break;
	case CLOSE:
		io_uring_prep_close(sqe, fd);
		break;
	default:
		io_uring_prep_renameat(sqe, AT_FDCWD, upload->draft, AT_FDCWD, upload->final, 0);
	}
	io_uring_sqe_set_data64(sqe, UINT64_MAX); /* the library's, so this is ignored */
	return DGR_PENDING;
}

static void test_durable_write_as_a_chain(void **state)
{
	char *folder = temp_folder_new(), text[16] = "";
	struct upload upload;
	struct dgr_graph *graph = chain_of(STEPS, upload_step, &upload);

	snprintf(upload.draft, sizeof(upload.draft), "%s/draft", folder);
	snprintf(upload.final, sizeof(upload.final), "%s/final", folder);
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	int fd = open(upload.final, O_RDONLY | O_CLOEXEC);

	assert_int_equal(read(fd, text, sizeof(text)), 7);
	assert_string_equal(text, "payload");
	assert_ok(close(fd));

	temp_folder_free(folder);
	assert_int_equal(finish_action(start_run(*state, graph, NULL)), -ENOENT);
	dgr_graph_free(graph);
}

#define READERS 8

struct fixed {
	char *memory;
	atomic_int arrived;
	int workers;
};

/* The first readers meet, so that every worker's ring is used. */
static int64_t read_fixed(struct dgr_task *task, void *arg)
{
	struct fixed *fixed = arg;
	struct io_uring_sqe *sqe = dgr_task_sqe(task);
	int id = dgr_task_action(task);

	meet(&fixed->arrived, fixed->workers);
	io_uring_prep_read_fixed(sqe, 1, fixed->memory + id, 1, id, 0);
	sqe->flags |= IOSQE_FIXED_FILE;
	return DGR_PENDING;
}

static void test_files_and_buffers_are_registered_on_every_ring(void **state)
{
	int files[] = { STDERR_FILENO, memfd_create("registered", MFD_CLOEXEC) };
	struct fixed fixed = { .memory = calloc(1, 4096) };
	struct iovec buffer = { fixed.memory, 4096 };
	struct dgr_graph *graph = graph_of(READERS, read_fixed, &fixed);

	assert_int_equal(write(files[1], "abcdefgh", READERS), READERS);
	executor_with(state, OPTS(executor, .files = files, .file_count = 2, .buffers = &buffer,
				  .buffer_count = 1));
	assert_ok(close(files[1]));
	files[1] = -1; /* the options were copied */
	buffer.iov_base = NULL;
	fixed.workers = (int)counters_of(*state).workers;
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	assert_string_equal(fixed.memory, "abcdefgh");
	dgr_graph_free(graph);
	executor_with(state, OPTS(executor));
	free(fixed.memory);
}

static void test_whole_transfers_on_a_file(void **state)
{
	int fd = memfd_create("file", MFD_CLOEXEC);
	char text[16] = "";
	struct transfer head = { fd, "0123", 4, -1, 99 }, patch = { fd, "xyz", 3, 6, 99 };
	struct transfer rest = { fd, text, sizeof(text), 2, 99 }, none = { fd, text, 0, -1, 99 };

	assert_int_equal(run_action(*state, write_all, &head), 4);
	assert_int_equal(run_action(*state, write_all, &patch), 3);
	assert_int_equal(run_action(*state, write_all, &head), 4);
	assert_int_equal(lseek(fd, 0, SEEK_CUR), 8);
	assert_int_equal(run_action(*state, read_all, &rest), 7);
	assert_string_equal(text, "230123z");
	assert_int_equal(rest.moved, 7);
	assert_ok(run_action(*state, read_all, &none));
	assert_ok(run_action(*state, write_all, &none));
	assert_int_equal(none.moved, 0);

	assert_ok(close(fd));
	rest.fd = head.fd = -1;
	assert_int_equal(run_action(*state, read_all, &rest), -EBADF);
	assert_int_equal(run_action(*state, write_all, &head), -EBADF);
	assert_int_equal(rest.moved + head.moved, 0);
}

static void test_read_all_gathers_pieces_until_the_end(void **state)
{
	for (int flags = 0; flags <= O_NONBLOCK; flags += O_NONBLOCK) {
		char text[16] = "";
		int ends[2];

		assert_ok(pipe2(ends, O_CLOEXEC | flags));
		struct transfer transfer = { ends[0], text, sizeof(text), -1, 0 };
		struct dgr_run *run = start_action(*state, read_all, &transfer);

		for (int piece = 0; piece < 3; piece++) {
			assert_int_equal(write(ends[1], "ab", 2), 2);
			pump_until(*state, !is_readable(ends[0]));
		}
		assert_int_equal(dgr_run_poll(run), -EINPROGRESS);
		assert_ok(close(ends[1]));
		assert_int_equal(finish_action(run), 6);
		assert_string_equal(text, "ababab");
		assert_ok(close(ends[0]));
	}
}

struct relay {
	struct transfer transfer;
	int watched;
};

/* The first action writes, and the second holds its worker until that has arrived. */
static int64_t write_or_watch(struct dgr_task *task, void *arg)
{
	struct relay *relay = arg;

	if (dgr_task_action(task) == 0)
		return write_once(task, &relay->transfer);
	if (dgr_run_state(dgr_task_run(task), 0) != DGR_STATE_WAITING)
		poll(&(struct pollfd){ .fd = relay->watched, .events = POLLIN }, 1, -1);
	return 0;
}

static void test_entry_is_not_left_behind_a_slow_callback(void **state)
{
	int ends[2];

	open_pair(ends);
	struct relay relay = { { ends[0], "x", 1, -1, 0 }, ends[1] };
	struct dgr_graph *graph = graph_of(2, write_or_watch, &relay);

	assert_ok(finish_run(start_run(*state, graph, NULL)));
	dgr_graph_free(graph);
	close_pair(ends);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_durable_write_as_a_chain),
		IN_EACH_MODE(test_files_and_buffers_are_registered_on_every_ring),
		IN_EACH_MODE(test_whole_transfers_on_a_file),
		IN_EACH_MODE(test_read_all_gathers_pieces_until_the_end),
		IN_EACH_MODE(test_entry_is_not_left_behind_a_slow_callback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
