/*
 * Sleeping on a ring. No one way is right for every kernel. Before Linux 6.15 a wait inside
 * io_uring_enter() counts as iowait, so we poll the ring. Later kernels may tell those who poll a
 * ring of a socket or a pipe only after an RCU grace period, 10 to 25 ms, so there we wait inside.
 */
#include "base/clock.h"
#include "ring/ring.h"
#include <poll.h>
#include <sys/eventfd.h>

void ring_wake(struct ring *ring)
{
	eventfd_write(ring->wake_fd, 1);
}

void ring_clear_wake(struct ring *ring)
{
	eventfd_t count;

	eventfd_read(ring->wake_fd, &count);
}

static bool sleep_in_poll(struct ring *ring, uint64_t now_ns, uint64_t timeout_ns)
{
	struct timespec timeout = clock_timespec(timeout_ns);
	struct pollfd fds[] = {
		{ .fd = ring->wake_fd, .events = POLLIN },
		{ .fd = ring->timer_fd, .events = POLLIN },
		{ .fd = ring->refusal ? -1 : ring->uring.ring_fd, .events = POLLIN },
	};

	ring_set_alarm(ring, now_ns);

	int ready = ppoll(fds, ARRAY_SIZE(fds), timeout_ns == DGR_FOREVER ? NULL : &timeout, NULL);

	if (fds[0].revents)
		ring_clear_wake(ring);
	return ready;
}

/* Have every later write to wake_fd post a completion. Returns whether that is now so. */
static bool listen_for_wakes(struct ring *ring)
{
	struct io_uring_sqe *sqe;

	if (!ring->listening && !ring->unsent && (sqe = io_uring_get_sqe(&ring->uring))) {
		io_uring_prep_poll_multishot(sqe, ring->wake_fd, POLLIN);
		sqe->user_data = RING_WAKE_DATA;
		ring->listening = true;
		ring_flush(ring);
	}
	return ring->listening && !ring->unsent;
}

static bool sleep_in_ring(struct ring *ring, uint64_t now_ns, uint64_t timeout_ns)
{
	uint64_t deadline_ns = ring_deadline(ring);

	if (deadline_ns <= now_ns)
		return true;
	if (deadline_ns != DGR_FOREVER)
		timeout_ns = MIN(timeout_ns, deadline_ns - now_ns);

	bool woken = ring_enter(ring, timeout_ns) != -ETIME;

	/* A wake-up is not work. */
	while (io_uring_cq_ready(&ring->uring) && ring_next_cqe(ring)->user_data == RING_WAKE_DATA)
		ring_reap(ring);
	return woken;
}

bool ring_sleep(struct ring *ring, uint64_t now_ns, uint64_t timeout_ns)
{
	if (ring->sleeps_inside && ring->enabled && !ring->refusal && listen_for_wakes(ring))
		return sleep_in_ring(ring, now_ns, timeout_ns);
	return sleep_in_poll(ring, now_ns, timeout_ns);
}
