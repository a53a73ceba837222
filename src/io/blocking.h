/*
 * The blocking pool: threads for calls that block. They start as they are needed, up to a limit,
 * with every signal blocked and the CPU mask that the executor was created with.
 */
#ifndef IO_BLOCKING_H
#define IO_BLOCKING_H

#include "base/list.h"
#include "base/memory.h"
#include <pthread.h>
#include <sched.h>

struct blocking_job {
	void (*run)(struct blocking_job *job);
	struct list link;
	bool queued;
};

struct blocking_pool {
	pthread_mutex_t lock;
	pthread_cond_t wanted;
	struct list jobs;
	uint32_t queued, idle, asleep, limit; /* an idle thread is in no job */
	bool quit;
	bool waking; /* a thread has been signalled, and has yet to look at the jobs */
	ARRAY(pthread_t) threads;
	const cpu_set_t *cpus;
	size_t cpus_size;
	const char *name; /* of its threads */
};

void blocking_init(struct blocking_pool *pool, uint32_t limit, const cpu_set_t *cpus,
		   size_t cpus_size);
/* No job may be queued. */
void blocking_fini(struct blocking_pool *pool);
/* It fails only if there is no thread at all and none can be started. */
int blocking_submit(struct blocking_pool *pool, struct blocking_job *job);
/* Take back a job that has not begun. Returns false if it has, or was taken back before. */
bool blocking_withdraw(struct blocking_pool *pool, struct blocking_job *job);

#endif
