/* Where a task's time goes, for a tracer. None of it is kept unless one is attached. */
#ifndef TASK_PROBE_H
#define TASK_PROBE_H

#include "base/clock.h"
#include "base/probe_record.h"
#include "task/task.h"

struct stopwatch {
	struct probe_record record; /* its end_ns is when the present phase began */
	enum probe_phase phase;
	uint64_t woken_ns; /* when the wait was over, or 0 */
};

/* Start the stopwatch, unless there is no memory for one. */
void stopwatch_start(struct dgr_task *task, uint64_t ready_ns);
void stopwatch_enter(struct stopwatch *stopwatch, enum probe_phase phase, uint64_t at_ns);
void stopwatch_enter_callback(struct dgr_task *task);
void stopwatch_enter_ring(struct stopwatch *stopwatch);
/* A worker has taken up a task whose wait is over. */
void stopwatch_resume(struct stopwatch *stopwatch);
/* The action is ending: fire its probe. */
void stopwatch_stop(struct dgr_task *task, uint8_t state, int64_t result);

static inline void task_enter_phase(struct dgr_task *task, enum probe_phase phase)
{
	if (unlikely(task->watched) && task->stopwatch->phase != phase)
		stopwatch_enter(task->stopwatch, phase, clock_now());
}

#endif
