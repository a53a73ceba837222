/* Waiting for pools. */
#include "task/claim.h"
#include "task/wait.h"

static struct pools *pools_of(const struct dgr_task *task)
{
	return &task->run->engine->pools;
}

bool task_claim_is_unsafe(const struct dgr_task *task)
{
	struct pool_set set = run_pools_of(task->run, task->action);

	for (uint32_t i = 0; i < set.count; i++)
		if (!pool_at(set, i))
			return true;
	return false;
}

static struct claim *name_pools(struct dgr_task *task)
{
	struct claim *claim = task_state(task, struct claim);

	claim->set = run_pools_of(task->run, task->action);
	claim->held = &task->pools_held;
	return claim;
}

void task_start_claim(struct dgr_task *task)
{
	struct claim *claim = name_pools(task);
	struct dgr_run *run = task->run;
	uint64_t own_ns = add_saturating(graph_cost(run->graph, task->action),
					 run->graph->tails[task->action]);

	claim->seniority = run_seniority(run);
	claim->path_ns = add_saturating(run->parent ? run->child.tail_ns : 0, own_ns);
	claim->urgent = run_is_urgent(run);
	claim->always_waits = run->shielded || action_is_cleanup(run, task->action);
	if (!pools_claim(pools_of(task), claim))
		task_wake(task, -EAGAIN, task_worker(task));
}

static void withdraw_if_stopped(struct dgr_task *task)
{
	if (task_stop(task) && pools_withdraw(pools_of(task), task_state(task, struct claim)))
		task_wake(task, -ECANCELED, task_worker(task));
}

bool task_try_claim(struct dgr_task *task, uint32_t rivals)
{
	struct claim *claim = name_pools(task);

	return !claim->set.count || pools_try(pools_of(task), claim, rivals);
}

bool task_claim(struct dgr_task *task, uint32_t rivals)
{
	static const struct wait_ops ops = { task_start_claim, .notice = withdraw_if_stopped,
					     .label = LABEL_OF_CLAIM };

	if (task_try_claim(task, rivals))
		return true;
	task_enter_phase(task, PROBE_POOL);
	task->attempt.wait = &ops;
	task_wait(task);
	return false;
}

void grant_claims_of(struct engine *engine, struct worker *here)
{
	for (struct claim *claim = pools_grant(&engine->pools), *next; claim; claim = next) {
		next = claim->next_granted;
		task_wake(task_of_state(claim), 0, here);
	}
}
