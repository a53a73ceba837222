/*
 * Sending to a shard, and waking it. Once an ended item is in its mailbox the shard may close and
 * be freed, so the push comes last.
 */
#include "inbox/mailbox.h"
#include "executor/executor.h"
#include "sched/wake.h"

/* Return: false if the shard is not awake. */
static bool push(item_box *box, struct item *item)
{
	struct item *head = load(box, relaxed);

	do {
		if (head == RESTING || head == CLOSED)
			return false;
		item->next = head;
		/* Release: publishes the item. Pairs with the acquire in take(). */
	} while (!compare_exchange(box, &head, item, release, relaxed));
	return true;
}

/* These two need the lock. */
static bool is_resting(struct shard *shard)
{
	return load(&shard->intake, relaxed) == RESTING;
}

static void open_mailboxes(struct shard *shard)
{
	store(&shard->ended, NULL, relaxed);
	store(&shard->intake, NULL, relaxed);
}

/* For a resting shard. The caller has the lock. */
static void start_pump(struct shard *shard)
{
	open_mailboxes(shard);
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

	leave_hint(&shard->trail, item);
	if (push(&shard->intake, item))
		return 0;
	pthread_mutex_lock(&shard->lock);
	if (is_resting(shard)) {
		item->next = NULL;
		err = wake(shard, item);
	} else if (!push(&shard->intake, item)) {
		err = -ESHUTDOWN;
	}
	pthread_mutex_unlock(&shard->lock);
	return err;
}

/* Have the shard notice a new phase. */
int shard_wake(struct shard *shard)
{
	pthread_mutex_lock(&shard->lock);

	int err = is_resting(shard) ? wake(shard, NULL) : 0;

	pthread_mutex_unlock(&shard->lock);
	return err;
}

/* As shard_wake(), on a worker, where the executor is there in any phase. */
void shard_wake_here(struct shard *shard)
{
	pthread_mutex_lock(&shard->lock);
	if (is_resting(shard))
		start_pump(shard);
	pthread_mutex_unlock(&shard->lock);
}

/* On a worker, or in the pump. The shard is not closed, as @item is in its table. */
void shard_send_ended(struct item *item)
{
	struct shard *shard = item->shard;

	while (!push(&shard->ended, item))
		shard_wake_here(shard);
}
