/*
 * The one descriptor that a host polls: an epoll set of the ring, its timer and its wake-up.
 *
 * The ring may turn readable late (see wait.c), so the set also holds the sockets and pipes that
 * operations wait on, edge-triggered. They only hasten a step: the ring still says what completed.
 * Each is added before its operation is sent, and the kernel wakes the newer of two waiters first,
 * so by the time that the host hears of it, the ring has.
 */
#include "ring/ring.h"
#include <sys/epoll.h>
#include <unistd.h>

int ring_poll_fd(struct ring *ring)
{
	const int fds[] = { ring->wake_fd, ring->timer_fd, ring->uring.ring_fd };
	struct epoll_event event = { .events = EPOLLIN };

	if (ring->poll_fd >= 0)
		return ring->poll_fd;

	int fd = epoll_create1(EPOLL_CLOEXEC);

	if (fd < 0)
		return -errno;
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		if (epoll_ctl(fd, EPOLL_CTL_ADD, fds[i], &event)) {
			int err = -errno;

			close(fd);
			return err;
		}
	}
	return ring->poll_fd = fd;
}

bool ring_may_wait_on_fd(const struct io_uring_sqe *sqe)
{
	switch (sqe->opcode) {
	case IORING_OP_READ:
	case IORING_OP_READV:
	case IORING_OP_READ_FIXED:
	case IORING_OP_WRITE:
	case IORING_OP_WRITEV:
	case IORING_OP_WRITE_FIXED:
		/* Only a file has an offset. */
		return !sqe->off || sqe->off == UINT64_MAX;
	case IORING_OP_RECV:
	case IORING_OP_RECVMSG:
	case IORING_OP_SEND:
	case IORING_OP_SENDMSG:
	case IORING_OP_ACCEPT:
	case IORING_OP_CONNECT:
	case IORING_OP_POLL_ADD:
		return true;
	default:
		return false;
	}
}

void ring_watch_fd(struct ring *ring, const struct io_uring_sqe *sqe)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLET };
	int fd = sqe->fd;

	if (!ring_may_wait_on_fd(sqe))
		return;
	if (sqe->flags & IOSQE_FIXED_FILE)
		fd = (size_t)fd < ring->file_count ? ring->files[fd] : -1;
	/* It stays in the set until it is closed. Any refusal, as of a file, costs only time. */
	if (!epoll_ctl(ring->poll_fd, EPOLL_CTL_ADD, fd, &event))
		ring->watches_fds = true;
}

void ring_clear_edges(struct ring *ring)
{
	struct epoll_event events[64];

	while (ring->watches_fds &&
	       epoll_wait(ring->poll_fd, events, ARRAY_SIZE(events), 0) == (int)ARRAY_SIZE(events))
		;
}
