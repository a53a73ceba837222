/* An action's stages from ready to ended: admit, claim, record, call, settle. A retry loops. */
#include "task/attempt.h"
#include "base/probe.h"
#include "run/memory.h"
#include "run/record.h"
#include "sched/worker.h"
#include "task/claim.h"
#include "task/journal_hooks.h"
#include "task/memory.h"
#include "task/nest.h"
#include "task/retry.h"
#include "task/sleep.h"

static int64_t *result_slot(const struct dgr_task *task)
{
	return &task->run->results[task->action];
}

/* The grant comes after the successors have claimed, so that they compete for the slots. */
static void release_pools(struct batch *batch, struct dgr_task *task)
{
	batch->must_grant |= task_release_pools(task, POOL_SLOTS | POOL_PERMITS);
}

static void end(struct batch *batch, struct dgr_task *task, uint8_t state)
{
	uint32_t action = task->action;
	int64_t result = *result_slot(task);

	/* Relaxed: the state publishes it. */
	store(&run_attempts(task->run)[action], task->attempts, relaxed);
	if (unlikely(task->watched))
		stopwatch_stop(task, state, result);
	action_end(batch, action, state | STATE_COUNTED, result, false);
	release_pools(batch, task);
	task_free(task);
}

static uint8_t state_by_result(const struct dgr_task *task)
{
	if (*result_slot(task) < 0)
		return DGR_STATE_FAILED;
	return DGR_STATE_SUCCEEDED | (task->changed ? STATE_CHANGED : 0);
}

static bool end_if_stopped(struct batch *batch, struct dgr_task *task)
{
	if (likely(!task_stop(task)))
		return false;
	end(batch, task, task->started ? DGR_STATE_FAILED : DGR_STATE_CANCELED);
	return true;
}

/* The run's timer may be on a worker, even this one, that has been kept in a callback. */
static void check_run_timeout(const struct batch *batch)
{
	struct dgr_run *root = batch->run->root;

	if (root->top.deadline_ns != DGR_FOREVER)
		run_check_timeout(root, clock_coarse(), NULL);
}

static void forget_emitted(const struct dgr_run *run, uint32_t action)
{
	if (run->graph->has_optional_events)
		for_each_edge(edge, run->graph, action)
			run_emitted(run)[edge - run->graph->edges] = false;
}

/* The state of an action that is not going to run, or else DGR_STATE_WAITING. */
static uint8_t state_by_clauses(const struct batch *batch, uint32_t action)
{
	const struct dgr_run *run = batch->run;
	uint32_t pending = load(&batch->pending[action], relaxed);

	if (pending & PENDING_BLOCKED)
		return DGR_STATE_BLOCKED;
	if (pending & (PENDING_SKIPPED | PENDING_NO_CHANGE | PENDING_NO_FAILURE) ||
	    (graph_traits(run->graph, action)->resume_only && !(run->flags & DGR_RUN_RESUME)))
		return DGR_STATE_SKIPPED;
	return pending & PENDING_CANCELED || action_stop(run, action) ? DGR_STATE_CANCELED
								      : DGR_STATE_WAITING;
}

/* For a tracer that came after the action was ready, its time begins now. */
static uint64_t ready_time(const struct batch *batch, uint32_t action)
{
	if (run_is_timed(batch->run))
		return batch->run->detail->times[action].ready_ns;
	if (load(&batch->states[action], relaxed) & STATE_STAMPED)
		return (uint64_t)batch->run->results[action];
	return clock_now();
}

/* Returns the action's task, or NULL if it has ended without running. */
static struct dgr_task *admit(struct batch *batch, uint32_t action)
{
	struct dgr_run *run = batch->run;
	struct dgr_task *task = task_new(batch->runner, run, action);

	check_run_timeout(batch);
	forget_emitted(run, action);

	uint8_t state = state_by_clauses(batch, action);

	if (unlikely(!task)) {
		action_end(batch, action, state ?: DGR_STATE_FAILED, -ENOMEM, false);
		return NULL;
	}
	if (unlikely(probe_attached()))
		stopwatch_start(task, ready_time(batch, action));
	*result_slot(task) = -ENODATA;
	task->stage = STAGE_CLAIM;
	task->attempts = 0;
	task->started = false;
	if (!state && run_journal(run) && run_journal(run)->admit(task)) {
		state = state_by_result(task) | STATE_RESUMED;
	} else if (!state && run->parent && task_claim_is_unsafe(task)) {
		*result_slot(task) = -EDEADLK;
		state = DGR_STATE_FAILED;
	}
	if (!state)
		return task;
	end(batch, task, state);
	return NULL;
}

/* Returns false if the task waits. */
static bool claim(struct batch *batch, struct dgr_task *task)
{
	task->stage = STAGE_RECORD;
	if (task_claim(task, batch->listed))
		return true;
	batch->must_grant = true;
	return false;
}

