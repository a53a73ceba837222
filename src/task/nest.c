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

static void call_slowly(struct batch *batch, struct subtask *subtask, dgr_action_fn *fn)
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

static void call(struct batch *batch, struct subtask *subtask)
{
	struct runner *runner = batch->runner;
	struct dgr_task *task = task_first_free(runner);
	dgr_action_fn *fn = subtask->fn;

	subtask->child = NULL; /* this overwrites subtask->fn */
	worker_before_task_call(&runner->worker, fn);
	if (unlikely(!task || probe_attached() ||
		     (subtask->detail && subtask->detail->timeout_ns))) {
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

	nest->innermost = task == nest->outermost ? NULL : task->subtask->group->parent;
	return task;
}

/* Only the outermost has a parent that can be canceling it. */
static bool has_news(const struct dgr_run *run, const struct dgr_task *outermost)
{
	return run_is_stopping(run) || engine_is_closing(run->engine) ||
	       unlikely(subtask_is_canceled(outermost->subtask));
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

void subtask_run(struct worker *worker, struct job *job, uint32_t arg)
{
	struct subtask *subtask = container_of(job, struct subtask, job);
	struct runner *runner = runner_of(worker);
	struct nest *nest = &runner->tasks.nest;
	struct batch batch = { .runner = runner, .run = subtask->group->run };
	struct queue *queue = &worker->queues[worker->current];
	uint64_t rivals = rivals_of(worker->current);

	if (arg == JOB_MAIL) {
		run_queue(batch.run, worker, job, 0);
		return;
	}
	for (nest->is_open = true;;) {
		if (subtask) {
			call(&batch, subtask);
		} else {
			struct dgr_task *task = take_innermost(nest);
			const struct wait_ops *join = task->attempt.wait;

			task->attempt.wait = NULL;
			task_resume(&batch, task, join->finish(task, 0));
		}
		if (!nest->innermost || !nest->is_open || has_news(batch.run, nest->outermost) ||
		    !worker_may_go_on(worker, worker->current, rivals))
			break;

		const struct group *group = nest->innermost->attempt.group;

		subtask = NULL;
		if (!group_has_ended(group) && !(subtask = take_back(worker, queue, group)))
			break;
		worker_count_item(worker);
		count_up(&worker->nested, 1);
	}
	for (nest->is_open = false; nest->innermost;)
		task_wait(take_innermost(nest));
}
