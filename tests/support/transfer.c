/* Callbacks that move bytes, and the sockets that they move them through. */
#include "support/transfer.h"
#include "support/test.h"

#include <poll.h>
#include <sys/socket.h>

int64_t read_once(struct dgr_task *task, void *transfer)
{
	struct transfer *t = transfer;

	io_uring_prep_read(dgr_task_sqe(task), t->fd, t->buffer, t->size, t->offset);
	return DGR_PENDING;
}

int64_t write_once(struct dgr_task *task, void *transfer)
{
	struct transfer *t = transfer;

	io_uring_prep_write(dgr_task_sqe(task), t->fd, t->buffer, t->size, t->offset);
	return DGR_PENDING;
}

int64_t read_all(struct dgr_task *task, void *transfer)
{
	struct transfer *t = transfer;

	return dgr_task_read_all(task, t->fd, t->buffer, t->size, t->offset, &t->moved);
}

int64_t write_all(struct dgr_task *task, void *transfer)
{
	struct transfer *t = transfer;

	return dgr_task_write_all(task, t->fd, t->buffer, t->size, t->offset, &t->moved);
}

int64_t ring_nop(struct dgr_task *task, void *arg)
{
	(void)arg;
	io_uring_prep_nop(dgr_task_sqe(task));
	return DGR_PENDING;
}

void open_pair(int ends[2])
{
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
}

void close_pair(const int ends[2])
{
	assert_ok(close(ends[0]));
	assert_ok(close(ends[1]));
}

bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}
