/* The slow path: all that may happen to an action besides a callback that simply succeeds. */
#ifndef TASK_ATTEMPT_H
#define TASK_ATTEMPT_H

#include "run/edges.h"
#include "task/task.h"

/* Take a ready action as far as it can go now. */
void action_start(struct batch *batch, uint32_t action);
/* Admit the batch's listed actions, and queue them or put them in line for their pools. */
void batch_start_listed(struct batch *batch);
/* The callback or continuation at address @fn has returned @result. */
void task_returned(struct batch *batch, struct dgr_task *task, uintptr_t fn, int64_t result);
/* Go on with a task whose wait has given @result. */
void task_resume(struct batch *batch, struct dgr_task *task, int64_t result);

#endif