static void settle(struct batch *batch, struct dgr_task *task)
{
	if (task->delay_ns == DGR_FOREVER || task_stop(task)) {
		end(batch, task, state_by_result(task));
		return;
	}
	run_observe(task_worker(task), task->run, task->action, DGR_MOMENT_RETRYING);
	release_pools(batch, task);
	task->retried = true;
	task->stage = STAGE_CLAIM;
	task_back_off(task);
}

static int64_t explain_cancel(struct dgr_task *task)
{
	struct dgr_run *run = task->run;

	/* A child can see its parent's interrupt before the notice that passes it on. */
	if (run->parent && dgr_task_canceled(run->child.task))
		run_stop(run, STOP_CANCEL, -ECANCELED, NULL);
	/* Being stopped is no news beside an earlier attempt's own error. */
	if (task_stop(task))
		return task->retried ? *result_slot(task) : -ECANCELED;
	return task_is_overdue(task) ? -ETIMEDOUT : -ECANCELED;
}

static void end_subtask(struct dgr_task *task, int64_t result)
{
	struct runner *runner = task->runner;
	struct subtask *subtask = task->subtask;

	if (unlikely(result == -ECANCELED) && task_check_interrupt(task))
		result = task_interrupt(task);
	if (unlikely(task->watched))
		stopwatch_stop(task, result < 0 ? DGR_STATE_FAILED : DGR_STATE_SUCCEEDED, result);
	if (unlikely(subtask->child))
		run_unref(subtask->child);
	task_free(task);
	group_leave(runner, subtask, result);
}

static void end_action_attempt(struct batch *batch, struct dgr_task *task, int64_t result)
{
	struct dgr_run *run = task->run;
	const struct attempt *attempt = &task->attempt;

	task->changed |= result < 0 || !attempt->unchanged;
	*result_slot(task) = result = result == -ECANCELED ? explain_cancel(task) : result;
	if (result >= 0 || attempt->no_retry || !retry_is_left(task))
		task->delay_ns = DGR_FOREVER;
	else if (!attempt->has_delay)
		task->delay_ns = retry_delay(task);
	task_clear_attempt(task);
	task->stage = STAGE_SETTLE;
	check_run_timeout(batch);
	if (run_is_timed(run))
		run->detail->times[task->action].end_ns = batch->now_ns = clock_now();
	if (run_journal(run)) {
		/* Stop now, or other actions would start while the journal is written. */
		if (result < 0 && task->delay_ns == DGR_FOREVER)
			run_stop_on_error(run, task->action, NULL);
		release_pools(batch, task);
		task_enter_phase(task, PROBE_JOURNAL);
		if (!run_journal(run)->end(task))
			return;
	}
	settle(batch, task);
}

static void end_attempt(struct batch *batch, struct dgr_task *task, int64_t result)
{
	if (unlikely(task->attempt.group) && (result = group_close(task, result)) == DGR_PENDING)
		return;
	if (task->subtask)
		end_subtask(task, result);
	else
		end_action_attempt(batch, task, result);
}

static int64_t return_verdict(struct dgr_task *task, int64_t result, void *arg)
{
	(void)result;
	(void)arg;
	return task->verdict;
}

ALWAYS_INLINE void begin_wait(struct dgr_task *task, uintptr_t fn)
{
	task_worker(task)->last_waiter = fn;
	task_nest_or_wait(task);
}

/* The callback has misused its task, or has failed with a wait begun. */
COLD static void fail_call(struct batch *batch, struct dgr_task *task, uintptr_t fn, int64_t result)
{
	struct attempt *attempt = &task->attempt;

	/* A success must not drop a wait. It may be a DGR_PENDING that an int has narrowed to 0. */
	if (attempt->fault || result >= 0 || result == DGR_PENDING)
		result = attempt->fault ?: -EINVAL;
	if (!attempt->wait || task_drop_wait(task)) {
		end_attempt(batch, task, result);
		return;
	}
	task->verdict = result;
	attempt->then = return_verdict;
	begin_wait(task, fn);
}

void task_returned(struct batch *batch, struct dgr_task *task, uintptr_t fn, int64_t result)
{
	const struct attempt *attempt = &task->attempt;

	task->runner->calling = 0;
	task->runner->called = NULL;
	batch->now_ns = 0;
	if (likely(!attempt->fault) && attempt->wait && likely(result == DGR_PENDING))
		begin_wait(task, fn);
	else if (likely(!attempt->fault && !attempt->wait && result != DGR_PENDING))
		end_attempt(batch, task, result);
	else
		fail_call(batch, task, fn, result);
}

static void before_call(struct dgr_task *task, uintptr_t fn)
{
	worker_before_task_call(task_worker(task), fn);
	task->runner->called = task;
	if (unlikely(task->watched))
		stopwatch_enter_callback(task);
}

