/*
 * One worker's timers, in a heap. Canceling a kernel timeout takes time in proportion to how many
 * there are, so none of these is one.
 *
 * Only the owner adds a timer, but any worker may cancel or fire it: a task goes on wherever it is
 * stolen to, and a timer need not wait for an owner that is stuck in a callback.
 */
#ifndef IO_TIMER_H
#define IO_TIMER_H

#include "base/heap.h"
#include "base/lock.h"

struct io;

struct timer {
	struct heap_node node;
	uint64_t deadline_ns; /* 0 while it is not in a heap */
	/* Called with the lock held, so it only passes the news on. @io is the calling worker's. */
	void (*fire)(struct timer *timer, struct io *io);
};

struct timers {
	struct lock lock;
	struct heap heap;
	_Atomic uint64_t earliest_ns; /* or DGR_FOREVER */
};

void timers_init(struct timers *timers);
void timers_add(struct timers *timers, struct timer *timer, uint64_t deadline_ns);
/* Returns false if the timer was not in the heap. It is then not being fired either. */
bool timers_cancel(struct timers *timers, struct timer *timer);
void timers_fire(struct timers *timers, uint64_t now_ns, struct io *io);

/* Relaxed: another thread can only make it later, and whoever acts on it takes the lock. */
static inline uint64_t timers_earliest(const struct timers *timers)
{
	return load(&timers->earliest_ns, relaxed);
}

#endif
