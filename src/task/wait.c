/*
 * Starting, interrupting and ending a wait.
 *
 * A task is held, by a worker or by its job in a queue or a mailbox, unless it is PARKED. Whoever
 * takes that flag away holds it next. News leaves a flag, as does a completion that finds it held,
 * and the holder parks it only by a swap that finds none. All changes of the state acquire and
 * release, so each holder sees what the last one did, and what came with each flag.
 */
#include "task/wait.h"
#include "sched/wake.h"
#include "task/group.h"

uint64_t task_deadline(struct dgr_task *task)
{
	struct attempt *attempt = &task->attempt;
	uint64_t timeout_ns;

	if (attempt->deadline_ns)
		return attempt->deadline_ns;
	if (!task->run->graph->has_timeouts || task->stage != STAGE_CONTINUE || task->subtask ||
	    !(timeout_ns = task_traits(task)->timeout_ns))
		return DGR_FOREVER;
	/* The attempt began on the fast branch, which reads only the coarse clock. */
	attempt->touched = true;
	return attempt->deadline_ns =
		       add_saturating(clock_now() - clock_least_since(task->coarse_ns), timeout_ns);
}

int task_wait_cutoff(const struct dgr_task *task)
{
	const struct attempt *attempt = &task->attempt;

	if (attempt->until_shutdown && engine_is_closing(task->run->engine))
		return -ESHUTDOWN;
	return attempt->wait_deadline_ns && clock_now() >= attempt->wait_deadline_ns ? -ETIMEDOUT
										     : 0;
}

bool task_is_overdue(struct dgr_task *task)
{
	uint64_t deadline_ns = task_deadline(task);

	return deadline_ns != DGR_FOREVER && clock_now() >= deadline_ns;
}

int task_check_interrupt(struct dgr_task *task)
{
	int error = task_interrupt(task);

	if ((error && !task->attempt.cut_off) || task->stage != STAGE_CONTINUE)
		return error;
	if (task_stop(task) & STOP_INTERRUPTS ||
	    (task->subtask && subtask_is_canceled(task->subtask)))
		error = -ECANCELED;
	else if (task_is_overdue(task))
		error = -ETIMEDOUT;
	else
		return error;
	task->attempt.cut_off = false;
	store(&task->attempt.interrupt, error, relaxed);
	return error;
}

void task_notify_subtasks(struct dgr_task *task, bool cancels, struct worker *here)
{
	struct group *group = task->attempt.group;

	/* A subtask joins the list and then reads this, so the lock orders the two. */
	lock_acquire(&group->tasks.lock);
	if (cancels)
		store(&group->canceled_below, group->spawned, release);
	list_for_each(link, &group->tasks.members)
		task_notify(container_of(link, struct dgr_task, link), here);
	lock_release(&group->tasks.lock);
}

/* News goes down one level at a time, by mail, so nothing recurses. */
static void pass_news_on(struct dgr_task *task)
{
	struct group *group = task->attempt.group;

	if (!group)
		return;

	uint8_t news = run_news(task->run, task_stop(task));
	bool cancels = task_interrupt(task) && !task->attempt.cut_off &&
		       load(&group->canceled_below, relaxed) != group->spawned;

	if (cancels || news != group->news_noticed)
		task_notify_subtasks(task, cancels, task_worker(task));
	group->news_noticed = news;
}

static void heed_news(struct dgr_task *task)
{
	const struct wait_ops *wait = task->attempt.wait;
	int cutoff = task_check_interrupt(task) ? 0 : task_wait_cutoff(task);

	if (cutoff) {
		task->attempt.cut_off = true;
		store(&task->attempt.interrupt, cutoff, relaxed);
	}
	pass_news_on(task);
	if (task_interrupt(task) && wait->interrupt)
		wait->interrupt(task);
	if (wait->notice)
		wait->notice(task);
}

static void park(struct dgr_task *task)
{
	for (uint8_t state = 0; !compare_exchange(&task->state, &state, PARKED, acq_rel, acquire);
	     state = 0) {
		invariant(!(state & PARKED));
		if (state & WOKEN) {
			task->is_due = true;
			run_queue(task->run, task_worker(task), &task->job, 0);
			return;
		}
		fetch(and, &task->state, (uint8_t)~NOTIFIED, acq_rel);
		heed_news(task);
	}
}

/*
 * Returns whether the caller now holds the task. A completion that unparks it leaves no WOKEN,
 * which would take another atomic operation to clear. Its new holder sets is_due instead.
 */
static bool raise_flag(struct dgr_task *task, uint8_t flag)
{
	uint8_t state = load(&task->state, relaxed);

	while (!compare_exchange(&task->state, &state,
				 state == PARKED ? flag & NOTIFIED : state | flag, acq_rel,
				 relaxed))
		;
	invariant(!(state & flag & WOKEN));
	return state == PARKED;
}

/* Returns whether the caller now holds the task. */
static bool complete(struct dgr_task *task, int64_t result)
{
	task->completion = result;
	if (unlikely(task->watched) && !task->stopwatch->woken_ns)
		task->stopwatch->woken_ns = clock_now();
	if (!raise_flag(task, WOKEN))
		return false;
	task->is_due = true;
	return true;
}

