/*
 * A shard's mailboxes and its pump.
 *
 * A shard is resting, awake or closed, and both mailboxes show which. While it is awake exactly one
 * pump exists, and a message costs one compare-and-swap. Waking and resting take the shard's lock.
 *
 * The pump is a job. After each batch it queues itself again, and so takes turns with the runs that
 * it has started. An executor that is being freed still runs what is queued.
 *
 * Once an ended item is in its mailbox the shard may close and be freed, so the push comes last.
 */
#include "executor/executor.h"
#include "inbox/inbox.h"
#include "sched/wake.h"

#define RESTING ((struct item *)1)
#define CLOSED ((struct item *)2)

static bool is_mark(const struct item *head)
{
	return head == RESTING || head == CLOSED;
}

/*
 * The pump walks lists of items that other cores wrote. So that those misses overlap, each item
 * names one that is a few steps further on, to prefetch. Relaxed: a wrong hint does no harm.
 */
static void leave_hint(struct trail *trail, struct item *item)
{
	uint32_t slot = load(&trail->next, relaxed);

	store(&trail->next, slot + 1 < ARRAY_SIZE(trail->items) ? slot + 1 : 0, relaxed);
	item->chain = load(&trail->items[slot], relaxed);
	store(&trail->items[slot], item, relaxed);
}

static void follow_hint(const struct item *item)
{
	__builtin_prefetch(item->chain, 1);
	__builtin_prefetch((const void *)((uintptr_t)item->chain + CACHE_LINE), 1);
}

/* Return: false if the shard is not awake. */
static bool push(item_box *box, struct item *item)
{
	struct item *head = load(box, relaxed);

	do {
		if (is_mark(head))
			return false;
		item->next = head;
		/* Release: publishes the item. Pairs with the acquire in take(). */
	} while (!compare_exchange(box, &head, item, release, relaxed));
	return true;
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

/* These three need the lock, which orders one pump's work before the next one's. */
static bool is_resting(struct shard *shard)
{
	return load(&shard->intake, relaxed) == RESTING;
}

static void open_mailboxes(struct shard *shard)
{
	store(&shard->ended, NULL, relaxed);
	store(&shard->intake, NULL, relaxed);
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

void shard_fini(struct shard *shard)
{
	table_fini(&shard->table);
}
