/* The workers' memory and threads. */
#include "sched/threads.h"
#include "base/error.h"
#include "base/thread.h"
#include "io/choice.h"
#include "sched/idle.h"
#include "sched/wake.h"
#include "sched/worker.h"
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

static int cpu_for(const struct sched *sched, const struct dgr_executor_opts *opts, uint32_t index)
{
	if (opts->cpu_count)
		return opts->cpus[index % opts->cpu_count];
	/* Pin only if there is a worker for each CPU, or all processes would crowd the first. */
	if (sched->embedded || opts->workers != cpus_count(&sched->cpus))
		return -1;
	return cpus_nth(&sched->cpus, index);
}

static int add_worker(struct sched *sched, const struct dgr_executor_opts *opts, size_t size)
{
	size_t samples_size = opts->workers * sizeof(struct sample);
	struct worker *worker = arena_alloc(&sched->arena, size + samples_size);

	if (!worker)
		return -ENOMEM;
	memset(worker, 0, size + samples_size);
	worker->samples = (struct sample *)(void *)((char *)worker + size);
	worker->sched = sched;
	worker->index = sched->count;
	atomic_init(&worker->cpu, cpu_for(sched, opts, worker->index));
	worker_init(worker, opts->workers > 1);

	int err = io_open(&worker->io, sched->count ? &sched->workers[0]->io : NULL, opts,
			  sched->cpus.set, sizeof(sched->cpus.set));

	if (err)
		arena_free(&sched->arena, worker);
	else
		sched->workers[sched->count++] = worker;
	return err;
}

int sched_init(struct sched *sched, const struct dgr_executor_opts *opts, size_t worker_size)
{
	int err = cpus_current(&sched->cpus);

	if (err)
		return err;
	sched->embedded = opts->flags & DGR_EXECUTOR_EMBEDDED;
	sched->spin_ns = opts->spin_ns;
	atomic_init(&sched->watchdog_ns, DGR_FOREVER);
	arena_init(&sched->arena);
	sched->workers = calloc(opts->workers, sizeof(*sched->workers));
	if (!sched->workers)
		err = -ENOMEM;
	while (!err && sched->count < opts->workers)
		err = add_worker(sched, opts, worker_size);
	if (err)
		sched_fini(sched);
	return err;
}

/* A poster may still be waking a worker after its job has run. Acquire: pairs with its release. */
static void await_posters(_Atomic uint32_t *posters)
{
	while (load(posters, acquire))
		sched_yield();
}

void sched_fini(struct sched *sched)
{
	await_posters(&sched->posters);
	for (uint32_t i = 0; i < sched->count; i++)
		await_posters(&sched->workers[i]->posters);
	for (uint32_t i = 0; i < sched->count; i++) {
		io_fini(&sched->workers[i]->io);
		for (uint32_t queue = 0; queue < QUEUES; queue++)
			queue_fini(&sched->workers[i]->queues[queue]);
		arena_free(&sched->arena, sched->workers[i]);
	}
	free(sched->workers);
	arena_fini(&sched->arena);
}

struct launch {
	struct worker *worker;
	const struct dgr_executor_opts *opts;
	int err;
	sem_t reported;
};

static int pin_and_attach(struct worker *worker, const struct dgr_executor_opts *opts)
{
	struct cpus io_cpus = worker->sched->cpus;
	int cpu = load(&worker->cpu, relaxed);

	if (cpu >= 0)
		cpus_pin(cpu);
	/* Recent kernels keep a thread's helpers on its pin if their mask allows that at all. */
	if (opts->cpu_count && cpus_count(&io_cpus) > 1)
		CPU_CLR_S((size_t)cpu, sizeof(io_cpus.set), io_cpus.set);
	return worker->io.backend->attach(&worker->io, io_cpus.set, opts->error);
}

static void *worker_main(void *arg)
{
	struct launch *launch = arg;
	struct worker *worker = launch->worker;
	struct sched *sched = worker->sched;
	char name[16];

	snprintf(name, sizeof(name), "dagring/%u", worker->index);
	pthread_setname_np(pthread_self(), name);
	/* Relaxed: a thread only ever looks for itself here. */
	store(&sched->threads[worker->index], pthread_self(), relaxed);

	int err = launch->err = pin_and_attach(worker, launch->opts);

	sem_post(&launch->reported);
	for (bool quit = err; !quit || io_is_busy(&worker->io);) {
		worker_idle(worker);
		/* Read before worker_work(), so that mail posted before the quit is still run. */
		quit = load(&sched->quit, seq_cst);
		worker_work(worker);
	}
	if (!err)
		worker->io.backend->detach(&worker->io);
	store(&sched->threads[worker->index], 0, relaxed);
	return NULL;
}

static int launch_worker(struct worker *worker, const struct dgr_executor_opts *opts)
{
	struct launch launch = { .worker = worker, .opts = opts };

	sem_init(&launch.reported, 0, 0);

	int err = thread_start(&worker->thread, worker_main, &launch);

	if (err) {
		worker->thread = 0;
		return error_set(opts->error, err, "cannot start a worker thread: %s",
				 dgr_strerror(err));
	}
	while (sem_wait(&launch.reported))
		;
	sem_destroy(&launch.reported);
	return launch.err;
}

int sched_start(struct sched *sched, const struct dgr_executor_opts *opts)
{
	int err = 0;

	for (uint32_t i = 0; i < sched->count && !sched->embedded && !err; i++)
		err = launch_worker(sched->workers[i], opts);
	return err;
}

void sched_stop(struct sched *sched)
{
	store(&sched->quit, true, seq_cst);
	for (uint32_t i = 0; i < sched->count; i++)
		worker_wake(sched->workers[i]);
	for (uint32_t i = 0; i < sched->count; i++)
		if (sched->workers[i]->thread)
			pthread_join(sched->workers[i]->thread, NULL);
}
