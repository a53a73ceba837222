/* Entering the kernel, without letting a write raise SIGPIPE on a thread of the host's. */
#include "base/clock.h"
#include "ring/ring.h"
#include <signal.h>

/* Newer than the oldest headers that we build with. */
#define ENTER_NO_IOWAIT (1U << 7)

static int enter(struct ring *ring, uint64_t timeout_ns)
{
	if (likely(!timeout_ns))
		return io_uring_submit_and_get_events(&ring->uring);

	struct __kernel_timespec timeout = { (int64_t)(timeout_ns / DGR_SECOND),
					     (int64_t)(timeout_ns % DGR_SECOND) };
	struct io_uring_getevents_arg arg = {
		.ts = timeout_ns == DGR_FOREVER ? 0 : (uintptr_t)&timeout,
	};

	return io_uring_enter2((unsigned int)ring->uring.ring_fd, 0, 1,
			       IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG | ENTER_NO_IOWAIT,
			       (sigset_t *)&arg, sizeof(arg));
}

/* A deferred write runs, and may raise the signal, at any entry. */
static int enter_without_sigpipe(struct ring *ring, uint64_t timeout_ns)
{
	static const struct timespec no_wait;
	sigset_t sigpipe, saved, pending;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, &saved);

	bool was_blocked = sigismember(&saved, SIGPIPE);
	bool hosts_own = was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);
	int entered = enter(ring, timeout_ns);

	if (!hosts_own)
		sigtimedwait(&sigpipe, NULL, &no_wait);
	if (!was_blocked)
		pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
	return entered;
}

int ring_enter(struct ring *ring, uint64_t timeout_ns)
{
	return unlikely(ring->writes) ? enter_without_sigpipe(ring, timeout_ns)
				      : enter(ring, timeout_ns);
}
