/*
 * Making the descriptor that a host polls readable on time.
 *
 * The ring may turn readable late (see ring_sleep.c), so the set also holds the sockets and pipes
 * that operations wait on, edge-triggered. They only hasten a step: the ring still says what
 * completed. Each is added before its operation is sent, and the kernel wakes the newer of two
 * waiters first, so by the time that the host hears of it, the ring has.
 */
#include "io/opcodes.h"
#include "io/ring.h"
#include <sys/epoll.h>

int ring_watch(struct io *io)
{
	return io_watch(io, ring_of(io)->uring.ring_fd, EPOLLIN);
}

bool ring_may_wait_on_fd(const struct io_uring_sqe *sqe)
{
	unsigned int traits = opcode_traits(sqe);

	/* Only a file has an offset. */
	if (traits & (OPCODE_READS | OPCODE_WRITES))
		return !sqe->off || sqe->off == OWN_POSITION;
	return traits & (OPCODE_POLLS | OPCODE_SPLICES);
}

void ring_watch_op(struct io *io, const struct io_uring_sqe *sqe)
{
	struct ring *ring = ring_of(io);
	int fd = sqe->fd;

	if (!ring_may_wait_on_fd(sqe))
		return;
	if (sqe->flags & IOSQE_FIXED_FILE)
		fd = (size_t)fd < ring->file_count ? ring->files[fd] : -1;
	/* It stays in the set until it is closed. Any refusal, as of a file, costs only time. */
	if (!io_watch(io, fd, EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLET))
		ring->watches_fds = true;
}

void ring_clear_watched(struct io *io)
{
	struct epoll_event events[64];

	while (ring_of(io)->watches_fds &&
	       epoll_wait(io->poll_fd, events, ARRAY_SIZE(events), 0) == (int)ARRAY_SIZE(events))
		;
}
