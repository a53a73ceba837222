/* The rarer halves of a ready queue: growing and stealing. queue.h argues for the orders. */
#include "sched/queue.h"
#include <string.h>

#define FIRST_CAPACITY 1024
/* Copying takes time, in which the owner may move the head and spoil the theft. */
#define MOST_STOLEN 256

static void free_arrays(const struct queue *queue, struct slot_array *array)
{
	while (array) {
		struct slot_array *older = array->older;

		arena_free(queue->arena, array);
		array = older;
	}
}

static bool resize(struct queue *queue, uint64_t head, uint64_t capacity)
{
	struct slot_array *array =
		arena_alloc(queue->arena, sizeof(*array) + capacity * sizeof(array->slots[0]));

	if (!array)
		return false;
	array->mask = capacity - 1;
	array->older = load(&queue->array, relaxed);
	for (uint64_t i = head; i != load(&queue->tail, relaxed); i++)
		slot_write(&array->slots[i & array->mask],
			   slot_read(&queue->slots[i & queue->mask]));
	queue->slots = array->slots;
	queue->mask = array->mask;
	store(&queue->array, array, seq_cst);
	if (!load(&queue->thieves, seq_cst)) {
		free_arrays(queue, array->older);
		array->older = NULL;
	}
	return true;
}

int queue_init(struct queue *queue, const struct arena *arena, bool shared)
{
	memset(queue, 0, sizeof(*queue));
	queue->arena = arena;
	queue->shared = shared;
	return resize(queue, 0, FIRST_CAPACITY) ? 0 : -ENOMEM;
}

void queue_fini(struct queue *queue)
{
	free_arrays(queue, load(&queue->array, relaxed));
}

bool queue_make_room(struct queue *queue)
{
	uint64_t head = load(&queue->head, acquire);

	if (load(&queue->tail, relaxed) - head > queue->mask &&
	    !resize(queue, head, 2 * (queue->mask + 1)))
		return false;
	queue->full_at = head + queue->mask + 1;
	return true;
}

uint32_t queue_steal(struct queue *own, struct queue *victim)
{
	uint64_t own_tail = load(&own->tail, relaxed), count;

	queue_make_room(own);
	fetch(add, &victim->thieves, 1, seq_cst);
	for (;;) {
		/* Acquire on the head keeps the tail from being read first, and so from being less.
		 */
		uint64_t head = load(&victim->head, acquire), tail = load(&victim->tail, acquire);
		/* Read after the tail, the array holds everything from the head to there. */
		const struct slot_array *array = load(&victim->array, seq_cst);

		count = tail > head ? MIN((tail - head + 1) / 2, MOST_STOLEN) : 0;
		for (uint64_t i = 0; i < count; i++)
			slot_write(&own->slots[(own_tail + i) & own->mask],
				   slot_read(&array->slots[(head + i) & array->mask]));
		if (!count ||
		    compare_exchange(&victim->head, &head, head + count, release, relaxed))
			break;
	}
	fetch(sub, &victim->thieves, 1, seq_cst);
	store(&own->tail, own_tail + count, release);
	return (uint32_t)count;
}
