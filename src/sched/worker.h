/*
 * A busy worker. It looks up after every callback, which takes a few plain loads unless something
 * else wants it: mail, a completion, the alarm, an unsent entry or another queue.
 */
#ifndef SCHED_WORKER_H
#define SCHED_WORKER_H

#include "sched/sched.h"

/* @worker is zeroed but for its sched. */
void worker_init(struct worker *worker, bool has_peers);
/* Run what is ready, looking up between items, until there is none or the limit is reached. */
void worker_work(struct worker *worker);
/* Stamp the item after the present one, or return false if the limit allows none. */
bool worker_stamp_next(struct worker *worker);
bool worker_may_keep_turn(struct worker *worker, uint32_t queue);
void worker_hold_or_send(struct worker *worker, uintptr_t fn);
void worker_hold_or_reap(struct worker *worker, uintptr_t fn);

/* The queues whose work competes with that of @queue. */
static inline uint64_t rivals_of(uint32_t queue)
{
	return (QUEUE_BIT(queue) & URGENT_QUEUES ? URGENT_QUEUES : UINT64_MAX) & ~QUEUE_BIT(queue);
}

/* Relaxed: this is asked again after the next callback, and whoever acts on it takes the mail. */
ALWAYS_INLINE bool worker_is_wanted(const struct worker *worker, uint64_t rivals)
{
	return (uintptr_t)load(&worker->mailbox.newest, relaxed) |
	       (uintptr_t)load(&worker->sched->submitted.newest, relaxed) |
	       (worker_ready(worker) & rivals) | load(worker->io.flag, relaxed) | worker->io.chores;
}

/*
 * A job that has done one item may go on to another that belongs in @queue, without returning, if
 * this allows it. It must then call worker_count_item().
 */
ALWAYS_INLINE bool worker_may_go_on(struct worker *worker, uint32_t queue, uint64_t rivals)
{
	return (likely(load(&worker->progress, relaxed) + 1 < worker->stamps.due) ||
		worker_stamp_next(worker)) &&
	       (likely(!worker_is_wanted(worker, rivals)) || worker_may_keep_turn(worker, queue));
}

ALWAYS_INLINE void worker_count_item(struct worker *worker)
{
	count_up(&worker->progress, 1);
}

/* Call this before any of the user's callbacks, so that entries are not left unsent behind it. */
#define worker_before_call(worker, fn)                                                             \
	(unlikely((worker)->io.unsent) ? worker_hold_or_send(worker, (uintptr_t)(fn)) : (void)0)

/* The same for a task's own callback. It may reap, so never use it within a reap or from mail. */
#define worker_before_task_call(worker, fn)                                                        \
	(unlikely((worker)->io.unsent) ? worker_hold_or_reap(worker, (uintptr_t)(fn)) : (void)0)

/* The @done of sched_work_until() may have come true for @arg. If so, take up no other work. */
static inline void worker_reach(struct worker *worker, const void *arg)
{
	if (worker->awaited == arg)
		worker->limit = worker->stamps.due = 0;
}

#endif
