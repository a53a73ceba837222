/*
 * Stopping a run. Any thread sets the bits, which keep new actions from starting at once. A job,
 * the notice, then brings the news to all that waits: tasks, claims and external events.
 */
#include "base/clock.h"
#include "base/thread.h"
#include "run/run.h"

static void start_orphan_clock(struct dgr_run *run)
{
	uint64_t unset = DGR_FOREVER;

	/* Sequentially consistent, so that the home worker and a waiter each see it in time. */
	if (compare_exchange(&run->orphan_deadline_ns, &unset,
			     clock_after(run->opts.orphan_timeout_ns), seq_cst, seq_cst) &&
	    fetch(or, &run->phase, PHASE_STOPPED, seq_cst) & PHASE_HAS_WAITER)
		futex_wake_all(&run->phase);
}

void run_stop(struct dgr_run *run, uint32_t stop, int cause)
{
	int none = 0;

	if ((load(&run->stop, relaxed) & stop) == stop)
		return;
	/* Relaxed: the stop publishes it, to every action that ends because of it. */
	compare_exchange(&run->cause, &none, cause, relaxed, relaxed);
	if (run->opts.orphan_timeout_ns)
		start_orphan_clock(run);
	fetch(or, &run->stop, stop, seq_cst);
	if (!exchange(&run->notice_sent, true, seq_cst))
		run_submit_job(run, &run->notice);
}

void run_notice(struct worker *worker, struct job *job, uint32_t arg)
{
	struct dgr_run *run = container_of(job, struct dgr_run, notice);
	struct batch batch = batch_of(runner_of(worker), run);

	(void)arg;
	/* Cleared first, so that a later stop sends the job again. */
	store(&run->notice_sent, false, seq_cst);

	const struct runner *home = run->opts.orphan_timeout_ns ? load(&run->home, seq_cst) : NULL;

	for (uint32_t i = 0; i < worker->sched->count; i++)
		if (load(&run->lanes[i].active, seq_cst) || (home && home->worker.index == i))
			lane_notify(run, i);
	pools_withdraw(batch.runner, run);
	batch_close_externals(&batch, false);
	batch.holds = 1;
	batch_finish(&batch);
}

/* A recorder writes the count and then reads the stop; freeze() does the reverse. */
bool run_begin_record(struct dgr_run *run)
{
	if (!run->root->opts.orphan_timeout_ns)
		return true;
	fetch(add, &run->root->recorders, 1, seq_cst);
	if (!(load(&run->root->stop, seq_cst) & STOP_FROZEN))
		return true;
	run_end_record(run);
	return false;
}

void run_end_record(struct dgr_run *run)
{
	if (run->root->opts.orphan_timeout_ns)
		fetch(sub, &run->root->recorders, 1, seq_cst);
}

static void take_snapshot(struct dgr_run *run)
{
	bool begun = load(&run->begun, seq_cst);

	/* This also acquires the results of the actions that have ended. */
	for (uint32_t node = 0; node < run->graph->node_count; node++)
		run->snapshot[node] = begun ? load(&run->states[node], seq_cst) : DGR_STATE_WAITING;
	/* Release: pairs with the acquire in run_shown_state(). */
	store(&run->frozen, true, release);
}

/* Depth first, by the parent links, since users choose the depth. */
static void snapshot_tree(struct dgr_run *run)
{
	take_snapshot(run);
	for (uint32_t action = 0; run;) {
		struct dgr_run *child;

		if (action == graph_actions(run->graph)) {
			action = run->parent_action + 1;
			run = run->parent;
		} else if ((child = run_child(run, action++))) {
			take_snapshot(run = child);
			action = 0;
		}
	}
}

static void freeze(struct dgr_run *run)
{
	if (fetch(or, &run->phase, PHASE_ENDING, acq_rel) & PHASE_ENDING)
		return;
	fetch(or, &run->stop, STOP_FROZEN, seq_cst);
	while (load(&run->recorders, seq_cst))
		sched_yield();
	snapshot_tree(run);
	/* The done callback may free the run. */
	run_hold(run);
	run_stop(run, STOP_ABORT, -ECANCELED);
	run_announce(run, DGR_ORPHANED, 0);
	run_release(run);
}

void run_check_timeout(struct dgr_run *run, uint64_t now_ns)
{
	if (now_ns >= run->deadline_ns)
		run_stop(run, STOP_CANCEL, -ETIMEDOUT);
}

uint64_t run_expire(struct dgr_run *run, uint64_t now_ns)
{
	run_check_timeout(run, now_ns);

	uint64_t orphan_ns = load(&run->orphan_deadline_ns, seq_cst);

	if (now_ns < orphan_ns)
		return now_ns < run->deadline_ns ? MIN(run->deadline_ns, orphan_ns) : orphan_ns;
	freeze(run);
	return DGR_FOREVER;
}

void run_keep_time(struct timer *timer)
{
	struct dgr_run *run = container_of(timer, struct dgr_run, timer);
	struct worker *home = &load(&run->home, relaxed)->worker;
	uint64_t next_ns = run_expire(run, clock_now());

	if (next_ns != DGR_FOREVER)
		ring_arm(&home->ring, timer, next_ns);
	else if (load(&run->frozen, relaxed))
		worker_reach(home, run);
}

static void stop_from_outside(struct dgr_run *run, uint32_t stop)
{
	if (run && !engine_is_forked(run->engine))
		run_stop(run, stop, -ECANCELED);
}

void dgr_run_cancel(struct dgr_run *run)
{
	stop_from_outside(run, STOP_CANCEL);
}

void dgr_run_abort(struct dgr_run *run)
{
	stop_from_outside(run, STOP_ABORT);
}
