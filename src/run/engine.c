/* Setting up what runs share, and winding it down once they have all finished. */
#include "run/engine.h"
#include "base/clock.h"
#include "run/stop.h"
#include "sched/embedded.h"
#include "sched/threads.h"
#include <dagring/overload.h>
#include <limits.h>
#include <sys/mman.h>

/* Noticing a fork this way needs neither a system call per use nor a handler in the host. */
static int map_alive_flag(struct engine *engine)
{
	bool *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return -errno;
	engine->alive = page;
	*page = true;
	return madvise(page, 1, MADV_WIPEONFORK) ? -errno : 0;
}

int engine_new(const struct dgr_executor_opts *opts, struct engine_jobs jobs, struct engine **out)
{
	struct engine *engine = calloc_aligned(sizeof(*engine));

	if (!engine)
		return -ENOMEM;
	atomic_init(&engine->refs, 1);
	atomic_init(&engine->most_runs, DGR_NO_LIMIT);
	atomic_init(&engine->abort_ns, DGR_FOREVER);
	engine->jobs = jobs;
	pools_init(&engine->pools);
	list_init(&engine->streams.members);

	int err = map_alive_flag(engine);

	if (!err)
		err = sched_init(&engine->sched, opts, sizeof(struct runner));
	if (err)
		goto unref;
	for (uint32_t i = 0; i < engine->sched.count; i++) {
		struct runner *runner = engine_runner(engine, i);

		runner->engine = engine;
		runner->random = clock_now() ^ (uintptr_t)runner;
		list_init(&runner->runs.members);
	}
	err = sched_start(&engine->sched, opts);
	if (err)
		goto stop;
	*out = engine;
	return 0;

stop:
	sched_stop(&engine->sched);
	sched_fini(&engine->sched);
unref:
	engine_unref(engine);
	return err;
}

void engine_count_finished(struct runner *runner)
{
	struct engine *engine = runner->engine;

	/* Release: pairs with is_drained(). This may miss `closing`, so await_drained() polls. */
	store(&runner->runs_finished, load(&runner->runs_finished, relaxed) + 1, release);
	if (engine_is_closing(engine)) {
		fetch(add, &engine->drained, 1, seq_cst);
		futex_wake(&engine->drained, INT_MAX);
	}
}

/* Acquire: pairs with the release that counts each, so no more are seen to end than to start. */
#define sum_of_runners(engine, counter)                                                            \
	({                                                                                         \
		uint64_t sum = 0;                                                                  \
		for (uint32_t i = 0; i < (engine)->sched.count; i++)                               \
			sum += load(&engine_runner(engine, i)->counter, acquire);                  \
		sum;                                                                               \
	})

/* Relaxed: the count and ENGINE_CLOSING share a variable, so one swap checks both. */
int64_t engine_admit(struct engine *engine)
{
	uint32_t most = load(&engine->most_runs, relaxed);
	uint64_t age = load(&engine->runs_started, relaxed);

	do {
		if (unlikely(age & ENGINE_CLOSING))
			return -ESHUTDOWN;
		if (most != DGR_NO_LIMIT && age >= sum_of_runners(engine, runs_ended) + most)
			return -EAGAIN;
	} while (!compare_exchange(&engine->runs_started, &age, age + 1, relaxed, relaxed));
	return (int64_t)age;
}

static uint64_t runs_accepted(const struct engine *engine)
{
	return load(&engine->runs_started, relaxed) & ~ENGINE_CLOSING;
}

static bool is_drained(void *arg)
{
	const struct engine *engine = arg;

	return sum_of_runners(engine, runs_finished) == runs_accepted(engine);
}

/* Refuse new runs. Stop the others as far as @stop, or with 0 only tell them. */
static void stop_all(struct engine *engine, uint8_t stop)
{
	fetch(or, &engine->runs_started, ENGINE_CLOSING, relaxed);
	/* A run that joins a list after the loop below sees these two in run_enlist(). */
	store(&engine->closing, true, seq_cst);
	fetch(or, &engine->stop, stop, seq_cst);
	for (uint32_t i = 0; i < engine->sched.count; i++) {
		struct wait_list *runs = &engine_runner(engine, i)->runs;

		lock_acquire(&runs->lock);
		list_for_each(link, &runs->members) {
			struct dgr_run *run = container_of(link, struct dgr_run, top.link);

			if (stop)
				run_stop(run, stop, -ECANCELED, NULL);
			else
				run_notify(run, NULL);
		}
		lock_release(&runs->lock);
	}
}

/* Relaxed: whoever misses the deadline looks again, and a second abort does no harm. */
void engine_check_grace(struct engine *engine)
{
	if (load(&engine->stop, relaxed) != STOP_ABORT &&
	    clock_now() >= load(&engine->abort_ns, relaxed) &&
	    sum_of_runners(engine, runs_ended) != runs_accepted(engine))
		stop_all(engine, STOP_ABORT);
}

static void await_drained(struct engine *engine)
{
	for (uint32_t seen; (seen = load(&engine->drained, seq_cst)), !is_drained(engine);) {
		engine_check_grace(engine);
		futex_wait(&engine->drained, seen, clock_after(DGR_MS));
	}
}

static void end_grace(struct timer *timer, struct io *io)
{
	(void)io;
	engine_check_grace(container_of(timer, struct engine, grace_timer));
}

/* Called as the embedded worker, which alone may add to its timers. */
static bool is_drained_or_set_timer(void *arg)
{
	struct engine *engine = arg;
	struct io *io = &engine->sched.workers[0]->io;
	uint64_t abort_ns = load(&engine->abort_ns, relaxed);

	timers_cancel(&io->timers, &engine->grace_timer);
	engine_check_grace(engine);
	if (is_drained(engine))
		return true;
	engine->grace_timer.fire = end_grace;
	if (abort_ns != DGR_FOREVER && load(&engine->stop, relaxed) != STOP_ABORT)
		io_add_timer(io, &engine->grace_timer, abort_ns);
	return false;
}

int engine_shut_down(struct engine *engine, uint64_t grace_ns)
{
	uint64_t abort_ns = clock_after(grace_ns);

	stop_all(engine, 0);
	for (uint64_t seen_ns = load(&engine->abort_ns, relaxed);
	     abort_ns < seen_ns &&
	     !compare_exchange(&engine->abort_ns, &seen_ns, abort_ns, relaxed, relaxed);)
		;
	if (engine->sched.embedded)
		sched_work_until(&engine->sched, is_drained_or_set_timer, engine);
	await_drained(engine);
	return load(&engine->stop, relaxed) == STOP_ABORT ? -ETIMEDOUT : 0;
}

bool engine_close(struct engine *engine, void (*end_io)(struct engine *engine))
{
	struct sched *sched = &engine->sched;

	stop_all(engine, STOP_CANCEL);
	if (sched->embedded) {
		if (!sched_take_over(sched))
			return false;
		sched_work_until(sched, is_drained, engine);
		end_io(engine);
		while (sched_step(sched, 0) > 0 || io_is_busy(&sched->workers[0]->io))
			;
		return true;
	}
	await_drained(engine);
	end_io(engine);
	sched_stop(sched);
	return true;
}

void engine_unref(struct engine *engine)
{
	/* Acquire and release: the last to let go frees it after all that the others did. */
	if (fetch(sub, &engine->refs, 1, acq_rel) > 1)
		return;
	pools_fini(&engine->pools);
	if (engine->alive)
		munmap(engine->alive, 1);
	free(engine);
}
