/* Sleeping on a ring. It is done by polling, as a wait in io_uring_enter() counts as iowait. */
#include "base/clock.h"
#include "ring/ring.h"
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void ring_wake(struct ring *ring)
{
	eventfd_write(ring->wake_fd, 1);
}

void ring_clear_wake(struct ring *ring)
{
	eventfd_t count;

	eventfd_read(ring->wake_fd, &count);
}

bool ring_sleep(struct ring *ring, uint64_t timeout_ns)
{
	struct timespec timeout = clock_timespec(timeout_ns);
	struct pollfd fds[] = {
		{ .fd = ring->wake_fd, .events = POLLIN },
		{ .fd = ring->timer_fd, .events = POLLIN },
		{ .fd = ring->refusal ? -1 : ring->uring.ring_fd, .events = POLLIN },
	};
	int ready = ppoll(fds, ARRAY_SIZE(fds), timeout_ns == DGR_FOREVER ? NULL : &timeout, NULL);

	if (fds[0].revents)
		ring_clear_wake(ring);
	return ready;
}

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
