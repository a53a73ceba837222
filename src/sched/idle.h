/* A worker with nothing to do. */
#ifndef SCHED_IDLE_H
#define SCHED_IDLE_H

#include "sched/sched.h"

/* Search, and then park, until there is work or the scheduler quits. */
void worker_idle(struct worker *worker);
/* The worker is about to sleep. Give back memory that is due, and return when it must wake. */
uint64_t worker_prepare_sleep(struct worker *worker, uint64_t now_ns);

/* Shrink the queues that a burst has grown, a second after the first call that finds them so. */
void worker_trim_queues(struct worker *worker, uint64_t now_ns);

#endif
