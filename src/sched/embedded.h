/* The one worker of an embedded scheduler, which works on its owner's thread. */
#ifndef SCHED_EMBEDDED_H
#define SCHED_EMBEDDED_H

#include "sched/sched.h"

/*
 * The worker, if the caller is its owner and may give it work without waking the descriptor. Not
 * for a call that may race with sched_take_over(), as any on a run may.
 */
struct worker *sched_owned_worker(struct sched *sched);
int sched_step(struct sched *sched, uint32_t budget);
int sched_poll_fd(struct sched *sched);
/* Work until @done, which only that work may make true. -EPERM: another thread is the owner. */
int sched_work_until(struct sched *sched, bool (*done)(void *arg), void *arg);
/* Become the owner, to shut down. Returns false if only the present owner can. */
bool sched_take_over(struct sched *sched);

#endif