static int64_t assume_success(struct dgr_task *task, void *arg)
{
	(void)task;
	(void)arg;
	return 0;
}

/* Returns false if the action has ended instead. */
static bool mark_running(struct batch *batch, struct dgr_task *task)
{
	struct dgr_run *run = task->run;
	_Atomic uint32_t *attempts = &run_attempts(run)[task->action];
	_Atomic uint8_t *state = &batch->states[task->action];

	store(attempts, task->attempts, relaxed);
	/* Sequentially consistent: either a freeze sees this, or we see the freeze. */
	if (run_may_freeze(run))
		store(state, DGR_STATE_RUNNING | STATE_COUNTED, seq_cst);
	else
		store(state, DGR_STATE_RUNNING | STATE_COUNTED, release);
	if (end_if_stopped(batch, task))
		return false;
	if (run_is_timed(run) && !task->started)
		action_note_start(batch, task->action);
	task->started = true;
	store(attempts, ++task->attempts, relaxed);
	return true;
}

static void call(struct batch *batch, struct dgr_task *task)
{
	struct dgr_run *run = task->run;
	const struct traits *traits = task_traits(task);
	const struct node *node = &batch->nodes[task->action];
	dgr_action_fn *fn = run->flags & DGR_RUN_DRY ? traits->preview ?: assume_success : node->fn;

	if (!mark_running(batch, task))
		return;
	if (task->retried)
		forget_emitted(run, task->action);
	run_observe(task_worker(task), run, task->action, DGR_MOMENT_STARTED);
	task->stage = STAGE_CONTINUE;
	before_call(task, (uintptr_t)fn);
	if (traits->timeout_ns)
		task->attempt.deadline_ns = clock_after(traits->timeout_ns);
	task_returned(batch, task, (uintptr_t)fn, fn(task, node->arg));
}

static void advance(struct batch *batch, struct dgr_task *task)
{
	struct journal_hooks *journal = run_journal(task->run);

	if (task->stage == STAGE_CLAIM && (end_if_stopped(batch, task) || !claim(batch, task)))
		return;
	if (task->stage == STAGE_RECORD && journal) {
		if (end_if_stopped(batch, task))
			return;
		task->stage = STAGE_CALL;
		batch->now_ns = 0;
		task_enter_phase(task, PROBE_JOURNAL);
		if (!journal->begin(task))
			return;
	}
	call(batch, task);
}

void action_start(struct batch *batch, uint32_t action)
{
	struct dgr_task *task = admit(batch, action);

	if (task)
		advance(batch, task);
}

/*
 * Whether @action may queue like any other, and claim its pools when its turn comes. If they have
 * room for all that is ready here, the order of the claims does not matter.
 */
static bool may_claim_later(struct batch *batch, uint32_t action)
{
	struct pool_set set = run_pools_of(batch->run, action);
	uint64_t rivals = batch->listed + queue_size(batch->queue) + (batch->next != NO_NODE);

	for (uint32_t i = 0; i < set.count; i++)
		if (!pool_at(set, i) || pool_room(pool_at(set, i)) <= (int64_t)rivals)
			return false;
	/* A tracer would miss its time in the queue. */
	return !probe_attached() && queue_make_room(batch->queue, 1);
}

void batch_start_listed(struct batch *batch)
{
	while (batch->listed) {
		uint32_t action = batch->first_listed;

		batch->first_listed = (uint32_t)batch->run->results[action];
		batch->listed--;
		if (may_claim_later(batch, action)) {
			batch_ready(batch, action);
			continue;
		}

		struct dgr_task *task = admit(batch, action);

		/* As if it had been granted its pools: it must not hold them through a backlog. */
		if (task && claim(batch, task))
			task_queue(task, woken_queue(run_class(batch->run)));
		batch->pushed = true;
	}
	if (batch->must_grant)
		grant_claims(batch->runner);
	batch->pushed |= batch->must_grant;
	batch->must_grant = false;
}

/* The wait was not an attempt's own. */
static void resume_stage(struct batch *batch, struct dgr_task *task, int64_t result)
{
	if (task->stage == STAGE_SETTLE) {
		settle(batch, task);
	} else if (task->stage == STAGE_RECORD && unlikely(result == -EAGAIN)) {
		*result_slot(task) = result;
		end(batch, task, DGR_STATE_FAILED);
	} else {
		check_run_timeout(batch);
		advance(batch, task);
	}
}

void task_resume(struct batch *batch, struct dgr_task *task, int64_t result)
{
	dgr_then_fn *then = task->attempt.then;

	if (unlikely(task->stage != STAGE_CONTINUE)) {
		resume_stage(batch, task, result);
	} else if (then) {
		task->attempt.then = NULL;
		before_call(task, (uintptr_t)then);
		task_returned(batch, task, (uintptr_t)then, then(task, result, task->then_arg));
	} else {
		end_attempt(batch, task, task->attempt.fault ?: result);
	}
}
