/*
 * The blocking pool's threads and their queue of jobs, under one mutex.
 *
 * Threads are woken one at a time, each by the one before, for as long as jobs are left. So no job
 * waits behind one that blocks, and a burst of quick ones does not pay for a wake-up each.
 */
#include "io/blocking.h"
#include "base/thread.h"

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
}

void blocking_fini(struct blocking_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->quit = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->wanted);
	for (size_t i = 0; i < pool->threads.count; i++)
		pthread_join(pool->threads.items[i], NULL);
	free(pool->threads.items);
}

static void dequeue(struct blocking_pool *pool, struct blocking_job *job)
{
	list_remove(&job->link);
	job->queued = false;
	pool->queued--;
}

static void unlock_and_wake(struct blocking_pool *pool)
{
	bool wake = pool->queued && pool->asleep && !pool->waking;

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
		if (!pool->queued) {
			pool->asleep++;
			pthread_cond_wait(&pool->wanted, &pool->lock);
			pool->asleep--;
			pool->waking = false;
			continue;
		}

		struct blocking_job *job = container_of(pool->jobs.next, struct blocking_job, link);

		dequeue(pool, job);
		pool->idle--;
		unlock_and_wake(pool);
		job->run(job);
		pthread_mutex_lock(&pool->lock);
		pool->idle++;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static int add_thread(struct blocking_pool *pool)
{
	if (!array_reserve(&pool->threads, 1))
		return -ENOMEM;

	int err = thread_start(&pool->threads.items[pool->threads.count], serve, pool);

	if (!err) {
		pool->threads.count++;
		pool->idle++;
	}
	return err;
}

int blocking_submit(struct blocking_pool *pool, struct blocking_job *job)
{
	int err = 0;

	pthread_mutex_lock(&pool->lock);
	if (pool->queued >= pool->idle && pool->threads.count < pool->limit)
		err = add_thread(pool);
	job->queued = pool->threads.count;
	if (job->queued) {
		list_append(&pool->jobs, &job->link);
		pool->queued++;
		err = 0;
	}
	unlock_and_wake(pool);
	return err;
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
