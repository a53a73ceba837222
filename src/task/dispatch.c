/*
 * The loop that runs ready actions. Every job of a run or a task ends in it.
 *
 * After an action it goes on with the first that this released, and then with the run's others in
 * the worker's queue, for as long as nothing else wants the worker. All else that is released is
 * queued, and so can be stolen, before the next callback.
 */
#include "task/dispatch.h"
#include "base/probe.h"
#include "sched/wake.h"
#include "sched/worker.h"
#include "task/attempt.h"
#include "task/claim.h"
#include "task/memory.h"
#include "task/steps.h"
#include "task/wait.h"

/* What a run asks of each action, beyond calling it. A batch works this out once. */
enum {
	NEEDS_SLOW_PATH = 1 << 0,
	NEEDS_CLOCK = 1 << 1, /* for a timeout, or for a deadline whose timer is another worker's */
	NEEDS_TIMES = 1 << 2,
	NEEDS_POOLS = 1 << 3,
};

/* Unless @has_begun, another worker may be setting the home of the run at this moment. */
static unsigned int needs_of(const struct batch *batch, bool has_begun)
{
	const struct dgr_run *run = batch->run;
	const struct run_top *top = &run->root->top;
	bool has_pools = names_count(&run->graph->pools);
	bool foreign_timer =
		top->deadline_ns != DGR_FOREVER && (!has_begun || top->home != batch->runner);

	/* A child's pools may be inherited permits, or unsafe to wait for. */
	return (run->slow || (has_pools && run->parent) ? NEEDS_SLOW_PATH : 0) |
	       (run->graph->has_timeouts || foreign_timer ? NEEDS_CLOCK : 0) |
	       (run_is_timed(run) ? NEEDS_TIMES : 0) | (has_pools ? NEEDS_POOLS : 0);
}

/* Returns false if the action must take the slow path after all. */
ALWAYS_INLINE bool prepare(struct dgr_task *task, struct dgr_run *run, uint32_t action,
			   unsigned int needs)
{
	task->run = run;
	task->action = action;
	if (likely(!needs))
		return true;
	if (needs & NEEDS_SLOW_PATH)
		return false;
	if (needs & NEEDS_CLOCK &&
	    unlikely((task->coarse_ns = clock_coarse()) >= run->root->top.deadline_ns))
		return false;
	return !(needs & NEEDS_POOLS) || task_try_claim(task, 0);
}

ALWAYS_INLINE void run_action(struct batch *batch, uint32_t action, unsigned int needs)
{
	struct dgr_run *run = batch->run;
	struct runner *runner = batch->runner;
	struct dgr_task *task = task_first_free(runner);

	/* Relaxed: only a freeze must be seen at once, and a run that can freeze is `slow`. */
	if (unlikely((load(&batch->pending[action], relaxed) & PENDING_SPECIAL) |
		     load(&run->stop, relaxed) | load(&run->root->stop, relaxed) |
		     probe_attached()) ||
	    unlikely(!task) || !prepare(task, run, action, needs)) {
		action_start(batch, action);
		return;
	}

	/* The fast branch. */
	const struct node *node = &batch->nodes[action];

	store(&batch->states[action], DGR_STATE_RUNNING, relaxed);
	worker_before_task_call(&runner->worker, node->fn);
	if (unlikely(needs & NEEDS_TIMES))
		action_note_start(batch, action);

	int64_t result = node->fn(task, node->arg);

	if (unlikely(result < 0 || task->attempt.touched)) {
		task_returned(batch, task_new(runner, run, action), (uintptr_t)node->fn, result);
	} else if (unlikely(needs & (NEEDS_TIMES | NEEDS_POOLS))) {
		action_end(batch, action, PLAIN_SUCCESS, result, false);
		batch->must_grant |= task_release_pools(task, POOL_SLOTS);
	} else {
		action_end(batch, action, PLAIN_SUCCESS, result, true);
	}
}

static void share(struct batch *batch)
{
	struct worker *worker = &batch->runner->worker;

	batch->pushed = false;
	if (!queue_is_empty(batch->queue))
		worker_mark_ready(worker, batch->queue_index);
	worker_share(worker);
}

