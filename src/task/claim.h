/* A task's pools. */
#ifndef TASK_CLAIM_H
#define TASK_CLAIM_H

#include "task/task.h"

/* For a wait whose state begins with a claim. */
#define LABEL_OF_CLAIM                                                                             \
	{                                                                                          \
		"pool", .object = { STEP_TO(struct claim, pool), STEP_START }, .form = WAIT_POOL   \
	}

/* Whether waiting for one of them could deadlock. */
bool task_claim_is_unsafe(const struct dgr_task *task);
/* Take them, if @rivals more would fit as well. */
bool task_try_claim(struct dgr_task *task, uint32_t rivals);
/*
 * The same, but if it returns false the task waits in line, until it has them or its run stops, or
 * gets -EAGAIN; and grant_claims() must follow.
 */
bool task_claim(struct dgr_task *task, uint32_t rivals);
/* The start of a wait for those that the task lacks. It uses the wait's first bytes as a claim. */
void task_start_claim(struct dgr_task *task);
/* Wake the tasks whose claims now fit. @here is as for task_wake(). */
void grant_claims_of(struct engine *engine, struct worker *here);

static inline void grant_claims(struct runner *runner)
{
	grant_claims_of(runner->engine, &runner->worker);
}

/* Give back those of @kinds. If true is returned, grant_claims() must follow. */
static inline bool task_release_pools(struct dgr_task *task, unsigned int kinds)
{
	return task->pools_held &&
	       pools_release(&task->run->engine->pools, run_pools_of(task->run, task->action),
			     &task->pools_held, kinds);
}

#endif
