/*
 * A tracer keeps a trail of what the kernel did with a task, under the address that is the
 * user_data of the task's ring entries. During a callback that address is in the worker's
 * `calling`, and the worker probe tells the tracer where that is.
 */
#include "task/probe.h"
#include "base/probe.h"
#include "run/probe.h"
#include "task/group.h"
#include <sys/sdt.h>

/* The process cannot tell one tracer from the next, so a worker introduces itself this often. */
#define INTRODUCTION_NS (100 * DGR_MS)

void stopwatch_start(struct dgr_task *task, uint64_t ready_ns)
{
	if (!task->stopwatch && !(task->stopwatch = malloc(sizeof(*task->stopwatch))))
		return;
	zero_bytes(task->stopwatch, sizeof(*task->stopwatch));
	task->stopwatch->record.ready_ns = task->stopwatch->record.end_ns = ready_ns;
	task->watched = true;
}

void stopwatch_enter(struct stopwatch *stopwatch, enum probe_phase phase, uint64_t at_ns)
{
	struct probe_record *record = &stopwatch->record;

	at_ns = MAX(at_ns, record->end_ns);
	record->spent_ns[stopwatch->phase] += at_ns - record->end_ns;
	record->end_ns = at_ns;
	stopwatch->phase = phase;
}

void stopwatch_enter_callback(struct dgr_task *task)
{
	struct runner *runner = task->runner;
	uint64_t now_ns = clock_now();

	stopwatch_enter(task->stopwatch, PROBE_CALLBACK, now_ns);
	runner->calling = (uintptr_t)&task->op;
	if (probe_enabled(worker) && now_ns >= runner->introduced_ns + INTRODUCTION_NS) {
		runner->introduced_ns = now_ns;
		STAP_PROBE1(dagring, worker, &runner->calling);
	}
}

void stopwatch_enter_ring(struct stopwatch *stopwatch)
{
	/* A wait that has just begun has read the clock already. */
	stopwatch_enter(stopwatch, PROBE_RING, stopwatch->phase == PROBE_WAIT ? 0 : clock_now());
	stopwatch->record.ring_entries++;
	stopwatch->record.ring_began_ns += stopwatch->record.end_ns;
}

void stopwatch_resume(struct stopwatch *stopwatch)
{
	enum probe_phase phase = stopwatch->phase;

	/* The tracer itself sees when an entry completed. */
	if (stopwatch->woken_ns && phase != PROBE_RING)
		stopwatch_enter(stopwatch,
				phase == PROBE_WAIT || phase == PROBE_BACKOFF ? PROBE_LATE
									      : PROBE_QUEUE,
				stopwatch->woken_ns);
	stopwatch->woken_ns = 0;
}

void stopwatch_stop(struct dgr_task *task, uint8_t state, int64_t result)
{
	struct probe_record *record = &task->stopwatch->record;

	if (!probe_attached())
		return;
	stopwatch_enter(task->stopwatch, PROBE_QUEUE, clock_now());
	record->trail = (uintptr_t)&task->op;
	record->calling = (uintptr_t)&task->runner->calling;
	record->backend = PROBE_BACKEND_MARK + task_worker(task)->io.choice;
	record->result = result;
	record->attempts = task->attempts;
	record->outcome = (state & STATE_MASK) == DGR_STATE_FAILED ? PROBE_FAILED
			  : task->started			   ? PROBE_SUCCEEDED
								   : PROBE_NOT_RUN;
	probe_action_ended(task->run, task->action,
			   task->subtask ? subtask_name(task->subtask) : NULL, record);
}
