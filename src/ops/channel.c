/*
 * Channels. One lock guards the items and both lists of waiters.
 *
 * Items move only under that lock, and a waiter leaves its list in the same section: either served,
 * by the party that moved its items, or withdrawn. So nothing is lost or repeated. Receivers wait
 * only while the channel is empty, and senders only while it is full.
 */
#include "ops/channel.h"
#include "sched/wake.h"
#include "task/wait.h"
#include <string.h>

struct dgr_channel {
	char name[DGR_MAX_CHANNEL_NAME + 1]; /* first: a list of tasks shows its address if empty */
	struct lock lock;
	bool closed;
	struct list senders, receivers;
	size_t item_size, capacity, first, count;
	struct engine *engine;
	_Atomic size_t refs; /* the owner, and each send or receive that is under way */
	unsigned char items[];
};

struct waiter {
	struct list link;
	struct dgr_channel *channel;
	struct dgr_task *task; /* NULL for a thread */
	unsigned char *items;
	size_t most; /* 0 for a sender */
	int64_t result;
	bool listed;
	_Atomic uint32_t served; /* a thread's futex */
};

struct task_waiter {
	struct waiter waiter;
	unsigned char item[DGR_MAX_ITEM_SIZE];
};

int channel_new(struct engine *engine, size_t item_size, size_t capacity, struct dgr_channel **out)
{
	if (!out || !item_size || item_size > DGR_MAX_ITEM_SIZE ||
	    capacity > PTRDIFF_MAX / 2 / item_size)
		return -EINVAL;

	struct dgr_channel *channel = malloc(sizeof(*channel) + capacity * item_size);

	if (!channel)
		return -ENOMEM;
	*channel = (struct dgr_channel){
		.item_size = item_size, .capacity = capacity, .engine = engine, .refs = 1
	};
	list_init(&channel->senders);
	list_init(&channel->receivers);
	engine_ref(engine);
	*out = channel;
	return 0;
}

int dgr_channel_set_name(struct dgr_channel *channel, const char *name)
{
	if (!channel || !name)
		return -EINVAL;
	if (engine_is_forked(channel->engine))
		return -ECHILD;
	if (strlen(name) > DGR_MAX_CHANNEL_NAME)
		return -ENAMETOOLONG;
	lock_acquire(&channel->lock);
	memcpy(channel->name, name, strlen(name) + 1);
	lock_release(&channel->lock);
	return 0;
}

/* Relaxed: the owner's reference keeps the channel during this call. */
static struct dgr_channel *ref(struct dgr_channel *channel)
{
	fetch(add, &channel->refs, 1, relaxed);
	return channel;
}

/* Acquire and release: the last to let go sees all that the others did. */
static void unref(struct dgr_channel *channel)
{
	if (fetch(sub, &channel->refs, 1, acq_rel) > 1)
		return;
	engine_unref(channel->engine);
	free(channel);
}

static struct waiter *first_of(const struct list *waiters)
{
	return list_empty(waiters) ? NULL : container_of(waiters->next, struct waiter, link);
}

/* Move @waiter to @served, for unlock_and_wake(). */
static void serve(struct waiter *waiter, int64_t result, struct list *served)
{
	waiter->listed = false;
	waiter->result = result;
	list_move(served, &waiter->link);
}

static void wake(struct waiter *waiter)
{
	if (!waiter->task) {
		/* Release: publishes the items and the result. Pairs with block(). */
		store(&waiter->served, 1, release);
		futex_wake(&waiter->served, 1);
		return;
	}

	struct worker *here = sched_current(&waiter->task->run->engine->sched);

	task_wake(waiter->task, waiter->result, here);
	if (here)
		worker_share(here);
}

static void unlock_and_wake(struct dgr_channel *channel, struct list *served)
{
	lock_release(&channel->lock);
	list_for_each(link, served)
		wake(container_of(link, struct waiter, link));
}

static unsigned char *slot(struct dgr_channel *channel, size_t position)
{
	size_t index = channel->first + position;

	return channel->items +
	       (index < channel->capacity ? index : index - channel->capacity) * channel->item_size;
}

static int64_t try_send(struct dgr_channel *channel, const void *item, struct list *served)
{
	struct waiter *receiver = first_of(&channel->receivers);

	if (channel->closed)
		return -EPIPE;
	if (!receiver && channel->count == channel->capacity)
		return -EAGAIN;
	memcpy(receiver ? receiver->items : slot(channel, channel->count++), item,
	       channel->item_size);
	if (receiver)
		serve(receiver, 1, served);
	return 0;
}

/* Take up to @most, from the channel and then from its senders; and let senders fill the room. */
static size_t take(struct dgr_channel *channel, unsigned char *items, size_t most,
		   struct list *served)
{
	size_t taken = 0, size = channel->item_size;

	for (; taken < most && channel->count; channel->count--) {
		memcpy(items + taken++ * size, slot(channel, 0), size);
		channel->first = channel->first + 1 < channel->capacity ? channel->first + 1 : 0;
	}
	for (struct waiter *sender; (sender = first_of(&channel->senders)) &&
				    (taken < most || channel->count < channel->capacity);) {
		memcpy(taken < most ? items + taken++ * size : slot(channel, channel->count++),
		       sender->items, size);
		serve(sender, 0, served);
	}
	return taken;
}

