/*
 * The one mechanism by which a task waits for anything: an entry, a timer, a pool, the journal.
 *
 * A callback names what it will wait for with task_begin_wait(). If it then returns DGR_PENDING the
 * wait is started, and must lead to exactly one task_wake() or task_complete_at_start(). That only
 * queues the task, so that any worker may go on with it.
 */
#ifndef TASK_WAIT_H
#define TASK_WAIT_H

#include "base/wait_label.h"
#include "io/times.h"
#include "run/stop.h"
#include "task/group.h"
#include "task/probe.h"

/* Each is optional. They are called on task_worker(), never two at once, and call no callback. */
struct wait_ops {
	void (*start)(struct dgr_task *task);
	/* Try to end the wait early. It may be called again, as when a cancel becomes an abort, and
	 * may race with the completion. */
	void (*interrupt)(struct dgr_task *task);
	/* The same, for all news: any kind of stop, a timeout, a shutdown, or task_notify(). It may
	 * be called for news that was meant for an earlier wait, so it must check for itself. */
	void (*notice)(struct dgr_task *task);
	/* The wait is not going to be started. Return false if it has to be, all the same. */
	bool (*drop)(struct dgr_task *task);
	/* Whether to start it although the task has been interrupted. */
	bool (*persists)(const struct dgr_task *task);
	/* Turn the completion into the task's. Or return DGR_PENDING, to have attempt.wait, which
	 * this may replace, started whatever has happened. */
	int64_t (*finish)(struct dgr_task *task, int64_t result);
	/* It uses the I/O of the worker on which it began, and so gets its news there. */
	bool uses_io;
	/* It is for all of the task's subtasks, and need not be started if they end in a nest. */
	bool nests;
	struct wait_label label;
};

/* Returns false, and dooms the attempt, if the callback has already started something. */
static inline bool task_begin_wait(struct dgr_task *task, const struct wait_ops *wait)
{
	task->attempt.touched = true;
	if (unlikely(task->attempt.wait)) {
		task->attempt.fault = -EINVAL;
		return false;
	}
	task->attempt.wait = wait;
	return true;
}

/*
 * Any thread may call these three. @here is the calling worker, if that will look at its queues
 * before it calls a callback; or else NULL. The task may be gone by the time that they return.
 */
/* Complete the wait, perhaps before it has been started. */
void task_wake(struct dgr_task *task, int64_t result, struct worker *here);
/* The same, by the last of the subtasks that it waits for, as a call returns to its caller. */
void task_return_to(struct dgr_task *task, struct worker *here);
/* Have a waiting task look at its stop and its timeout, and call its wait's hooks. */
void task_notify(struct dgr_task *task, struct worker *here);

/* As task_wake(), for a start hook that has told nobody else of the task. It saves the atomics. */
static inline void task_complete_at_start(struct dgr_task *task, int64_t result)
{
	task->completion = result;
	task->is_due = true;
	if (unlikely(task->watched))
		task->stopwatch->woken_ns = clock_now();
}

/* For whoever has @task: notify its subtasks that wait, having canceled them all if @cancels. */
void task_notify_subtasks(struct dgr_task *task, bool cancels, struct worker *here);

/* The rest is for the worker that has the task. After these four it no longer does. */
/* Start attempt.wait, or complete it at once if the attempt has been interrupted. */
void task_wait(struct dgr_task *task);
/* The same, for a wait that is an attempt's own. */
void task_wait_in_attempt(struct dgr_task *task);
/* Queue a task that waits for nothing. */
void task_queue(struct dgr_task *task, uint32_t queue);
/* For a task whose wait has been started, as when its job comes by mail. */
void task_queue_or_park(struct dgr_task *task);
/* Take the completion of a task from a ready queue. With DGR_PENDING, it waits again. */
int64_t task_end_wait(struct dgr_task *task);

static inline bool task_drop_wait(struct dgr_task *task)
{
	return !task->attempt.wait->drop || task->attempt.wait->drop(task);
}

/* When the attempt times out, or DGR_FOREVER. */
uint64_t task_deadline(struct dgr_task *task);
bool task_is_overdue(struct dgr_task *task);
/* Why the wait alone must end now: -ESHUTDOWN, -ETIMEDOUT, or else 0. */
int task_wait_cutoff(const struct dgr_task *task);
/* Interrupt the attempt if a stop or its timeout calls for that. Returns task_interrupt(). */
int task_check_interrupt(struct dgr_task *task);

/* The earliest of task_deadline(), and those of the tasks that it is a subtask of. */
static inline uint64_t task_inherited_deadline(struct dgr_task *task)
{
	if (!task->subtask)
		return task_deadline(task);
	return MIN(task->attempt.deadline_ns ?: DGR_FOREVER, task->subtask->group->deadline_ns);
}

/* False only if task_check_interrupt() would find nothing. */
static inline bool task_may_be_interrupted(const struct dgr_task *task)
{
	return unlikely(task_interrupt(task)) || unlikely(task->attempt.deadline_ns) ||
	       run_is_stopping(task->run) ||
	       unlikely(task->subtask ? subtask_is_canceled(task->subtask)
				      : task->run->graph->has_timeouts);
}

static inline uint32_t task_stop(const struct dgr_task *task)
{
	return action_stop(task->run, task->action);
}

static inline struct io *task_io(const struct dgr_task *task)
{
	return &task_worker(task)->io;
}

/* The `done` of the task's own operation, for a wait whose completion is that one's result. */
void task_op_done(struct io *io, struct io_op *op, int result, uint32_t flags);
/* The interrupt of a wait that has the task's own operation in flight, unless it has completed. */
void task_cancel_op(struct dgr_task *task);

/* Submit the task's own operation, which a tracer follows through the kernel. */
static inline void task_submit(struct dgr_task *task)
{
	io_submit(task_io(task), &task->op);
	if (unlikely(task->watched)) {
		stopwatch_enter_ring(task->stopwatch);
		io_time(task_io(task), &task->op, &task->stopwatch->record.io);
	}
}

#endif
