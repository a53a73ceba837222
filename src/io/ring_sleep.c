/*
 * Sleeping on a ring. No one way is right for every kernel. Before Linux 6.15 a wait inside
 * io_uring_enter() counts as iowait, so we poll the ring. Later kernels may tell those who poll a
 * ring of a socket or a pipe only after an RCU grace period, 10 to 25 ms, so there we wait inside.
 */
#include "io/ring.h"
#include <poll.h>

static void sleep_in_poll(struct io *io)
{
	const struct ring *ring = ring_of(io);
	struct pollfd fds[] = {
		{ .fd = io->wake_fd, .events = POLLIN },
		{ .fd = io->alarm_fd, .events = POLLIN },
		{ .fd = ring->error ? -1 : ring->uring.ring_fd, .events = POLLIN },
	};

	ppoll(fds, ARRAY_SIZE(fds), NULL, NULL);
	if (fds[0].revents)
		io_clear_wake(io);
}

static bool may_sleep_inside(struct io *io)
{
	struct ring *ring = ring_of(io);

	return ring->sleeps_inside && ring->enabled && ring_poll(io, RING_POLL_WAKE, io->wake_fd) &&
	       ring_poll(io, RING_POLL_ALARM, io->alarm_fd) && !io_uring_sq_ready(&ring->uring);
}

void ring_sleep(struct io *io)
{
	uint64_t retry_ns = io->retry_ns;

	if (may_sleep_inside(io))
		ring_entered(io, ring_enter(ring_of(io), RING_WAIT));
	else if (io->retry_ns == retry_ns) /* a new retry needs the alarm set first */
		sleep_in_poll(io);
	/* Consume the completions that only woke us, so that they do not look like work. */
	ring_reap_polls(io);
}
