/* Waiting for time to pass, as a part of some other wait or between attempts. */
#ifndef TASK_SLEEP_H
#define TASK_SLEEP_H

#include "task/task.h"

/* A wait that uses these two hooks begins its state with this, and sets duration_ns. */
struct sleep {
	struct timer timer;
	struct timers *timers;
	uint64_t duration_ns, due_ns;
};

void sleep_start(struct dgr_task *task);
void sleep_interrupt(struct dgr_task *task);

/* Wait for the task's delay_ns, or for any stop. */
void task_back_off(struct dgr_task *task);

#endif
