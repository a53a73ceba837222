/*
 * Bringing a stop to what a run has waiting on each worker.
 *
 * A waiter writes `active` and then reads the stop; a stop is written, and then `active` is read.
 * Both are sequentially consistent, so the waiter sees the stop or its worker is notified.
 */
#include "run/run.h"

static void visit(struct worker *worker, struct job *job, uint32_t arg)
{
	struct lane *lane = container_of(job, struct lane, job);
	struct runner *runner = runner_of(worker);
	struct dgr_run *run = lane->run;

	(void)arg;
	/* Cleared first, so that a later stop sends the job again. */
	store(&lane->notified, false, seq_cst);
	list_for_each(link, &lane->waiters) {
		struct waiter *waiter = container_of(link, struct waiter, link);

		waiter->check(waiter, runner);
	}
	run_unspill(runner, lane);
	if (load(&run->home, relaxed) == runner && run->opts.orphan_timeout_ns)
		run_keep_time(&run->timer);
	run_release(run);
}

void lane_init(struct lane *lane, struct dgr_run *run)
{
	*lane = (struct lane){ .job.run = visit, .run = run };
	list_init(&lane->waiters);
}

void lane_enter(struct runner *runner, struct dgr_run *run, struct waiter *waiter)
{
	struct lane *lane = &run->lanes[runner->worker.index];

	/* It is left set for the rest of the run: a needless visit costs less than this store. */
	if (!load(&lane->active, relaxed))
		store(&lane->active, true, seq_cst);
	list_append(&lane->waiters, &waiter->link);
}

/* The job holds only the run's memory, so a worker that is slow to read it delays nothing else. */
void lane_notify(struct dgr_run *run, uint32_t index)
{
	struct lane *lane = &run->lanes[index];

	if (exchange(&lane->notified, true, seq_cst))
		return;
	run_hold(run);
	worker_post(run->engine->sched.workers[index], &lane->job);
}
