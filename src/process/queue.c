/*
 * Admission of processes. At most `window` start at a time, on threads outside the blocking pool's
 * limit. A start that finds the host short of descriptors or processes sets the window to 0, and
 * the next process to start or end widens it again. So it is 0 only while something is starting or
 * running, and a shortage is an error only if no other process of the executor was.
 */
#include "process/queue.h"
#include "task/wait.h"

#define WIDEST_WINDOW 4

void process_queue_init(struct process_queue *queue, struct blocking_pool *blocking)
{
	*queue = (struct process_queue){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.blocking = blocking,
		/* One at first, or the pool's threads might use up RLIMIT_NPROC themselves. */
		.window = 1,
	};
	list_init(&queue->waiting);
}

static void move(struct process_queue *queue, struct ticket *ticket, enum ticket_state state)
{
	if (ticket->state == TICKET_WAITING)
		list_remove(&ticket->link);
	queue->counts[ticket->state]--;
	queue->counts[state]++;
	ticket->state = state;
}

static void release(struct process_queue *queue, struct ticket *ticket)
{
	move(queue, ticket, TICKET_OUT);
	queue->releases++;
	queue->window = MAX(queue->window, 1);
}

static void refuse(struct process_queue *queue, struct ticket *ticket, int error)
{
	release(queue, ticket);
	task_wake(ticket->task, error, NULL);
}

static void admit_and_unlock(struct process_queue *queue)
{
	while (!list_empty(&queue->waiting) && queue->counts[TICKET_STARTING] < queue->window) {
		struct ticket *ticket = container_of(queue->waiting.next, struct ticket, link);

		move(queue, ticket, TICKET_STARTING);
		ticket->releases = queue->releases;

		int err = blocking_submit(queue->blocking, &ticket->job);

		if (err)
			refuse(queue, ticket, err);
	}
	pthread_mutex_unlock(&queue->lock);
}

void process_queue_enter(struct process_queue *queue, struct ticket *ticket)
{
	ticket->job.exempt = true;
	pthread_mutex_lock(&queue->lock);
	move(queue, ticket, TICKET_WAITING);
	list_append(&queue->waiting, &ticket->link);
	admit_and_unlock(queue);
}

static void handle_shortage(struct process_queue *queue, struct ticket *ticket, int error)
{
	bool freed_meanwhile = ticket->releases != queue->releases;
	bool alone = queue->counts[TICKET_STARTING] + queue->counts[TICKET_RUNNING] == 1;

	if (ticket->withdrawn || (alone && !freed_meanwhile)) {
		refuse(queue, ticket, ticket->withdrawn ? -ECANCELED : error);
		return;
	}
	move(queue, ticket, TICKET_WAITING);
	list_append(queue->waiting.next, &ticket->link); /* to the front */
	queue->releases++;
	/* If resources were freed during this try, the next may succeed: allow one at once. */
	queue->window = freed_meanwhile ? 1 : 0;
}

void process_queue_settle(struct process_queue *queue, struct ticket *ticket, int result)
{
	struct dgr_task *started = result ? NULL : ticket->task;

	pthread_mutex_lock(&queue->lock);
	if (started) {
		move(queue, ticket, TICKET_RUNNING);
		queue->window = MIN(queue->window + 1, WIDEST_WINDOW);
	} else if (result == -EMFILE || result == -ENFILE || result == -EAGAIN) {
		handle_shortage(queue, ticket, result);
	} else {
		refuse(queue, ticket, result);
	}
	admit_and_unlock(queue);
	/* Outside the lock, which the worker that this wakes may want. */
	if (started)
		task_wake(started, 0, NULL);
}

void process_queue_withdraw(struct process_queue *queue, struct ticket *ticket)
{
	pthread_mutex_lock(&queue->lock);
	ticket->withdrawn = true;
	if (ticket->state == TICKET_WAITING || blocking_withdraw(queue->blocking, &ticket->job))
		refuse(queue, ticket, -ECANCELED);
	admit_and_unlock(queue);
}

void process_queue_leave(struct process_queue *queue, struct ticket *ticket)
{
	pthread_mutex_lock(&queue->lock);
	release(queue, ticket);
	admit_and_unlock(queue);
}
