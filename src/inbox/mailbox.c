/*
 * Sending to a shard, and waking it. A shard is awake, resting, or closed for good. While it is
 * awake exactly one pump exists, its two mailboxes are open, and a message costs one
 * compare-and-swap. Waking and resting take its lock, which orders one pump's work before the next.
 *
 * Once an ended item is in its mailbox the shard may close and be freed, so the push comes last.
 */
#include "executor/executor.h"
#include "inbox/inbox.h"
#include "sched/wake.h"

/* For a resting shard. The caller has the lock. */
static void start_pump(struct shard *shard)
{
	shard->resting = false;
	stack_open(&shard->ended);
	stack_open(&shard->intake);
	sched_submit(&shard->inbox->executor->engine->sched, &shard->pump);
}

/*
 * Start a pump for a resting shard, with @first as its backlog. The caller has the lock.
 *
 * The executor is still there: before it can go, the end of the life run sets the last phase and
 * then takes this lock.
 */
static int wake(struct shard *shard, struct item *first)
{
	if (inbox_phase(shard->inbox) == PHASE_STOPPING)
		return -ESHUTDOWN;
	shard->backlog = first;
	start_pump(shard);
	return 0;
}

int shard_send(struct shard *shard, struct item *item)
{
	int err = 0;

	if (stack_push(&shard->intake, &item->mail))
		return 0;
	pthread_mutex_lock(&shard->lock);
	if (shard->resting) {
		item->next = NULL;
		err = wake(shard, item);
	} else if (!stack_push(&shard->intake, &item->mail)) {
		err = -ESHUTDOWN;
	}
	pthread_mutex_unlock(&shard->lock);
	return err;
}

/* Have the shard notice a new phase. If the inbox is stopping, life_done() wakes it instead. */
void shard_wake(struct shard *shard)
{
	pthread_mutex_lock(&shard->lock);
	if (shard->resting)
		wake(shard, NULL);
	pthread_mutex_unlock(&shard->lock);
}

/* As shard_wake(), on a worker, where the executor is there in any phase. */
void shard_wake_here(struct shard *shard)
{
	pthread_mutex_lock(&shard->lock);
	if (shard->resting)
		start_pump(shard);
	pthread_mutex_unlock(&shard->lock);
}

/* On a worker, or in the pump. The shard is not closed, as @item is in its table. */
void shard_send_ended(struct item *item)
{
	struct shard *shard = item->shard;

	while (!stack_push(&shard->ended, &item->mail))
		shard_wake_here(shard);
}
