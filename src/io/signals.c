/* A signal that a write raises is sent to the writing thread, which can block it and take it. */
#include "io/signals.h"
#include "base/util.h"
#include <pthread.h>

static const int signals[] = { SIGPIPE, SIGXFSZ };

void signals_hold(struct signal_guard *guard)
{
	sigset_t pending;

	sigemptyset(&guard->raised);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&guard->raised, signals[i]);
	pthread_sigmask(SIG_BLOCK, &guard->raised, &guard->saved);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (sigismember(&guard->saved, signals[i]) && !sigpending(&pending) &&
		    sigismember(&pending, signals[i]))
			sigdelset(&guard->raised, signals[i]);
}

void signals_release(const struct signal_guard *guard)
{
	static const struct timespec no_wait;

	while (sigtimedwait(&guard->raised, NULL, &no_wait) > 0)
		continue;
	pthread_sigmask(SIG_SETMASK, &guard->saved, NULL);
}
