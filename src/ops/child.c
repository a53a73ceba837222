/* Waiting for a child graph. Its run is kept by the parent's run, or by a subtask that ran it. */
#include "run/memory.h"
#include "sched/wake.h"
#include "task/claim.h"
#include "task/group.h"
#include "task/retry.h"
#include "task/wait.h"

struct child {
	struct claim claim;
	struct dgr_run *run; /* NULL if it could not be started */
	int64_t status;	     /* the run's, while the task claims its permits again */
	bool lent_permits;   /* the task gave up its pool permits, for the child's actions to use */
};

static struct child *child_of(struct dgr_task *task)
{
	return task_state(task, struct child);
}

/* Store @run where dgr_task_child_run() finds it, in place of any earlier one. */
static int adopt(struct dgr_task *task, struct dgr_run *run)
{
	if (task->subtask) {
		run_unref(task->subtask->child);
		task->subtask->child = run;
		return 0;
	}
	if (!run_begin_record(run->parent))
		return -ECANCELED;

	int err = run_adopt(run);

	run_end_record(run->parent);
	return err;
}

static bool drop(struct dgr_task *task)
{
	run_unref(child_of(task)->run);
	child_of(task)->run = NULL;
	return true;
}

static void start(struct dgr_task *task)
{
	struct child *child = child_of(task);
	struct dgr_run *run = child->run;
	int err = adopt(task, run);

	if (err) {
		drop(task);
		task_wake(task, err, task_worker(task));
		return;
	}
	run->child.task = task;
	run->child.dooms_parent = !task->attempt.then && !task->subtask && !retry_is_left(task) &&
				  !action_may_fail(task->run, task->action) &&
				  run->graph->goal == NO_NODE;
	child->lent_permits = task->pools_held & POOL_PERMITS;
	if (task_release_pools(task, POOL_PERMITS))
		grant_claims(task->runner);
	run_queue(run, task_worker(task), &run->dispatch, STEP_BEGIN);
}

static void pass_stop_on(struct dgr_task *task)
{
	uint32_t stop = (task_stop(task) & STOP_ABORT) | (task_interrupt(task) ? STOP_CANCEL : 0);

	if (!child_of(task)->run)
		return;
	run_stop(child_of(task)->run, stop, -ECANCELED, task_worker(task));
	if (engine_is_closing(task->run->engine))
		run_notify(child_of(task)->run, task_worker(task));
}

/* Relaxed: the run has finished, and its wake of the task published the states. */
static bool changed_anything(const struct dgr_run *run)
{
	for (uint32_t action = 0; action < graph_actions(run->graph); action++)
		if (load(&run_states(run)[action], relaxed) & STATE_CHANGED)
			return true;
	return false;
}

static void claim_permits(struct dgr_task *task)
{
	task_start_claim(task);
	grant_claims(task->runner);
}

static int64_t give_status(struct dgr_task *task, int64_t result)
{
	(void)result;
	return child_of(task)->status;
}

static int64_t finish(struct dgr_task *task, int64_t status)
{
	static const struct wait_ops regain = { claim_permits, .finish = give_status,
						.label = LABEL_OF_CLAIM };
	struct child *child = child_of(task);

	/* Whether the action changed anything is decided by the child, not by this attempt. */
	task->changed |= status < 0 || changed_anything(child->run);
	task->attempt.unchanged = true;
	if (!child->lent_permits || !task->attempt.then)
		return status;
	/* The continuation runs under the action's permits, so claim them again. */
	child->status = status;
	task->attempt.wait = &regain;
	return DGR_PENDING;
}

int64_t dgr_task_child(struct dgr_task *task, const struct dgr_graph *graph, void *data)
{
	static const struct wait_ops ops = {
		start, .notice = pass_stop_on, .drop = drop, .finish = finish,
		.label = { "child graph", .object = { STEP_TO(struct child, run), STEP_START },
			   .form = WAIT_RUN }
	};
	struct dgr_run *run;

	if (!graph || !graph->sealed)
		return -EINVAL;
	if (task->run->parent && task->run->child.depth >= DGR_MAX_DEPTH)
		return -E2BIG;
	if (task->subtask && task_traits(task)->pool_count)
		return -EDEADLK;

	int err = run_new_child(task->run, task->action, task->subtask, graph, data, &run);

	if (err)
		return err;
	if (!task_begin_wait(task, &ops)) {
		run_unref(run);
		return -EINVAL;
	}
	child_of(task)->run = run;
	child_of(task)->lent_permits = false;
	return DGR_PENDING;
}

const struct dgr_run *dgr_task_child_run(const struct dgr_task *task)
{
	return task->subtask ? task->subtask->child : run_child(task->run, task->action);
}
