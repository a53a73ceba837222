/* Setting up what runs share, and winding it down once they have all finished. */
#include "run/engine.h"
#include "base/clock.h"
#include "run/stop.h"
#include "sched/embedded.h"
#include "sched/threads.h"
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
	engine->jobs = jobs;
	pools_init(&engine->pools);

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

	/* Release: pairs with is_drained(). We may just miss the closing, so that looks again. */
	store(&runner->runs_finished, load(&runner->runs_finished, relaxed) + 1, release);
	if (unlikely(load(&engine->closing, relaxed))) {
		fetch(add, &engine->drained, 1, seq_cst);
		futex_wake(&engine->drained, INT_MAX);
	}
}

static bool is_drained(void *arg)
{
	const struct engine *engine = arg;
	uint64_t finished = 0;

	for (uint32_t i = 0; i < engine->sched.count; i++)
		finished += load(&engine_runner(engine, i)->runs_finished, acquire);
	return finished == engine->runs_accepted;
}

/* Only the first call acts: a thread that does not own an embedded engine may have tried before. */
static void cancel_all(struct engine *engine)
{
	uint64_t started = fetch(or, &engine->runs_started, ENGINE_CLOSING, relaxed);

	if (started & ENGINE_CLOSING)
		return;
	engine->runs_accepted = started;
	/* A run that is listed after this has looked at its list sees the flag, and stops itself.
	 */
	store(&engine->closing, true, seq_cst);
	for (uint32_t i = 0; i < engine->sched.count; i++) {
		struct wait_list *runs = &engine_runner(engine, i)->runs;

		lock_acquire(&runs->lock);
		list_for_each(link, &runs->members)
			run_stop(container_of(link, struct dgr_run, top.link), STOP_CANCEL,
				 -ECANCELED, NULL);
		lock_release(&runs->lock);
	}
}

bool engine_close(struct engine *engine)
{
	struct sched *sched = &engine->sched;

	cancel_all(engine);
	if (sched->embedded) {
		if (!sched_take_over(sched))
			return false;
		sched_work_until(sched, is_drained, engine);
		while (sched_step(sched, 0) > 0)
			;
		return true;
	}
	for (uint32_t seen; (seen = load(&engine->drained, seq_cst)), !is_drained(engine);)
		futex_wait(&engine->drained, seen, clock_after(DGR_MS));
	sched_stop(sched);
	return true;
}

void engine_unref(struct engine *engine)
{
	/* Acquire and unref: the last to let go frees it after all that the others did. */
	if (fetch(sub, &engine->refs, 1, acq_rel) > 1)
		return;
	pools_fini(&engine->pools);
	if (engine->alive)
		munmap(engine->alive, 1);
	free(engine);
}
