/* Entering the kernel, and what a ring changes in the thread that it belongs to. */
#include "io/ring.h"
#include "io/signals.h"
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

int ring_enter(struct ring *ring, enum ring_entry entry)
{
	struct signal_guard guard;

	if (likely(!ring->writes))
		return enter(ring, entry);
	/* A deferred write runs, and may raise a signal, at any entry. */
	signals_hold(&guard);

	int entered = enter(ring, entry);

	signals_release(&guard);
	return entered;
}

int ring_enable(struct io *io, const cpu_set_t *helper_cpus)
{
	struct ring *ring = ring_of(io);
	/* liburing 2.3 declares io_uring_enable_rings() but does not export it. */
	int err = io_uring_register((unsigned int)ring->uring.ring_fd, IORING_REGISTER_ENABLE_RINGS,
				    NULL, 0);

	/* -EBADFD: an earlier call enabled it, and then failed below. */
	if (err && err != -EBADFD)
		return err;

	/* The thread's pool of kernel workers exists only once it has submitted something. If the
	 * kernel is short of memory now, this entry goes with the next flush. */
	if (!io_uring_sq_ready(&ring->uring))
		memset(io_uring_get_sqe(&ring->uring), 0, sizeof(struct io_uring_sqe));
	err = io_uring_submit(&ring->uring);
	if (err < 0 && !ring_error_is_transient(err))
		return err;

	/* Errors are ignored: the ring works without these. The first returns the old limits. */
	memcpy(ring->saved_limits, ring->limits, sizeof(ring->limits));
	io_uring_register_iowq_max_workers(&ring->uring, ring->saved_limits);
	io_uring_register_iowq_aff(&ring->uring, io->cpus_size, helper_cpus);
	ring->enabled = true;
	io->chores |= IO_UNREAPED;
	return 0;
}

/* A thread's rings share its io-wq. A limit that another ring has set since is left as it is. */
static void restore_threads(struct ring *ring)
{
	unsigned int now[2] = { 0, 0 };

	io_uring_unregister_iowq_aff(&ring->uring);
	/* Even asking puts this ring's limits back in force. */
	if (!ring->limits[0] || io_uring_register_iowq_max_workers(&ring->uring, now))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(now); i++)
		now[i] = now[i] == ring->limits[i] ? ring->saved_limits[i] : now[i];
	io_uring_register_iowq_max_workers(&ring->uring, now);
}

void ring_release(struct ring *ring)
{
	/* Linux 6.1 would wait here for what a failed ring has yet to complete. */
	if (ring->error && ring->enabled)
		return;
	if (ring->file_count)
		io_uring_unregister_files(&ring->uring);
	if (ring->buffer_count)
		io_uring_unregister_buffers(&ring->uring);
	if (ring->enabled && ring->embedded)
		restore_threads(ring);
}
