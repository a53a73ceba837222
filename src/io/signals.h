/* Writing on a thread of the host's, without letting the write raise SIGPIPE or SIGXFSZ there. */
#ifndef IO_SIGNALS_H
#define IO_SIGNALS_H

#include <signal.h>

struct signal_guard {
	sigset_t saved;	 /* the thread's mask */
	sigset_t raised; /* those to discard: one that was already pending is the host's own */
};

void signals_hold(struct signal_guard *guard);
/* Discard what has been raised meanwhile. It may change errno. */
void signals_release(const struct signal_guard *guard);

#endif
