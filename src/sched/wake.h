/* Handing jobs to workers, and waking those that are parked. idle.c says why no wake-up is lost. */
#ifndef SCHED_WAKE_H
#define SCHED_WAKE_H

#include "sched/sched.h"

/* Any thread: mail @job to @worker. */
void worker_post(struct worker *worker, struct job *job);
/* Mail @job to whichever worker looks first. If none is searching, wake up to @workers. */
void sched_submit_for(struct sched *sched, struct job *job, int workers);

static inline void sched_submit(struct sched *sched, struct job *job)
{
	sched_submit_for(sched, job, 1);
}

/* Returns sched.idle as it then is. */
uint32_t worker_set_state(struct worker *worker, enum worker_state state);
/* Wake @worker if it is parked. */
bool worker_wake(struct worker *worker);
/* See that some worker is searching, if any is idle. */
void sched_wake_one(struct sched *sched);
/* Tell the other workers that @worker has urgent work to spare. */
void worker_urge_peers(struct worker *worker);
/* Whether a worker that is awake seems to be waiting for the CPU that the caller is on. */
bool sched_wants_this_cpu(const struct sched *sched);

/* Whether some worker is parked and none is searching. While one is being woken, either count may
 * be too low for a moment, and even negative. */
static inline bool idle_needs_wake(uint32_t idle)
{
	return (int32_t)idle > 0 && (int16_t)idle <= 0;
}

/* The worker has queued work, and is about to do something else: see that others can take it. */
static inline void worker_share(struct worker *worker)
{
	uint64_t stealable = worker_ready(worker) & STEALABLE_QUEUES;

	if (unlikely(!worker->has_peers || !stealable))
		return;
	/* Between the push and the look at the idle workers. Pairs with worker_set_state(). */
	full_fence();
	if (unlikely(idle_needs_wake(load(&worker->sched->idle, relaxed))))
		sched_wake_one(worker->sched);
	if (unlikely(stealable & URGENT_QUEUES))
		worker_urge_peers(worker);
}

/* Queue @job on the calling worker; or with no memory for that, mail it to any, to try again. */
static inline void worker_queue(struct worker *worker, uint32_t queue, struct job *job,
				uint32_t arg)
{
	if (unlikely(!worker_push(worker, queue, job, arg)))
		sched_submit(worker->sched, job);
}

#endif
