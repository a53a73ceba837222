/*
 * A lock-free ready queue: first in, first out, one producer, many consumers, no fixed size.
 *
 * Only the owner pushes, so only it writes the tail and the slots. Anyone takes, by reading slots
 * and then moving the head past them with a compare-and-exchange. Indexes never wrap. So if the
 * exchange succeeds the head has not moved, the owner cannot have reused those slots, and what was
 * read is right; if it fails, what was read is thrown away. Slots are atomic only so that such a
 * wasted read is no data race.
 *
 * The orders:
 *  - tail: the owner's release pairs with a thief's acquire, and publishes the slots and all that
 *    their work depends on.
 *  - head: a thief's release pairs with the acquire in queue_make_room(), so that its reads are
 * over before the owner reuses the slots. The owner's own takes need no order.
 *  - array and thieves: sequentially consistent, as each side writes one and then reads the other.
 *    Either the owner sees a thief and keeps the old array, or the thief sees the new one.
 */
#ifndef SCHED_QUEUE_H
#define SCHED_QUEUE_H

#include "base/memory.h"

struct job;

struct work {
	struct job *job;
	uint32_t arg;
};

struct slot {
	_Atomic(struct job *) job;
	_Atomic uint32_t arg;
};

struct slot_array {
	uint64_t mask;
	struct slot_array *older; /* outgrown, but perhaps still read by a thief */
	struct slot slots[];
};

struct queue {
	alignas(CACHE_LINE) _Atomic uint64_t head;
	_Atomic uint64_t tail;
	_Atomic(struct slot_array *) array;
	_Atomic uint32_t thieves;

	/* The owner's. */
	bool shared; /* there may be thieves */
	struct slot *slots;
	uint64_t mask;
	uint64_t full_at; /* the tail may reach this without another look at the head */
	const struct arena *arena;
};

int queue_init(struct queue *queue, const struct arena *arena, bool shared);
void queue_fini(struct queue *queue);
bool queue_make_room(struct queue *queue);
/* Move up to half of @victim into @own, which is empty. Returns how many items moved. */
uint32_t queue_steal(struct queue *own, struct queue *victim);

/* Any thread; for others than the owner it is an estimate. */
static inline uint64_t queue_size(const struct queue *queue)
{
	uint64_t head = load(&queue->head, relaxed), tail = load(&queue->tail, relaxed);

	return tail > head ? tail - head : 0;
}

static inline struct work slot_read(const struct slot *slot)
{
	return (struct work){ load(&slot->job, relaxed), load(&slot->arg, relaxed) };
}

static inline void slot_write(struct slot *slot, struct work work)
{
	store(&slot->job, work.job, relaxed);
	store(&slot->arg, work.arg, relaxed);
}

/* The owner only. Returns false if the queue is full and cannot grow. */
static inline bool queue_push(struct queue *queue, struct work work)
{
	uint64_t tail = load(&queue->tail, relaxed);

	if (unlikely(tail == queue->full_at) && !queue_make_room(queue))
		return false;
	slot_write(&queue->slots[tail & queue->mask], work);
	store(&queue->tail, tail + 1, release);
	return true;
}

/* The owner only. Take the oldest item, provided that it is of @job or that is NULL. */
static inline bool queue_pop(struct queue *queue, const struct job *job, struct work *work)
{
	uint64_t head = load(&queue->head, relaxed);

	while (head != load(&queue->tail, relaxed)) {
		*work = slot_read(&queue->slots[head & queue->mask]);
		if (job && work->job != job)
			break;
		if (!queue->shared) {
			store(&queue->head, head + 1, relaxed);
			return true;
		}
		if (compare_exchange(&queue->head, &head, head + 1, relaxed, relaxed))
			return true;
	}
	return false;
}

#endif
