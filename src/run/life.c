/* Starting a top-level run, telling the caller of its end, and the caller's reference to it. */
#include "run/life.h"
#include "base/clock.h"
#include "base/probe.h"
#include "run/descriptor.h"
#include "run/memory.h"
#include "run/probe.h"
#include "run/stop.h"
#include "sched/embedded.h"
#include "sched/wake.h"
#include "sched/worker.h"
#include <limits.h>

int run_launch(struct dgr_run *run, uint64_t timeout_ns, struct dgr_run **out)
{
	struct engine *engine = run->engine;
	struct sched *sched = &engine->sched;
	int64_t age = engine_admit(engine);

	if (unlikely(age < 0))
		return (int)age;
	run->top.age = (uint64_t)age;
	/* A run that waits for an external event has no task by which to tell its age. */
	if (timeout_ns || run->detail || run->graph->externals.count || engine->has_histograms ||
	    probe_attached() || probe_enabled(run))
		run->top.start_ns = clock_now();
	run->top.deadline_ns =
		timeout_ns ? add_saturating(run->top.start_ns, timeout_ns) : DGR_FOREVER;
	if (out) {
		engine_ref(engine);
		atomic_init(&run->refs, 2);
		*out = run;
	} else {
		atomic_init(&run->top.phase, PHASE_FREED);
	}

	struct worker *here = sched->embedded ? sched_owned_worker(sched) : sched_current(sched);

	if (here) {
		run_queue(run, here, &run->dispatch, STEP_BEGIN);
		worker_share(here);
	} else if (run->flags & DGR_RUN_BOUND) {
		run_mail(run, NULL, &run->dispatch);
	} else {
		/* Its first fork would wake a second worker anyway, but one wake-up later. */
		sched_submit_for(sched, &run->dispatch, run->graph->forks ? 2 : 1);
	}
	return 0;
}

static void time_out(struct timer *timer, struct io *io)
{
	run_stop(container_of(timer, struct dgr_run, top.timer), STOP_CANCEL, -ETIMEDOUT,
		 worker_of(io));
}

void run_enlist(struct runner *runner, struct dgr_run *run)
{
	/* That of a bound run is this already, and other threads read it. */
	if (!run->top.home)
		run->top.home = runner;
	wait_list_add(&runner->runs, &run->top.link);
	if (engine_is_closing(run->engine)) {
		/* Relaxed: whoever sets it then takes the list's lock. */
		run_stop(run, load(&run->engine->stop, relaxed), -ECANCELED, &runner->worker);
		run_notify(run, &runner->worker);
	}
	if (run->top.deadline_ns != DGR_FOREVER) {
		run->top.timer.fire = time_out;
		io_add_timer(&runner->worker.io, &run->top.timer, run->top.deadline_ns);
	}
}

/* Whoever adds the last of these three bits releases the caller's data. */
static void add_phase(struct dgr_run *run, uint32_t added)
{
	const uint32_t over = PHASE_ENDED | PHASE_FINISHED | PHASE_FREED;
	/* Release: publishes the run to dgr_run_poll(). Acquire: for the release callback. */
	uint32_t phase = added | fetch(or, &run->top.phase, added, acq_rel);

	if (added & PHASE_ENDED && phase & PHASE_HAS_WAITER)
		futex_wake(&run->top.phase, INT_MAX);
	if (added & PHASE_ENDED && phase & PHASE_HAS_FD)
		run_write_fd(run);
	if ((phase & over) == over && run->top.release)
		run->top.release(run->top.context);
}

void run_announce(struct dgr_run *run, int status, uint32_t phase)
{
	run->status = status;
	if (run->detail)
		run->detail->end_ns = clock_now();
	if (unlikely(probe_enabled(run)) && run->top.start_ns)
		probe_run_ended(run);
	/* Release: publishes those two, to a report made before PHASE_ENDED. */
	store(&run->reportable, true, release);
	if (run->top.done) {
		store(&run->top.announcer, pthread_self(), relaxed);
		run->top.done(run, status, run->top.context);
	}
	add_phase(run, PHASE_ENDED | phase);
}

void run_conclude(struct runner *runner, struct dgr_run *run, int status)
{
	if (run->top.deadline_ns != DGR_FOREVER)
		timers_cancel(&run->top.home->worker.io.timers, &run->top.timer);
	if (run->detail && run->detail->orphan_timers)
		timers_cancel(run->detail->orphan_timers, &run->detail->orphan_timer);
	wait_list_remove(&run->top.home->runs, &run->top.link);

	struct series *series = tally_count(&runner->tally, run->graph, status);

	if (unlikely(run->engine->has_histograms))
		series_add_duration(series, clock_now() - run->top.start_ns);
	store(&runner->runs_ended, load(&runner->runs_ended, relaxed) + 1, release);
	if (run->top.done || run->top.release) {
		runner->announcing = run;
		worker_before_call(&runner->worker, run->top.done);
	}
	/* Only a freeze can contest the ending. */
	if (run_may_freeze(run) && fetch(or, &run->top.phase, PHASE_ENDING, acq_rel) & PHASE_ENDING)
		add_phase(run, PHASE_FINISHED);
	else
		run_announce(run, status, PHASE_FINISHED);
	runner->announcing = NULL;
	worker_reach(&runner->worker, run);
	run_unref(run);
	engine_count_finished(runner);
}

void dgr_run_free(struct dgr_run *run)
{
	/* A run that frees itself is shown to its done callback like any other. */
	if (run_check_handle(run) || load(&run->top.phase, relaxed) & PHASE_FREED)
		return;

	struct engine *engine = run->engine;

	if (!load(&run->reportable, relaxed))
		run_stop(run, STOP_CANCEL, -ECANCELED, NULL);
	run_close_fd(run);
	add_phase(run, PHASE_FREED);
	run_unref(run);
	engine_unref(engine);
}
