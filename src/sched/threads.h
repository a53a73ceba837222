/* Making, starting and stopping the workers. */
#ifndef SCHED_THREADS_H
#define SCHED_THREADS_H

#include "sched/sched.h"

/* @sched is zeroed. Each worker heads @worker_size zeroed bytes. */
int sched_init(struct sched *sched, const struct dgr_executor_opts *opts, size_t worker_size);
int sched_start(struct sched *sched, const struct dgr_executor_opts *opts);
/* Join the threads. No job may be outstanding but what is in the mailboxes and queues. */
void sched_stop(struct sched *sched);
void sched_fini(struct sched *sched);

#endif
