/*
 * Keeping a run's deadlines while one of its own callbacks holds up the worker with its timer.
 *
 * For the length of such a callback the worker posts the run on a board. The idle worker that keeps
 * watch borrows it from there, for a few instructions, and if a deadline has passed expires it.
 */
#include "run/task.h"

#define BORROWED ((struct dgr_run *)1)

void deputy_post(struct runner *runner, struct dgr_run *root)
{
	/* Release and acquire, throughout: they hand the run between the two workers. */
	store(&runner->board, root, release);
}

void deputy_withdraw(struct runner *runner, struct dgr_run *root)
{
	for (struct dgr_run *seen = root;
	     !compare_exchange(&runner->board, &seen, NULL, acquire, relaxed); seen = root)
		sched_yield();
}

static bool is_overdue(const struct dgr_run *run, uint64_t now_ns)
{
	if (now_ns >= run->deadline_ns && !(load(&run->stop, relaxed) & STOP_INTERRUPTS))
		return true;
	return now_ns >= load(&run->orphan_deadline_ns, relaxed) &&
	       !(load(&run->phase, relaxed) & PHASE_ENDING);
}

void deputy_expire(struct worker *worker, struct job *job, uint32_t arg)
{
	struct runner *runner = runner_of(worker);

	(void)job;
	(void)arg;
	run_expire(runner->overdue, clock_now());
	run_release(runner->overdue);
	runner->overdue = NULL;
}

void deputy_look(struct worker *worker, struct worker *stuck, uint64_t now_ns)
{
	struct runner *runner = runner_of(worker);
	_Atomic(struct dgr_run *) *board = &runner_of(stuck)->board;
	struct dgr_run *run = load(board, relaxed);

	if (!run || run == BORROWED || runner->overdue ||
	    !compare_exchange(board, &run, BORROWED, acquire, relaxed))
		return;
	if (is_overdue(run, now_ns)) {
		run_hold(run);
		runner->overdue = run;
		worker_post(worker, &runner->expire);
	}
	store(board, run, release);
}
