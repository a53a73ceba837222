/*
 * The blocking pool: threads for calls that block. They start as they are needed, up to a limit,
 * with the CPU mask that the executor was created with.
 *
 * Two things go past the limit: a job that is exempt, and one more job whenever all that have begun
 * are waiting for runs or channels, which may need it.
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
	bool exempt; /* it is brief, and its owner keeps the number of such jobs small */
};

struct blocking_pool {
	pthread_mutex_t lock;
	pthread_cond_t wanted;
	struct list jobs, exempt_jobs;
	uint32_t queued, exempt_queued;
	_Atomic uint32_t busy; /* jobs that have begun and are not exempt; written under the lock */
	uint32_t waiting;      /* those of them that are in blocking_wait() */
	uint32_t limit;
	uint32_t idle, asleep; /* an idle thread is in no job */
	bool quit;
	bool waking; /* a thread has been signalled, and has yet to take the lock */
	ARRAY(pthread_t) threads;
	const cpu_set_t *cpus;
	size_t cpus_size;
	const char *name; /* of its threads */
};

void blocking_init(struct blocking_pool *pool, uint32_t limit, const cpu_set_t *cpus,
		   size_t cpus_size);
/* No job may be queued. After it, blocking_wait() may still be called. */
void blocking_fini(struct blocking_pool *pool);
/* It fails only if no thread would ever take the job, and none can be started. */
int blocking_submit(struct blocking_pool *pool, struct blocking_job *job);
/* Take back a job that has not begun. Returns false if it has, or was taken back before. */
bool blocking_withdraw(struct blocking_pool *pool, struct blocking_job *job);
/*
 * futex_wait(), on any thread, for something that a queued job may have to do. Returns 0, or
 * -EDEADLK at once if the thread is the pool's and those jobs would be left with none.
 */
int blocking_wait(struct blocking_pool *pool, _Atomic uint32_t *word, uint32_t expected,
		  uint64_t deadline_ns);

#endif
