/* Whether and when to try again. */
#ifndef TASK_RETRY_H
#define TASK_RETRY_H

#include "task/task.h"

bool retry_is_left(const struct dgr_task *task);
/* The wait after the present attempt, of a task that has a retry left. */
uint64_t retry_delay(const struct dgr_task *task);

#endif