/* Queue what has been released and not run, and take what has ended off the run's count. */
static void leave(struct batch *batch)
{
	while (batch->next != NO_NODE) {
		batch_push(batch, batch->next);
		batch->next = NO_NODE;
		if (unlikely(batch->listed))
			batch_start_listed(batch);
	}
	task_leave_run(batch->runner, batch->run);
	/* The worker's own loop shares it. An empty queue that stayed marked would compete for a
	 * turn, and timing turns takes the clock. */
	if (queue_is_empty(batch->queue))
		worker_mark_if_empty(&batch->runner->worker, batch->queue_index);
	else if (batch->pushed)
		worker_mark_ready(&batch->runner->worker, batch->queue_index);

	uint32_t count = batch->ended + batch->steps;

	if (!count)
		return;
	count_up(&batch->runner->actions, batch->ended);
	/* Acquire and release: whoever finishes the run sees all that its actions did. */
	if (fetch(sub, &batch->run->remaining, count, acq_rel) != count)
		return;
	/* Other runs' tasks may have been granted pools, and a done callback may be slow. */
	if (batch->pushed && worker_ready(&batch->runner->worker))
		worker_share(&batch->runner->worker);
	run_finish(batch->runner, batch->run);
}

/* Run @action, unless that is NO_NODE, and what follows. With @drains, that includes the queue. */
static void run_batch(struct batch *batch, uint32_t action, bool drains, unsigned int needs)
{
	struct worker *worker = &batch->runner->worker;
	uint64_t rivals = rivals_of(batch->queue_index);
	/* A chain needs nothing from the queue, and so could keep another run there waiting. */
	uint32_t most =
		queue_has_other(batch->queue, &batch->run->dispatch) ? MOST_PER_TURN : UINT32_MAX;
	struct work work;

	for (;;) {
		if (likely(action != NO_NODE))
			run_action(batch, action, needs);
		if (unlikely(batch->listed | batch->must_grant))
			batch_start_listed(batch);
		action = batch->next;
		/* A batch that has counted nothing does not keep its run, which may be gone. */
		if (action == NO_NODE &&
		    (!drains || !(batch->ended | batch->steps) || queue_is_empty(batch->queue)))
			break;
		if (unlikely(batch->ended >= most) ||
		    !worker_may_go_on(worker, batch->queue_index, rivals))
			break;
		if (action == NO_NODE) {
			if (!queue_pop(batch->queue, &batch->run->dispatch, &work))
				break;
			action = work.arg;
		}
		batch->next = NO_NODE;
		if (batch->pushed)
			share(batch);
		worker_count_item(worker);
	}
	leave(batch);
}

/* A backlog in the batch's queue waits for that queue's turn. */
static bool may_drain(const struct batch *batch)
{
	return batch->runner->worker.current == batch->queue_index || queue_is_empty(batch->queue);
}

static void dispatch(struct worker *worker, struct job *job, uint32_t arg)
{
	struct dgr_run *run = container_of(job, struct dgr_run, dispatch);

	if (arg == JOB_MAIL) {
		run_queue(run, worker, job, STEP_BEGIN);
		return;
	}
	if (arg == STEP_CONCLUDE) {
		run_detach_journal(runner_of(worker), run);
		return;
	}

	struct batch batch = batch_of(runner_of(worker), run);
	bool drains = may_drain(&batch);

	if (arg == STEP_BEGIN)
		batch_begin(&batch);
	else if (arg == STEP_NOTICE)
		batch_notice(&batch);
	run_batch(&batch, arg < STEP_CONCLUDE ? arg : NO_NODE, drains,
		  needs_of(&batch, arg != STEP_NOTICE));
}

static void notice(struct worker *worker, struct job *job, uint32_t arg)
{
	struct dgr_run *run = container_of(job, struct dgr_run, notice);

	(void)arg;
	run_spread_stop(runner_of(worker), run);
	run_queue_step(worker, run, STEP_NOTICE);
}

static void resume(struct worker *worker, struct job *job, uint32_t arg)
{
	struct dgr_task *task = container_of(job, struct dgr_task, job);

	task->runner = runner_of(worker);
	if (arg == JOB_MAIL) {
		task_queue_or_park(task);
		return;
	}

	int64_t result = task_end_wait(task);

	if (result == DGR_PENDING)
		return;

	struct batch batch = batch_of(task->runner, task->run);
	bool drains = may_drain(&batch);
	unsigned int needs = needs_of(&batch, true);

	task_resume(&batch, task, result);
	run_batch(&batch, NO_NODE, drains, needs);
}

const struct engine_jobs dispatch_jobs = { dispatch, notice, resume };
