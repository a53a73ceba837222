/* Tasks' records, and the memory that an attempt asks for. */
#ifndef TASK_MEMORY_H
#define TASK_MEMORY_H

#include "base/tuning.h"
#include "task/group.h"

/* The record that task_new() would take next, or NULL. */
static inline struct dgr_task *task_first_free(const struct runner *runner)
{
	return runner->tasks.free;
}

static inline void task_unlink(struct dgr_task *task, struct wait_list *list)
{
	if (!task->is_linked)
		return;
	wait_list_remove(list, &task->link);
	task->is_linked = false;
	/* Relaxed: off the list, and with no wait, nobody else can reach it. */
	store(&task->state, 0, relaxed);
}

/* The worker is turning from the actions of @run to other work. */
static inline void task_leave_run(const struct runner *runner, struct dgr_run *run)
{
	struct dgr_task *task = task_first_free(runner);

	if (!task)
		return;
	task->run = NULL;
	task_unlink(task, &run->tasks);
}

static inline void subtask_free(struct runner *runner, struct subtask *subtask)
{
	struct subtask_detail *detail = subtask->detail;

	if (unlikely(detail) && detail->release)
		detail->release(detail->owner, subtask->arg);
	else if (unlikely(detail))
		free(detail);
	spare_put(&runner->tasks.subtasks, subtask, sizeof(*subtask));
}

/* Returns NULL if there is no memory. */
struct dgr_task *task_new(struct runner *runner, struct dgr_run *run, uint32_t action);
/* Forget all that the attempt has said, and free its memory. */
void task_clear_attempt(struct dgr_task *task);
/*
 * The record of an action stays in its run's list of tasks for as long as it is the first free one,
 * which saves the next action of the run from taking that list's lock. So the caller must call
 * task_leave_run() before the run can finish, and before it runs a subtask or another run's action.
 */
void task_free(struct dgr_task *task);
/* The worker has stopped. */
void task_cache_fini(struct task_cache *cache);

#endif
