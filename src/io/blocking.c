/*
 * The blocking pool's threads and their queue of jobs, under one mutex.
 *
 * Threads are woken one at a time, each by the one before, for as long as jobs are left. So no job
 * waits behind one that blocks, and a burst of quick ones does not pay for a wake-up each.
 */
#include "io/blocking.h"
#include "base/thread.h"

/* How many threads a pool may have beyond its limit. */
#define MOST_PAST_LIMIT 1024

void blocking_init(struct blocking_pool *pool, uint32_t limit, const cpu_set_t *cpus,
		   size_t cpus_size)
{
	*pool = (struct blocking_pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
					.wanted = PTHREAD_COND_INITIALIZER,
					.limit = limit,
					.name = "dagring/side",
					.cpus = cpus,
					.cpus_size = cpus_size };
	list_init(&pool->jobs);
	list_init(&pool->exempt_jobs);
}

void blocking_fini(struct blocking_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->quit = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->wanted);
	for (size_t i = 0; i < pool->threads.count; i++)
		pthread_join(pool->threads.items[i], NULL);
	pthread_mutex_lock(&pool->lock);
	pool->threads.count = 0;
	pthread_mutex_unlock(&pool->lock);
	free(pool->threads.items);
}

static void dequeue(struct blocking_pool *pool, struct blocking_job *job)
{
	list_remove(&job->link);
	job->queued = false;
	--*(job->exempt ? &pool->exempt_queued : &pool->queued);
}

/* How many jobs may begin now. */
static uint32_t demand(const struct blocking_pool *pool)
{
	uint32_t busy = pool->busy;
	uint32_t room = busy < pool->limit ? pool->limit - busy : busy == pool->waiting;

	return pool->exempt_queued + MIN(pool->queued, room);
}

/* Past the limit the newest goes first: it is the likeliest to be what the others wait for. */
static struct blocking_job *next_job(const struct blocking_pool *pool)
{
	struct list *link = pool->exempt_queued	       ? pool->exempt_jobs.next
			    : pool->busy < pool->limit ? pool->jobs.next
						       : pool->jobs.prev;

	return container_of(link, struct blocking_job, link);
}

static void unlock_and_wake(struct blocking_pool *pool)
{
	bool wake = demand(pool) && pool->asleep && !pool->waking;

	pool->waking |= wake;
	pthread_mutex_unlock(&pool->lock);
	if (wake)
		pthread_cond_signal(&pool->wanted);
}

static void *serve(void *arg)
{
	struct blocking_pool *pool = arg;

	pthread_setname_np(pthread_self(), pool->name);
	sched_setaffinity(0, pool->cpus_size, pool->cpus);
	pthread_mutex_lock(&pool->lock);
	while (!pool->quit) {
		if (!demand(pool)) {
			pool->asleep++;
			pthread_cond_wait(&pool->wanted, &pool->lock);
			pool->asleep--;
			pool->waking = false;
			continue;
		}

		struct blocking_job *job = next_job(pool);
		bool counts = !job->exempt;

		dequeue(pool, job);
		pool->busy += counts;
		pool->idle--;
		unlock_and_wake(pool);
		job->run(job);
		pthread_mutex_lock(&pool->lock);
		pool->busy -= counts;
		pool->idle++;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static int add_thread(struct blocking_pool *pool)
{
	if (pool->threads.count >= (size_t)pool->limit + MOST_PAST_LIMIT)
		return -EDEADLK;
	if (!array_reserve(&pool->threads, 1))
		return -ENOMEM;

	int err = thread_start(&pool->threads.items[pool->threads.count], serve, pool);

	if (!err) {
		pool->threads.count++;
		pool->idle++;
	}
	return err;
}

/* A thread that cannot be started matters only if none of the others will become free. */
static int meet_demand(struct blocking_pool *pool)
{
	int err = demand(pool) > pool->idle ? add_thread(pool) : 0;

	return pool->threads.count > pool->waiting ? 0 : err;
}

int blocking_submit(struct blocking_pool *pool, struct blocking_job *job)
{
	pthread_mutex_lock(&pool->lock);
	list_append(job->exempt ? &pool->exempt_jobs : &pool->jobs, &job->link);
	job->queued = true;
	++*(job->exempt ? &pool->exempt_queued : &pool->queued);

	int err = meet_demand(pool);

	if (err)
		dequeue(pool, job);
	unlock_and_wake(pool);
	return err;
}

/* Returns 1 if the calling thread is the pool's and now counts as waiting, 0, or -EDEADLK. */
static int begin_wait(struct blocking_pool *pool)
{
	int result = 0;

	pthread_mutex_lock(&pool->lock);
	for (size_t i = 0; i < pool->threads.count && !result; i++)
		result = pthread_equal(pool->threads.items[i], pthread_self()) != 0;
	pool->waiting += (uint32_t)result;
	if (result && meet_demand(pool)) {
		pool->waiting--;
		result = -EDEADLK;
	}
	unlock_and_wake(pool);
	return result;
}

int blocking_wait(struct blocking_pool *pool, _Atomic uint32_t *word, uint32_t expected,
		  uint64_t deadline_ns)
{
	/* Relaxed: if this is a thread of the pool, it has itself added its job to busy. */
	int counted = load(&pool->busy, relaxed) ? begin_wait(pool) : 0;

	if (counted < 0)
		return counted;
	futex_wait(word, expected, deadline_ns);
	if (counted) {
		pthread_mutex_lock(&pool->lock);
		pool->waiting--;
		pthread_mutex_unlock(&pool->lock);
	}
	return 0;
}

bool blocking_withdraw(struct blocking_pool *pool, struct blocking_job *job)
{
	pthread_mutex_lock(&pool->lock);

	bool queued = job->queued;

	if (queued)
		dequeue(pool, job);
	pthread_mutex_unlock(&pool->lock);
	return queued;
}
