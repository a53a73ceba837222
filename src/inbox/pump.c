/*
 * A shard's pump, which is a job. After each batch it queues itself again, and so takes turns with
 * the runs that it has started. An executor that is being freed still runs what is queued.
 */
#include "inbox/inbox.h"
#include "sched/wake.h"

/* The messages, oldest first. The link is an item's first member. */
static struct item *take(struct stack *mailbox)
{
	return (struct item *)stack_take(mailbox);
}

/* End the pump, which found nothing to do in @phase. Return: false if there is something now. */
static bool rest(struct shard *shard, enum phase phase)
{
	struct dgr_inbox *inbox = shard->inbox;
	bool closes = phase >= PHASE_DRAINING && !shard->table.count, ends = false;

	pthread_mutex_lock(&shard->lock);
	if (inbox_phase(inbox) == phase && stack_close(&shard->ended)) {
		ends = stack_close(&shard->intake);
		if (!ends)
			stack_open(&shard->ended);
	}
	shard->resting = ends && !closes;
	pthread_mutex_unlock(&shard->lock);
	if (ends && closes)
		inbox_shard_closed(inbox);
	return ends;
}

/* Fill the empty backlog. Return: whether recovery has a step still to take. */
static bool refill(struct shard *shard, enum phase phase)
{
	if (shard->recovering && shard->listed) {
		recovery_replay(shard);
		return true;
	}
	/* The phase was read first, so this takes all that was sent before recovery ended. */
	shard->backlog = take(&shard->intake);
	shard->listed = phase != PHASE_RECOVERING;
	return shard->recovering && shard->listed;
}

static void handle(struct shard *shard, struct item *item)
{
	if (item->request == REQUEST_RECOVER || item->request == REQUEST_TERMINATE)
		recovery_declare(item);
	/* A cancel that was sent after recovery ended is meant for what is replayed. */
	else if (shard->recovering && (item->request == REQUEST_POST || !item->early))
		item_push(&shard->held, item);
	else if (item->request == REQUEST_CANCEL)
		key_cancel(item);
	else
		key_admit(item);
}

static void interrupt(struct hash_node *node, void *arg)
{
	(void)arg;
	item_interrupt(container_of(node, struct item, node));
}

/* Return: whether there was anything to do. */
static bool work(struct shard *shard, enum phase phase)
{
	struct item *ended = take(&shard->ended);
	bool worked = ended != NULL;

	if (phase == PHASE_STOPPING && !shard->stopped) {
		shard->stopped = true;
		hash_for_each(&shard->table, interrupt, NULL);
	}
	while (ended)
		key_continue(item_pop(&ended));
	if (!shard->backlog)
		worked |= refill(shard, phase);
	worked |= shard->backlog != NULL;
	for (int i = 0; i < BATCH && shard->backlog; i++)
		handle(shard, item_pop(&shard->backlog));
	return worked;
}

static void pump(struct worker *worker, struct job *job, uint32_t arg)
{
	struct shard *shard = container_of(job, struct shard, pump);
	enum phase phase = inbox_phase(shard->inbox);

	if (arg == JOB_MAIL || work(shard, phase) || !rest(shard, phase))
		worker_queue(worker, woken_queue(class_of_size(0)), job, 0);
}

void shard_init(struct shard *shard, struct dgr_inbox *inbox)
{
	*shard = (struct shard){ .intake = { STACK_CLOSED },
				 .ended = { STACK_CLOSED },
				 .resting = true,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .inbox = inbox,
				 .pump.run = pump,
				 .recovering = inbox_phase(inbox) == PHASE_RECOVERING };
}
