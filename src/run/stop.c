/* What stops a run, and what its status then is. */
#include "run/stop.h"
#include "base/clock.h"
#include "run/descriptor.h"
#include "sched/wake.h"
#include <limits.h>

#define TROUBLE_FAILED 1U
#define TROUBLE_CANCELED 2U
#define TROUBLE_DECISIVE 4U /* it was the goal or a cleanup action that had the trouble */

void run_notify(struct dgr_run *run, struct worker *here)
{
	/* Pairs with the notice job, which clears this before it looks at the news. */
	if (exchange(&run->notice_sent, true, seq_cst))
		return;
	/* Relaxed: the count only has to be atomic, and the mailbox orders the rest. */
	for (uint32_t remaining = load(&run->remaining, relaxed); remaining;) {
		if (!compare_exchange(&run->remaining, &remaining, remaining + 1, relaxed, relaxed))
			continue;
		run_mail(run, here, &run->notice);
		return;
	}
}

static void start_orphan_clock(struct dgr_run *run)
{
	uint64_t unset = DGR_FOREVER;

	/* Sequentially consistent, so that the notice and a waiter each see it in time. */
	if (compare_exchange(&run->detail->orphan_deadline_ns, &unset,
			     clock_after(run->detail->orphan_timeout_ns), seq_cst, seq_cst) &&
	    fetch(or, &run->top.phase, PHASE_STOPPED, seq_cst) & PHASE_HAS_WAITER)
		futex_wake(&run->top.phase, INT_MAX);
}

void run_stop(struct dgr_run *run, uint32_t stop, int cause, struct worker *here)
{
	int none = 0;

	if ((load(&run->stop, relaxed) & stop) == stop)
		return;
	/* Relaxed: the stop publishes it, to every action that ends because of it. */
	compare_exchange(&run->cause, &none, cause, relaxed, relaxed);
	if (!run->parent && run_may_freeze(run))
		start_orphan_clock(run);
	fetch(or, &run->stop, (uint8_t)stop, seq_cst);
	run_notify(run, here);
}

/* Relaxed: only the action's own task sets the flag, and the count only has to be atomic. */
static bool passes_budget(struct dgr_run *run, uint32_t action)
{
	return !(fetch(or, &run_pending(run)[action], PENDING_CHARGED, relaxed) &
		 PENDING_CHARGED) &&
	       fetch(add, &run->failures, 1, relaxed) >= run->graph->max_failures;
}

static bool stops_on_error(const struct dgr_run *run)
{
	return run && run->flags & DGR_RUN_STOP_ON_ERROR;
}

void run_stop_on_error(struct dgr_run *run, uint32_t action, struct worker *here)
{
	bool stops = action_may_fail(run, action)
			     ? action_has_budget(run, action) && passes_budget(run, action)
			     : stops_on_error(run);

	while (stops && !load(&run->stop, relaxed)) {
		run_stop(run, STOP_STARTS, DGR_FAILED, here);
		run = run->parent && run->child.dooms_parent ? run->parent : NULL;
		stops = stops_on_error(run);
	}
}

void run_judge(struct dgr_run *run, uint32_t action, int state, struct worker *here)
{
	bool goal = action == run->graph->goal;

	if (goal && state != DGR_STATE_CANCELED)
		run_stop(run, STOP_CANCEL, CAUSE_GOAL, here);
	if (state == DGR_STATE_FAILED)
		run_stop_on_error(run, action, here);
	if (state == DGR_STATE_SUCCEEDED || state == DGR_STATE_SKIPPED ||
	    (state == DGR_STATE_FAILED && action_may_fail(run, action)))
		return;

	uint8_t trouble = state == DGR_STATE_CANCELED ? TROUBLE_CANCELED : TROUBLE_FAILED;

	if (goal || action_is_cleanup(run, action))
		trouble |= TROUBLE_DECISIVE;
	/* Relaxed: it is read when the run finishes, which `remaining` orders. */
	if ((load(&run->trouble, relaxed) & trouble) != trouble)
		fetch(or, &run->trouble, trouble, relaxed);
}

/* Relaxed throughout: `remaining` has ordered all that came before. */
int run_status(const struct dgr_run *run)
{
	uint32_t trouble = load(&run->trouble, relaxed);
	int cause = load(&run->cause, relaxed);

	if (cause == CAUSE_GOAL)
		return trouble & TROUBLE_DECISIVE ? DGR_FAILED : 0;
	if (cause)
		return cause;
	if (trouble & TROUBLE_FAILED)
		return DGR_FAILED;
	return trouble ? -ECANCELED : 0;
}

static void stop_from_outside(struct dgr_run *run, uint32_t stop)
{
	if (run && !engine_is_forked(run->engine))
		run_stop(run, stop, -ECANCELED, NULL);
}

void dgr_run_cancel(struct dgr_run *run)
{
	stop_from_outside(run, STOP_CANCEL);
}

void dgr_run_abort(struct dgr_run *run)
{
	stop_from_outside(run, STOP_ABORT);
}
