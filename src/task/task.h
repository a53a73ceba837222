/*
 * A task: an action from when it is admitted until it ends, over all its attempts and waits. Or a
 * subtask, which has one attempt, and shares the run and the action of its parent.
 *
 * One worker at a time works on it, and that may be another after each wait. An action that never
 * waits only borrows its worker's first free record.
 */
#ifndef TASK_TASK_H
#define TASK_TASK_H

#include "run/run.h"
#include <dagring/task.h>

/* A task's state: see wait.c. */
#define PARKED 1U
#define WOKEN 2U
#define NOTIFIED 4U

/* What a task does when it is next resumed. */
enum stage {
	STAGE_CONTINUE, /* pass the completion on, within an attempt */
	STAGE_CLAIM,	/* take its pools */
	STAGE_RECORD,	/* tell the journal that an attempt begins */
	STAGE_CALL,	/* begin the attempt */
	STAGE_SETTLE,	/* end, or back off for another attempt */
};

/* Zeroed, this is an attempt that has done nothing yet. */
struct attempt {
	const struct wait_ops *wait;
	dgr_then_fn *then;
	uint64_t deadline_ns; /* 0 if there is none, or until task_deadline() has worked it out */
	uint64_t wait_deadline_ns; /* of the next or the present wait alone, or 0 */
	struct group *group;	   /* its subtasks, or NULL */
	_Atomic int interrupt;	   /* 0, -ECANCELED or -ETIMEDOUT */
	int fault;		   /* the attempt fails with this, whatever its callback returns */
	bool touched;		   /* the callback did more than return a result */
	bool until_shutdown;	   /* a shutdown ends the next or the present wait */
	bool cut_off; /* the interrupt is only task_wait_cutoff(), and ends with the wait */
	bool unchanged, no_retry, has_delay;
	uint8_t joins; /* that have ended, up to MOST_NESTED_JOINS */
};

/*
 * A free record is that of a first attempt, as the fast branch needs it. It has a run only while it
 * is borrowed, which is how the list of tasks finds a callback on that branch.
 */
struct dgr_task {
	struct dgr_run *run;
	uint32_t action;
	uint32_t attempts; /* a journal may add those of earlier runs */
	/* When the attempt began, if its graph has timeouts; once listed, when it first waited. */
	uint64_t coarse_ns;
	struct attempt attempt;
	struct subtask *subtask; /* NULL for an action */

	struct runner *runner; /* the worker that has it, or on which its wait began */
	uint8_t stage;
	uint8_t pools_held; /* POOL_SLOTS and POOL_PERMITS */
	bool started;	    /* an attempt has begun, in this run */
	bool retried;	    /* one has failed, and its error is in the action's result slot */
	bool changed;	    /* one changed something, or may have */
	bool listed;	    /* it has waited, so an inspector shows it from its list */
	bool waiting;	    /* a wait has been started, and its completion not yet taken */
	bool watched;	    /* the stopwatch runs */

	_Atomic uint8_t state; /* see wait.c */
	bool is_due;	 /* its wait is over, and it is on its way to a ready queue or in one */
	bool is_linked;	 /* the record is among task_siblings(): see task_free() */
	uint32_t serial; /* of a listed task: tells it from the next one that has this record */
	int64_t completion;
	struct job job;

	union {
		void *then_arg;
		int64_t verdict; /* of a callback that could not drop what it had started */
	};
	uint64_t delay_ns; /* before the next attempt; DGR_FOREVER if there is to be none */
	struct task_memory *memory;
	struct stopwatch *stopwatch;
	struct list link;
	struct timer timeout;
	struct timers *timers; /* those that the timeout is in, or NULL */

	/* The wait's own. One that submits an entry keeps that first, where a tracer expects it. */
	union {
		struct io_op op;
		unsigned char wait_state[sizeof(struct io_op) + 48];
	};
};

#define task_state(task, type)                                                                     \
	({                                                                                         \
		_Static_assert(sizeof(type) <= sizeof((task)->wait_state), "too large");           \
		(type *)(void *)(task)->wait_state;                                                \
	})
#define task_of_state(pointer) container_of(pointer, struct dgr_task, wait_state)

static inline struct worker *task_worker(const struct dgr_task *task)
{
	return &task->runner->worker;
}

static inline const struct traits *task_traits(const struct dgr_task *task)
{
	return graph_traits(task->run->graph, task->action);
}

/* The error with which the attempt has been interrupted, or 0. Relaxed: it carries no data. */
static inline int task_interrupt(const struct dgr_task *task)
{
	return load(&task->attempt.interrupt, relaxed);
}

#endif
