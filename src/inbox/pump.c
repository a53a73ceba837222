/*
 * A shard's pump, which is a job. After each batch it queues itself again, and so takes turns with
 * the runs that it has started. An executor that is being freed still runs what is queued.
 */
#include "inbox/mailbox.h"
#include "sched/wake.h"

static void follow_hint(const struct item *item)
{
	__builtin_prefetch(item->chain, 1);
	__builtin_prefetch((const void *)((uintptr_t)item->chain + CACHE_LINE), 1);
}

/* Return: the messages, oldest first. */
static struct item *take(item_box *box, bool hinted)
{
	struct item *newest = load(box, relaxed);
	struct item *oldest = NULL;
	struct trail trail = { .next = 0 };

	if (!newest)
		return NULL;
	newest = exchange(box, NULL, acquire);
	while (newest) {
		if (hinted) {
			follow_hint(newest);
			leave_hint(&trail, newest);
		}
		item_push(&oldest, item_pop(&newest));
	}
	return oldest;
}

static bool mark_if_empty(item_box *box, struct item *mark)
{
	struct item *empty = NULL;

	return compare_exchange(box, &empty, mark, relaxed, relaxed);
}

/* End the pump, which found nothing to do in @phase. Return: false if there is something now. */
static bool rest(struct shard *shard, enum phase phase)
{
	struct dgr_inbox *inbox = shard->inbox;
	struct item *mark = phase >= PHASE_DRAINING && !shard->table.count ? CLOSED : RESTING;
	bool rests = false;

	pthread_mutex_lock(&shard->lock);
	if (inbox_phase(inbox) == phase && mark_if_empty(&shard->ended, mark)) {
		rests = mark_if_empty(&shard->intake, mark);
		if (!rests)
			store(&shard->ended, NULL, relaxed);
	}
	pthread_mutex_unlock(&shard->lock);
	if (rests && mark == CLOSED)
		inbox_shard_closed(inbox);
	return rests;
}

/* Fill the empty backlog. Return: whether recovery has a step still to take. */
static bool refill(struct shard *shard, enum phase phase)
{
	if (shard->recovering && shard->listed) {
		recovery_replay(shard);
		return true;
	}
	/* The phase was read first, so this takes all that was sent before recovery ended. */
	shard->backlog = take(&shard->intake, true);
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

/* Return: whether there was anything to do. */
static bool work(struct shard *shard, enum phase phase)
{
	struct item *ended = take(&shard->ended, false);
	bool worked = ended != NULL;

	if (phase == PHASE_STOPPING && !shard->stopped) {
		shard->stopped = true;
		table_for_each(&shard->table, item_interrupt);
	}
	while (ended)
		key_continue(item_pop(&ended));
	if (!shard->backlog)
		worked |= refill(shard, phase);
	worked |= shard->backlog != NULL;
	for (int i = 0; i < BATCH && shard->backlog; i++) {
		follow_hint(shard->backlog);
		handle(shard, item_pop(&shard->backlog));
	}
	return worked;
}

static void pump(struct worker *worker, struct job *job, uint32_t arg)
{
	struct shard *shard = container_of(job, struct shard, pump);
	enum phase phase = inbox_phase(shard->inbox);

	if (arg == JOB_MAIL || work(shard, phase) || !rest(shard, phase))
		worker_queue(worker, woken_queue(class_of_size(0)), job, 0);
}

int shard_init(struct shard *shard, struct dgr_inbox *inbox)
{
	*shard = (struct shard){ .intake = RESTING,
				 .ended = RESTING,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .inbox = inbox,
				 .pump.run = pump,
				 .recovering = inbox_phase(inbox) == PHASE_RECOVERING };
	return table_init(&shard->table);
}
