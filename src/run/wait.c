/* How the caller learns that a run has ended: by polling, or by waiting. */
#include "base/clock.h"
#include "run/descriptor.h"
#include "run/freeze.h"
#include "run/memory.h"
#include "sched/embedded.h"
#include "sched/wake.h"

static bool has_ended(const struct dgr_run *run)
{
	/* Acquire: pairs with the release in add_phase(). */
	return load(&run->top.phase, acquire) & PHASE_ENDED;
}

int dgr_run_poll(const struct dgr_run *run)
{
	int err = run_check_handle(run);

	if (err)
		return err;
	/* Relaxed: a thread only ever looks for itself there. */
	if (has_ended(run) || load(&run->top.announcer, relaxed) == pthread_self())
		return run->status;
	return -EINPROGRESS;
}

/* Not only PHASE_ENDED: if another thread freezes the run, nothing wakes the embedded worker. */
static bool is_ending(void *arg)
{
	const struct dgr_run *run = arg;

	return load(&run->top.phase, relaxed) & (PHASE_ENDING | PHASE_ENDED);
}

/* Do not keep a worker off this CPU. Checking that takes time, so a very short run is spared it. */
static bool may_spin(const struct sched *sched, uint64_t spun_ns)
{
	return spun_ns < sched->spin_ns && (spun_ns < SAMPLE_NS || !sched_wants_this_cpu(sched));
}

/* A waiter keeps the run's deadlines too, since every worker may be stuck in a callback. */
static int sleep_until_ended(struct dgr_run *run)
{
	bool spinning = true;

	for (uint64_t start_ns = clock_now(), now_ns = start_ns; !has_ended(run);
	     now_ns = clock_now()) {
		spinning = spinning && may_spin(&run->engine->sched, now_ns - start_ns);

		uint32_t phase =
			spinning ? 0 : fetch(or, &run->top.phase, PHASE_HAS_WAITER, seq_cst);
		uint64_t deadline_ns = run_expire(run, now_ns);

		if (spinning)
			cpu_relax();
		else if (!(phase & PHASE_ENDED) &&
			 blocking_wait(&run->engine->blocking, &run->top.phase,
				       phase | PHASE_HAS_WAITER, deadline_ns))
			return -EDEADLK;
	}
	return run->status;
}

int dgr_run_wait(struct dgr_run *run)
{
	int status = dgr_run_poll(run);

	if (status != -EINPROGRESS)
		return status;

	struct engine *engine = run->engine;
	struct sched *sched = &engine->sched;

	if (sched_current(sched))
		return -EDEADLK;

	/* The done callback may free the run, on this very thread. */
	bool keeps = run->top.done;

	if (keeps) {
		run_ref(run);
		engine_ref(engine);
	}
	if (sched->embedded)
		sched_work_until(sched, is_ending, run);
	status = has_ended(run) ? run->status : sleep_until_ended(run);
	if (keeps) {
		run_unref(run);
		engine_unref(engine);
	}
	return status;
}