/* Send or receive. If that is not possible now, return -EAGAIN, and if @waits, list the waiter. */
static int64_t transact(struct waiter *waiter, bool waits)
{
	struct dgr_channel *channel = waiter->channel;
	struct list served;
	int64_t result;

	list_init(&served);
	lock_acquire(&channel->lock);
	if (!waiter->most)
		result = try_send(channel, waiter->items, &served);
	else if (!(result = (int64_t)take(channel, waiter->items, waiter->most, &served)) &&
		 !channel->closed)
		result = -EAGAIN;
	if (result == -EAGAIN && waits) {
		waiter->listed = true;
		list_append(waiter->most ? &channel->receivers : &channel->senders, &waiter->link);
	}
	unlock_and_wake(channel, &served);
	return result;
}

/* Returns false if the waiter has been served, or withdrawn before. */
static bool withdraw(struct waiter *waiter)
{
	lock_acquire(&waiter->channel->lock);

	bool listed = waiter->listed;

	if (listed)
		list_remove(&waiter->link);
	waiter->listed = false;
	lock_release(&waiter->channel->lock);
	return listed;
}

void dgr_channel_close(struct dgr_channel *channel)
{
	struct list served;

	if (!channel || engine_is_forked(channel->engine))
		return;
	list_init(&served);
	lock_acquire(&channel->lock);
	channel->closed = true;
	for (struct waiter *sender; (sender = first_of(&channel->senders));)
		serve(sender, -EPIPE, &served);
	for (struct waiter *receiver; (receiver = first_of(&channel->receivers));)
		serve(receiver, 0, &served);
	unlock_and_wake(channel, &served);
}

void dgr_channel_free(struct dgr_channel *channel)
{
	if (!channel || engine_is_forked(channel->engine))
		return;
	dgr_channel_close(channel);
	unref(channel);
}

static int64_t block(struct waiter *waiter, uint64_t deadline_ns)
{
	/* Acquire: pairs with wake(). */
	while (!load(&waiter->served, acquire)) {
		int err = clock_now() >= deadline_ns
				  ? -ETIMEDOUT
				  : blocking_wait(&waiter->channel->engine->blocking,
						  &waiter->served, 0, deadline_ns);

		if (err && withdraw(waiter))
			return err;
		if (err) /* it has been served, and is about to be told */
			futex_wait(&waiter->served, 0, DGR_FOREVER);
	}
	return waiter->result;
}

static int64_t transact_on_thread(struct waiter *waiter, uint64_t timeout_ns)
{
	struct dgr_channel *channel = waiter->channel;

	if (!channel || !waiter->items)
		return -EINVAL;
	if (engine_is_forked(channel->engine))
		return -ECHILD;
	if (!timeout_ns)
		return transact(waiter, false);
	if (sched_current(&channel->engine->sched))
		return -EDEADLK;
	ref(channel);

	int64_t result = transact(waiter, true);

	if (result == -EAGAIN)
		result = block(waiter, clock_after(timeout_ns));
	unref(channel);
	return result;
}

int dgr_channel_send(struct dgr_channel *channel, const void *item, uint64_t timeout_ns)
{
	return (int)transact_on_thread(
		&(struct waiter){ .channel = channel, .items = (void *)item }, timeout_ns);
}

int64_t dgr_channel_receive(struct dgr_channel *channel, void *items, size_t most,
			    uint64_t timeout_ns)
{
	struct waiter waiter = { .channel = channel, .items = items, .most = most };

	return most ? transact_on_thread(&waiter, timeout_ns) : -EINVAL;
}

static struct waiter *waiter_of(struct dgr_task *task)
{
	return &task_state(task, struct task_waiter)->waiter;
}

static void start(struct dgr_task *task)
{
	int64_t result = transact(waiter_of(task), true);

	if (result != -EAGAIN)
		task_complete_at_start(task, result);
}

static void interrupt(struct dgr_task *task)
{
	if (withdraw(waiter_of(task)))
		task_wake(task, -ECANCELED, task_worker(task));
}

static bool drop(struct dgr_task *task)
{
	unref(waiter_of(task)->channel);
	return true;
}

/* A receiver also takes what has come since it was woken, so that batches form under load. */
static int64_t finish(struct dgr_task *task, int64_t result)
{
	struct waiter *waiter = waiter_of(task);

	if (result > 0 && (size_t)result < waiter->most) {
		waiter->items += (size_t)result * waiter->channel->item_size;
		waiter->most -= (size_t)result;

		int64_t more = transact(waiter, false);

		result += MAX(more, 0);
	}
	drop(task);
	return result;
}

#define CHANNEL_WAIT(kind)                                                                         \
	{                                                                                          \
		start, interrupt, .drop = drop, .finish = finish, .label = {                       \
			kind,                                                                      \
			.object = { STEP_TO(struct waiter, channel),                               \
				    STEP_TO(struct dgr_channel, name) }                            \
		}                                                                                  \
	}

static int64_t begin(struct dgr_task *task, struct dgr_channel *channel, void *items, size_t most)
{
	static const struct wait_ops sending = CHANNEL_WAIT("room in channel");
	static const struct wait_ops receiving = CHANNEL_WAIT("item from channel");

	if (!channel || !items || !task_begin_wait(task, most ? &receiving : &sending))
		return -EINVAL;
	if (!most)
		items = memcpy(task_state(task, struct task_waiter)->item, items,
			       channel->item_size);
	*waiter_of(task) = (struct waiter){
		.channel = ref(channel), .task = task, .items = items, .most = most
	};
	return DGR_PENDING;
}

int64_t dgr_task_channel_send(struct dgr_task *task, struct dgr_channel *channel, const void *item)
{
	return begin(task, channel, (void *)item, 0);
}

int64_t dgr_task_channel_receive(struct dgr_task *task, struct dgr_channel *channel, void *items,
				 size_t most)
{
	return most ? begin(task, channel, items, most) : -EINVAL;
}
