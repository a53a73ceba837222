/*
 * A lock-free ready queue: first in, first out, one producer, many consumers, no fixed size.
 *
 * Only the owner pushes, so only it writes the tail and the slots. Anyone takes, by reading slots
 * and then moving the head past them with a compare-and-swap. Indexes never wrap, and the owner
 * reuses only slots that the head has passed. So what was read is right if the swap succeeds, and
 * is otherwise thrown away. Slots are atomic only so that such a wasted read is no data race.
 *
 * The owner may also take the newest item back, by lowering the tail while no thief is at work.
 *
 * The orders:
 *  - tail: the owner's release pairs with a thief's acquire, and publishes the slots and all that
 *    their work depends on.
 *  - head: a thief's release pairs with the acquire in queue_make_room(), so that its reads are
 *    over before the owner reuses the slots. The owner's own takes need no order.
 *  - array and thieves: sequentially consistent, as each side writes one and then reads the other.
 *    Either the owner sees a thief and keeps the old array, or the thief sees the new one.
 *  - a lowered tail and thieves: likewise. Either the owner sees a thief and leaves the item, or
 *    the thief does not see the item.
 */
#ifndef SCHED_QUEUE_H
#define SCHED_QUEUE_H

#include "base/memory.h"
#include "sched/job.h"

/* A queue always has this many slots, so an empty one has room even when there is no memory. */
#define BUILT_IN_SLOTS 16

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
	_Atomic(struct slot_array *) array; /* NULL while built_in is used */
	_Atomic uint32_t thieves;

	/* The owner's. */
	bool shared; /* there may be thieves */
	struct slot *slots;
	uint64_t mask;
	uint64_t full_at; /* the tail may reach this without another look at the head */
	const struct arena *arena;
	struct slot built_in[BUILT_IN_SLOTS];
};

/* @queue is zeroed. */
void queue_init(struct queue *queue, const struct arena *arena, bool shared);
void queue_fini(struct queue *queue);
/* The owner only. Make room for @count more items; returns false if there is no memory for it. */
bool queue_make_room(struct queue *queue, uint64_t count);
/* The owner only. Free the array of a queue that is empty, unless a thief is reading it. */
void queue_trim(struct queue *queue);
/* Spin for about as long as a theft lasts. Returns whether there was a moment with no thief. */
bool queue_outwait_thieves(const struct queue *queue);
/* Move up to half of @victim into @own, and return how many items that was. */
uint32_t queue_steal(struct queue *own, struct queue *victim);

/* Any thread. Sequentially consistent, for a worker that is about to park: see idle.c. */
static inline uint64_t queue_size(const struct queue *queue)
{
	uint64_t head = load(&queue->head, seq_cst);

	return subtract_saturating(load(&queue->tail, seq_cst), head);
}

/* The owner only. */
static inline bool queue_is_empty(const struct queue *queue)
{
	return load(&queue->head, relaxed) == load(&queue->tail, relaxed);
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

/* The owner only. Whether the oldest item or the newest is of another job than @job. */
static inline bool queue_has_other(const struct queue *queue, const struct job *job)
{
	uint64_t head = load(&queue->head, relaxed), tail = load(&queue->tail, relaxed);

	return head != tail && (slot_read(&queue->slots[head & queue->mask]).job != job ||
				slot_read(&queue->slots[(tail - 1) & queue->mask]).job != job);
}

/* The owner only. Returns false if the queue is full and cannot grow. */
ALWAYS_INLINE bool queue_push(struct queue *queue, struct work work)
{
	uint64_t tail = load(&queue->tail, relaxed);

	if (unlikely(tail >= queue->full_at) && !queue_make_room(queue, 1))
		return false;
	slot_write(&queue->slots[tail & queue->mask], work);
	store(&queue->tail, tail + 1, release);
	return true;
}

/* The owner only. Take the oldest item, provided that it is of @job or that is NULL. */
ALWAYS_INLINE bool queue_pop(struct queue *queue, const struct job *job, struct work *work)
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
		if (likely(compare_exchange(&queue->head, &head, head + 1, relaxed, relaxed)))
			return true;
	}
	return false;
}

/* The owner only. Take the newest item, provided that it is nested and no thief is in the way. */
ALWAYS_INLINE bool queue_pop_nested(struct queue *queue, struct work *work)
{
	uint64_t tail = load(&queue->tail, relaxed);

	*work = slot_read(&queue->slots[(tail - 1) & queue->mask]);
	if (load(&queue->head, relaxed) == tail || work->arg != JOB_NESTED)
		return false;
	if (unlikely(!queue->shared)) {
		store(&queue->tail, tail - 1, relaxed);
		return true;
	}
	store(&queue->tail, tail - 1, seq_cst);
	if (likely(!load(&queue->thieves, seq_cst) || queue_outwait_thieves(queue)) &&
	    likely(load(&queue->head, relaxed) < tail))
		return true;
	store(&queue->tail, tail, release);
	return false;
}

#endif
