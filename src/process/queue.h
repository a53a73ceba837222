/* The order in which an executor's processes start, and their wait when the host has no room. */
#ifndef PROCESS_QUEUE_H
#define PROCESS_QUEUE_H

#include "io/blocking.h"

enum ticket_state { TICKET_OUT, TICKET_WAITING, TICKET_STARTING, TICKET_RUNNING, TICKET_STATES };

/* One task's place. Its owner sets the job and the task, and zeroes the rest. */
struct ticket {
	struct blocking_job job; /* tries to start the process, then calls process_queue_settle() */
	struct dgr_task *task;
	struct list link;
	enum ticket_state state;
	bool withdrawn;
	uint64_t releases; /* the queue's, when this try was allowed */
};

struct process_queue {
	pthread_mutex_t lock;
	struct blocking_pool *blocking;
	struct list waiting;
	uint32_t counts[TICKET_STATES];
	uint32_t window;   /* how many may be starting at once */
	uint64_t releases; /* how often a process, or a try at one, has given back what it held */
};

void process_queue_init(struct process_queue *queue, struct blocking_pool *blocking);

/* Entering leads to exactly one task_wake(), of 0 if the process has started or else an error. */
void process_queue_enter(struct process_queue *queue, struct ticket *ticket);
/* A try gave @result. Wake the task with that, or run the job again when there may be room. */
void process_queue_settle(struct process_queue *queue, struct ticket *ticket, int result);
/* Allow no more tries. Unless one is under way or has woken the task, wake it with -ECANCELED. */
void process_queue_withdraw(struct process_queue *queue, struct ticket *ticket);
/* A process that had started is reaped, and its descriptors are closed. */
void process_queue_leave(struct process_queue *queue, struct ticket *ticket);

#endif
