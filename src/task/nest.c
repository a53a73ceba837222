/*
 * Calling subtasks. Like an action, one that never waits or spawns only borrows its worker's first
 * free task.
 *
 * A subtask that joins is not parked at once. Its worker keeps it, takes its subtasks back from the
 * queue one by one, and goes on with it when they have ended. Those that are kept form a chain of
 * parents, the nest. News does not reach them, so their waits are started as soon as there is any,
 * or one of the subtasks waits or has been stolen, or something else wants the worker.
 */
#include "task/nest.h"
#include "base/probe.h"
#include "sched/wake.h"
#include "sched/worker.h"
#include "task/attempt.h"
#include "task/memory.h"
#include "task/wait.h"

COLD static void call_slowly(struct batch *batch, struct subtask *subtask, dgr_action_fn *fn)
{
	struct dgr_task *task = task_new(batch->runner, batch->run, subtask->group->action);
	const struct subtask_detail *detail = subtask->detail;

	if (!task) {
		group_leave(batch->runner, subtask, -ENOMEM);
		return;
	}
	task->subtask = subtask;
	if (detail && detail->timeout_ns)
		task->attempt.deadline_ns = clock_after(detail->timeout_ns);
	if (probe_attached())
		stopwatch_start(task, detail && detail->ready_ns ? detail->ready_ns : clock_now());
	if (task->watched)
		stopwatch_enter_callback(task);
	batch->runner->called = task;
	task_returned(batch, task, (uintptr_t)fn, fn(task, subtask->arg));
}

static void call(struct runner *runner, struct batch *batch, struct subtask *subtask)
{
	struct dgr_task *task = task_first_free(runner);
	dgr_action_fn *fn = subtask->fn;

	subtask->child = NULL; /* this overwrites subtask->fn */
	worker_before_task_call(&runner->worker, fn);
	if (unlikely(!task || probe_attached() ||
		     (unlikely(subtask->detail) && subtask->detail->timeout_ns))) {
		call_slowly(batch, subtask, fn);
		return;
	}
	task->run = batch->run;
	task->action = subtask->group->action;
	task->subtask = subtask;

	int64_t result = fn(task, subtask->arg);

	if (result >= 0 && !task->attempt.touched) {
		task->run = NULL;
		task->subtask = NULL;
		group_leave(runner, subtask, result);
	} else {
		task_returned(batch, task_new(runner, task->run, task->action), (uintptr_t)fn,
			      result);
	}
}

static struct dgr_task *take_innermost(struct nest *nest)
{
	struct dgr_task *task = nest->innermost;

	nest->innermost = unlikely(task == nest->outermost) ? NULL : task->subtask->group->parent;
	return task;
}

/* Only the outermost has a parent that can be canceling it. */
static bool has_news(const struct dgr_run *run, const struct subtask *outermost)
{
	return run_is_stopping(run) || engine_is_closing(run->engine) ||
	       unlikely(subtask_is_canceled(outermost));
}

/* The newest item of @queue, whose turn it is, if that is in @group; or else NULL. */
static struct subtask *take_back(struct worker *worker, struct queue *queue,
				 const struct group *group)
{
	struct work work;

	if (!queue_pop_nested(queue, &work))
		return NULL;

	struct subtask *subtask = container_of(work.job, struct subtask, job);

	if (likely(work.job->run == subtask_run && subtask->group == group))
		return subtask;
	worker_queue(worker, worker->current, work.job, work.arg);
	return NULL;
}

/* Call @first, and then go on with whatever that leaves in the nest, for as long as is allowed. */
NEVER_INLINE void run_nest(struct runner *runner, struct queue *queue, struct subtask *first)
{
	struct worker *worker = &runner->worker;
	struct nest *nest = &runner->tasks.nest;
	struct batch batch = { .runner = runner, .run = first->group->run };
	uint64_t rivals = rivals_of(worker->current);

	for (struct subtask *subtask = first;;) {
		if (subtask) {
			call(runner, &batch, subtask);
		} else {
			struct dgr_task *task = take_innermost(nest);
			const struct wait_ops *join = task->attempt.wait;

			task->attempt.wait = NULL;
			task_resume(&batch, task, join->finish(task, 0));
		}
		if (unlikely(!nest->innermost || !nest->is_open || has_news(batch.run, first) ||
			     !worker_may_go_on(worker, worker->current, rivals)))
			return;

		const struct group *group = nest->innermost->attempt.group;

		subtask = NULL;
		if (!group_has_ended(group) &&
		    unlikely(!(subtask = take_back(worker, queue, group))))
			return;
		worker_count_item(worker);
		count_up(&worker->nested, 1);
	}
}

void subtask_run(struct worker *worker, struct job *job, uint32_t arg)
{
	struct subtask *subtask = container_of(job, struct subtask, job);
	struct nest *nest = &runner_of(worker)->tasks.nest;

	if (arg == JOB_MAIL) {
		run_queue(subtask->group->run, worker, job, 0);
		return;
	}
	nest->is_open = true;
	run_nest(runner_of(worker), &worker->queues[worker->current], subtask);
	for (nest->is_open = false; nest->innermost;)
		task_wait(take_innermost(nest));
}
