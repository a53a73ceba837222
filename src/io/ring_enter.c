/* Entering the kernel, without letting a write raise SIGPIPE on a thread of the host's. */
#include "io/ring.h"
#include <signal.h>
#include <string.h>

/* Newer than the oldest headers that we build with. */
#define ENTER_NO_IOWAIT (1U << 7)

static int enter(struct ring *ring, enum ring_entry entry)
{
	/* Asking for completions costs 70 ns, even when there are none. */
	if (entry == RING_SEND)
		return io_uring_submit(&ring->uring);
	if (entry == RING_COLLECT)
		return io_uring_submit_and_get_events(&ring->uring);
	return io_uring_enter2((unsigned int)ring->uring.ring_fd, 0, 1,
			       IORING_ENTER_GETEVENTS | ENTER_NO_IOWAIT, NULL, 0);
}

/* A deferred write runs, and may raise the signal, at any entry. */
static int enter_without_sigpipe(struct ring *ring, enum ring_entry entry)
{
	static const struct timespec no_wait;
	sigset_t sigpipe, saved, pending;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &saved);

	bool was_blocked = sigismember(&saved, SIGPIPE);
	bool hosts_own = was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
	int entered = enter(ring, entry);

	if (!hosts_own)
		sigtimedwait(&sigpipe, NULL, &no_wait);
	if (!was_blocked)
		pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
	return entered;
}

int ring_enter(struct ring *ring, enum ring_entry entry)
{
	return unlikely(ring->writes) ? enter_without_sigpipe(ring, entry) : enter(ring, entry);
}

int ring_enable(struct io *io, const cpu_set_t *helper_cpus)
{
	struct ring *ring = ring_of(io);
	unsigned int limits[2] = { ring->io_threads, ring->io_threads };
	/* liburing 2.3 declares io_uring_enable_rings() but does not export it. */
	int err = io_uring_register((unsigned int)ring->uring.ring_fd, IORING_REGISTER_ENABLE_RINGS,
				    NULL, 0);

	/* An earlier try may have got this far. */
	if (err && err != -EBADFD)
		return err;

	/* The thread's pool of kernel workers exists only once it has submitted something. If the
	 * kernel is short of memory now, this entry goes with the next flush. */
	if (!io_uring_sq_ready(&ring->uring))
		memset(io_uring_get_sqe(&ring->uring), 0, sizeof(struct io_uring_sqe));
	err = io_uring_submit(&ring->uring);
	if (err < 0 && !ring_error_may_pass(err))
		return err;

	/* Like a pin, these are wishes: the ring works without them. */
	io_uring_register_iowq_max_workers(&ring->uring, limits);
	io_uring_register_iowq_aff(&ring->uring, io->cpus_size, helper_cpus);
	ring->enabled = true;
	io->chores |= IO_UNREAPED;
	return 0;
}
