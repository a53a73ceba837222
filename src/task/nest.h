/* Calling subtasks, and keeping those that join with their worker: see nest.c. */
#ifndef TASK_NEST_H
#define TASK_NEST_H

#include "task/wait.h"

/* The job of a subtask that has yet to be called. */
job_fn subtask_run;

/* A task in a nest has no timer, and no stopwatch. */
static inline bool may_nest(const struct dgr_task *task)
{
	const struct attempt *attempt = &task->attempt;

	return attempt->wait->nests && task->runner->tasks.nest.is_open && attempt->group &&
	       !(attempt->deadline_ns | attempt->wait_deadline_ns) && !attempt->until_shutdown &&
	       !task_interrupt(task) && !task->watched;
}

/* An attempt's callback has left it with a wait. As after task_wait(), the task may be gone. */
ALWAYS_INLINE void task_nest_or_wait(struct dgr_task *task)
{
	struct nest *nest = &task->runner->tasks.nest;

	if (!may_nest(task)) {
		task_wait_in_attempt(task);
		return;
	}
	if (unlikely(!nest->innermost))
		nest->outermost = task;
	nest->innermost = task;
}

#endif
