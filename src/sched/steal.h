/* Taking another worker's ready work. */
#ifndef SCHED_STEAL_H
#define SCHED_STEAL_H

#include "sched/sched.h"

/* Those of @among that @worker has something in. Any thread. */
uint64_t worker_nonempty_queues(const struct worker *worker, uint64_t among);
/* Steal urgent work from any other worker. */
bool steal_urgent(struct worker *thief);
/*
 * Sample the other workers, and steal from one that has been slow since the last sample. If there
 * is none, update *@gap_ns, the time from one call to the next.
 */
bool steal_from_slow(struct worker *thief, uint64_t now_ns, uint64_t *gap_ns);

#endif