void task_return_to(struct dgr_task *task, struct worker *here)
{
	if (!worker_runs_released(here))
		task_wake(task, 0, here);
	else if (complete(task, 0))
		worker_queue(here, released_queue(run_class(task->run)), &task->job, JOB_NESTED);
}

void task_wake(struct dgr_task *task, int64_t result, struct worker *here)
{
	if (complete(task, result))
		run_queue(task->run, here, &task->job, 0);
}

void task_notify(struct dgr_task *task, struct worker *here)
{
	if (raise_flag(task, NOTIFIED))
		worker_post(here && !task->attempt.wait->uses_io ? here : task_worker(task),
			    &task->job);
}

void task_op_done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	(void)flags;
	task_wake(task_of_state(op), result, worker_of(io));
}

void task_cancel_op(struct dgr_task *task)
{
	/* Relaxed: the operation completes on this very worker. */
	if (!(load(&task->state, relaxed) & WOKEN))
		io_cancel(task_io(task), &task->op);
}

void task_queue_or_park(struct dgr_task *task)
{
	if (task->is_due)
		run_queue(task->run, task_worker(task), &task->job, 0);
	else
		park(task);
}

void task_queue(struct dgr_task *task, uint32_t queue)
{
	task->is_due = true;
	worker_queue(task_worker(task), queue, &task->job, 0);
}

static void time_out(struct timer *timer, struct io *io)
{
	task_notify(container_of(timer, struct dgr_task, timeout), worker_of(io));
}

static void start(struct dgr_task *task)
{
	uint64_t deadline_ns = task_interrupt(task) ? DGR_FOREVER : task_deadline(task);

	if (task->attempt.wait_deadline_ns && !task->attempt.cut_off)
		deadline_ns = MIN(deadline_ns, task->attempt.wait_deadline_ns);
	task->waiting = true;
	task->runner->tasks.nest.is_open = false;
	if (!task->listed) {
		task->listed = true;
		/* Relaxed: only this worker writes it. */
		task->serial = (uint32_t)load(&task_worker(task)->progress, relaxed);
		task->coarse_ns = task_worker(task)->stamps.tick_ns;
	}
	/* Whoever stops the run then reads this list, so join it before reading the stop below. */
	if (!task->is_linked) {
		task->is_linked = true;
		wait_list_add(task_siblings(task), &task->link);
	}
	if (task->attempt.wait->start)
		task->attempt.wait->start(task);
	/* Relaxed: a completion that this misses only costs the timer. */
	if (deadline_ns != DGR_FOREVER && !task->is_due && !(load(&task->state, relaxed) & WOKEN)) {
		task->timeout.fire = time_out;
		task->timers = &task_io(task)->timers;
		io_add_timer(task_io(task), &task->timeout, deadline_ns);
	}
	if (unlikely(run_news(task->run, task_stop(task)) || task_interrupt(task) ||
		     (task->subtask && subtask_is_canceled(task->subtask))))
		heed_news(task);
	task_queue_or_park(task);
}

void task_wait(struct dgr_task *task)
{
	const struct wait_ops *wait = task->attempt.wait;

	if (unlikely(task_may_be_interrupted(task)) && task_check_interrupt(task) &&
	    !(wait->persists && wait->persists(task)) && task_drop_wait(task)) {
		pass_news_on(task);
		task->attempt.wait = NULL;
		task->completion = task_interrupt(task);
		task_queue(task, woken_queue(run_class(task->run)));
	} else {
		start(task);
	}
}

void task_wait_in_attempt(struct dgr_task *task)
{
	task_enter_phase(task, PROBE_WAIT);
	task_wait(task);
}

static void clear_cutoff(struct attempt *attempt)
{
	if (attempt->cut_off)
		store(&attempt->interrupt, 0, relaxed);
	attempt->cut_off = attempt->until_shutdown = false;
	attempt->wait_deadline_ns = 0;
}

int64_t task_end_wait(struct dgr_task *task)
{
	const struct wait_ops *wait = task->attempt.wait;
	int64_t result = task->completion;

	if (task->timers) {
		timers_cancel(task->timers, &task->timeout);
		task->timers = NULL;
	}
	task->is_due = false;
	/* News that this wipes out is seen again when the next wait starts. Relaxed: the only flag
	 * that this can miss is NOTIFIED, which the next wait then heeds. */
	if (load(&task->state, relaxed))
		exchange(&task->state, 0, acq_rel);
	if (unlikely(task->watched))
		stopwatch_resume(task->stopwatch);
	if (wait && wait->finish && (result = wait->finish(task, result)) == DGR_PENDING) {
		task_enter_phase(task, PROBE_WAIT);
		start(task);
		return DGR_PENDING;
	}
	task->attempt.wait = NULL;
	task->waiting = false;
	/* What was waited for may have seen the deadline before the timer has fired. */
	if (unlikely(result == -ECANCELED) && !task_interrupt(task)) {
		if (task_is_overdue(task))
			store(&task->attempt.interrupt, -ETIMEDOUT, relaxed);
		else
			result = task_wait_cutoff(task) ?: result;
	}
	/* A kernel thread that is canceled in a blocking call reports -EINTR. */
	if (unlikely(result == -ECANCELED || result == -EINTR) && task_interrupt(task))
		result = task_interrupt(task);
	if (task->attempt.wait_deadline_ns || task->attempt.until_shutdown)
		clear_cutoff(&task->attempt);
	return result;
}
