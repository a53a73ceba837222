/* Freezing: a snapshot of the states of a run and all its children, taken while nobody records. */
#include "run/freeze.h"
#include "run/descriptor.h"
#include "run/life.h"
#include "run/memory.h"
#include "run/stop.h"

static void notify(struct timer *timer, struct io *io)
{
	run_notify(container_of(timer, struct run_detail, orphan_timer)->run, worker_of(io));
}

void run_arm_orphan_timer(struct runner *runner, struct dgr_run *run)
{
	struct run_detail *detail = run->detail;
	struct io *io = &runner->worker.io;

	detail->orphan_timer.fire = notify;
	detail->orphan_timers = &io->timers;
	io_add_timer(io, &detail->orphan_timer, load(&detail->orphan_deadline_ns, seq_cst));
}

static void take_snapshot(struct dgr_run *run)
{
	bool begun = load(&run->begun, seq_cst);

	/* This also acquires the results of the actions that have ended. */
	for (uint32_t node = 0; node < run->graph->node_count; node++)
		run_snapshot(run)[node] =
			begun ? load(&run_states(run)[node], seq_cst) : DGR_STATE_WAITING;
	/* Release: pairs with the acquire in record.c. */
	store(&run->frozen, true, release);
}

/* Depth first, by the parent links, since users choose the depth. */
static void snapshot_tree(struct dgr_run *run)
{
	take_snapshot(run);
	for (uint32_t action = 0; run;) {
		struct dgr_run *child;

		if (action == graph_actions(run->graph)) {
			action = run->parent ? run->child.action + 1 : 0;
			run = run->parent;
		} else if ((child = run_child(run, action++))) {
			take_snapshot(run = child);
			action = 0;
		}
	}
}

static void freeze(struct dgr_run *run)
{
	if (fetch(or, &run->top.phase, PHASE_ENDING, acq_rel) & PHASE_ENDING)
		return;
	fetch(or, &run->stop, STOP_FROZEN, seq_cst);
	while (load(&run->detail->recorders, seq_cst))
		sched_yield();
	snapshot_tree(run);
	/* The done callback may free the run. */
	run_ref(run);
	run_stop(run, STOP_ABORT, -ECANCELED, NULL);
	run_announce(run, DGR_ORPHANED, 0);
	run_unref(run);
}

uint64_t run_expire(struct dgr_run *run, uint64_t now_ns)
{
	run_check_timeout(run, now_ns, NULL);

	uint64_t orphan_ns =
		run->detail ? load(&run->detail->orphan_deadline_ns, seq_cst) : DGR_FOREVER;

	if (now_ns < orphan_ns)
		return now_ns < run->top.deadline_ns ? MIN(run->top.deadline_ns, orphan_ns)
						     : orphan_ns;
	freeze(run);
	return DGR_FOREVER;
}
