/* Waiting between attempts. */
#ifndef TASK_SLEEP_H
#define TASK_SLEEP_H

#include "task/task.h"

/* Wait for the task's delay_ns, or for any stop. */
void task_back_off(struct dgr_task *task);

#endif
