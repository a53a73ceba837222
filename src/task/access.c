/* What a callback may ask of its attempt, or say about it. */
#include "run/external.h"
#include "task/group.h"
#include "task/wait.h"
#include <dagring/overload.h>

void *dgr_task_data(const struct dgr_task *task)
{
	return task->run->data;
}

int dgr_task_action(const struct dgr_task *task)
{
	return (int)task->action;
}

struct dgr_run *dgr_task_run(const struct dgr_task *task)
{
	return task->run;
}

int64_t dgr_task_result(const struct dgr_task *task, int action)
{
	return dgr_run_result(task->run, action);
}

uint32_t dgr_task_attempt(const struct dgr_task *task)
{
	while (task->subtask)
		task = task->subtask->group->parent;
	return task->attempts;
}

int dgr_task_worker(const struct dgr_task *task)
{
	return task->waiting ? -EINVAL : (int)task_worker(task)->index;
}

/* The tasks above it are running too, so this reads only what their groups say. */
static bool is_canceled_from_above(const struct subtask *subtask)
{
	if (subtask->group->deadline_ns != DGR_FOREVER &&
	    clock_now() >= subtask->group->deadline_ns)
		return true;
	while (subtask && !subtask_is_canceled(subtask))
		subtask = subtask->group->parent->subtask;
	return subtask;
}

/* The caller may be what keeps a worker from its timers and its mail, so this relies on neither. */
bool dgr_task_canceled(const struct dgr_task *task)
{
	struct dgr_run *root = task->run->root;

	if (root->top.deadline_ns != DGR_FOREVER)
		run_check_timeout(root, clock_now(), NULL);
	if (engine_is_closing(root->engine))
		engine_check_grace(root->engine);
	for (;; task = task->run->child.task) {
		/* Only a task that has never waited can have its deadline left to work out. */
		if (task_interrupt(task) || task_stop(task) & STOP_INTERRUPTS ||
		    task_is_overdue((struct dgr_task *)task) ||
		    (task->waiting && task_wait_cutoff(task)) ||
		    (task->subtask && is_canceled_from_above(task->subtask)))
			return true;
		if (!task->run->parent || action_is_cleanup(task->run, task->action))
			return false;
	}
}

uint64_t dgr_task_time_left(const struct dgr_task *task)
{
	uint64_t least_ns = DGR_FOREVER;

	for (;; task = task->run->child.task) {
		uint64_t deadline_ns = task_inherited_deadline((struct dgr_task *)task);

		least_ns = MIN(least_ns, deadline_ns);
		if (task->attempt.wait_deadline_ns)
			least_ns = MIN(least_ns, task->attempt.wait_deadline_ns);
		/* No deadline above a cleanup action interrupts it. */
		if (action_is_cleanup(task->run, task->action))
			break;
		if (!task->run->parent) {
			least_ns = MIN(least_ns, task->run->top.deadline_ns);
			break;
		}
	}
	return least_ns == DGR_FOREVER ? least_ns : subtract_saturating(least_ns, clock_now());
}

void dgr_task_timeout(struct dgr_task *task, uint64_t timeout_ns)
{
	if (task->waiting)
		return;
	task->attempt.touched = true;
	task->attempt.wait_deadline_ns = timeout_ns == DGR_FOREVER ? 0 : clock_after(timeout_ns);
}

void dgr_task_until_shutdown(struct dgr_task *task)
{
	if (!task->waiting)
		task->attempt.touched = task->attempt.until_shutdown = true;
}

bool dgr_task_shutting_down(const struct dgr_task *task)
{
	return engine_is_closing(task->run->engine);
}

void dgr_task_unchanged(struct dgr_task *task)
{
	task->attempt.touched = task->attempt.unchanged = true;
}

void dgr_task_no_retry(struct dgr_task *task)
{
	task->attempt.touched = task->attempt.no_retry = true;
}

void dgr_task_retry_after(struct dgr_task *task, uint64_t delay_ns)
{
	task->attempt.touched = task->attempt.has_delay = true;
	task->delay_ns = MIN(delay_ns, DGR_FOREVER - 1);
}

void dgr_task_then(struct dgr_task *task, dgr_then_fn *fn, void *arg)
{
	task->attempt.touched = true;
	task->attempt.then = fn;
	task->then_arg = arg;
}

int dgr_task_emit(struct dgr_task *task, const char *name)
{
	return run_emit(task->run, task->action, name);
}
