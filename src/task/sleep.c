/* Waiting for time to pass: within an attempt, or between two. */
#include "task/sleep.h"
#include "task/wait.h"

static void fire(struct timer *timer, struct io *io)
{
	struct dgr_task *task = task_of_state(timer);

	if (unlikely(task->watched))
		task->stopwatch->woken_ns = task_state(task, struct sleep)->due_ns;
	task_wake(task, 0, worker_of(io));
}

void sleep_start(struct dgr_task *task)
{
	struct sleep *sleep = task_state(task, struct sleep);

	sleep->timer.fire = fire;
	sleep->timers = &task_io(task)->timers;
	sleep->due_ns = clock_after(sleep->duration_ns);
	io_add_timer(task_io(task), &sleep->timer, sleep->due_ns);
}

void sleep_interrupt(struct dgr_task *task)
{
	struct sleep *sleep = task_state(task, struct sleep);

	if (timers_cancel(sleep->timers, &sleep->timer))
		task_wake(task, -ECANCELED, task_worker(task));
}

int64_t dgr_task_sleep(struct dgr_task *task, uint64_t duration_ns)
{
	static const struct wait_ops ops = { .start = sleep_start,
					     .interrupt = sleep_interrupt,
					     .label.kind = "sleep" };

	if (!task_begin_wait(task, &ops))
		return -EINVAL;
	task_state(task, struct sleep)->duration_ns = duration_ns;
	return DGR_PENDING;
}

static void end_if_stopped(struct dgr_task *task)
{
	if (task_stop(task))
		sleep_interrupt(task);
}

void task_back_off(struct dgr_task *task)
{
	static const struct wait_ops ops = { .start = sleep_start,
					     .notice = end_if_stopped,
					     .label.kind = "backoff" };

	task_enter_phase(task, PROBE_BACKOFF);
	task->attempt.wait = &ops;
	task_state(task, struct sleep)->duration_ns = task->delay_ns;
	task_wait(task);
}
