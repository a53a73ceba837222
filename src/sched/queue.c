/* The rarer halves of a ready queue: resizing and stealing. queue.h argues for the orders. */
#include "sched/queue.h"
#include "base/clock.h"
#include "base/tuning.h"

static void free_arrays(const struct queue *queue, struct slot_array *array)
{
	while (array) {
		struct slot_array *older = array->older;

		arena_free(queue->arena, array);
		array = older;
	}
}

static void use_built_in(struct queue *queue)
{
	queue->slots = queue->built_in;
	queue->mask = BUILT_IN_SLOTS - 1;
	queue->full_at = 0;
}

void queue_init(struct queue *queue, const struct arena *arena, bool shared)
{
	queue->arena = arena;
	queue->shared = shared;
	use_built_in(queue);
}

void queue_fini(struct queue *queue)
{
	invariant(queue_is_empty(queue));
	free_arrays(queue, load(&queue->array, relaxed));
}

static bool grow(struct queue *queue, uint64_t head, uint64_t capacity)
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

bool queue_make_room(struct queue *queue, uint64_t count)
{
	uint64_t head = load(&queue->head, acquire);
	uint64_t needed = load(&queue->tail, relaxed) - head + count;

	if (needed > queue->mask + 1 && !grow(queue, head, 2ULL << log2_of(needed)))
		return false;
	queue->full_at = head + queue->mask + 1;
	return true;
}

void queue_trim(struct queue *queue)
{
	struct slot_array *array = exchange(&queue->array, NULL, seq_cst);

	invariant(queue_is_empty(queue));
	if (load(&queue->thieves, seq_cst)) {
		store(&queue->array, array, seq_cst);
		return;
	}
	free_arrays(queue, array);
	use_built_in(queue);
}

bool queue_outwait_thieves(const struct queue *queue)
{
	for (uint64_t end_ns = clock_after(WAKE_UP_NS); clock_now() < end_ns; cpu_relax())
		if (!load(&queue->thieves, seq_cst))
			return true;
	return false;
}

/* Copy @count of the victim's items, from its index @from on, to behind the tail of @own. */
static void copy_items(struct queue *own, struct queue *victim, uint64_t from, uint64_t count)
{
	/* Read after the victim's tail, the array holds everything from its head to there. */
	const struct slot_array *array = load(&victim->array, seq_cst);
	const struct slot *slots = array ? array->slots : victim->built_in;
	uint64_t mask = array ? array->mask : BUILT_IN_SLOTS - 1, to = load(&own->tail, relaxed);

	for (uint64_t i = 0; i < count; i++)
		slot_write(&own->slots[(to + i) & own->mask], slot_read(&slots[(from + i) & mask]));
}

uint32_t queue_steal(struct queue *own, struct queue *victim)
{
	uint64_t count = MIN((queue_size(victim) + 1) / 2, MOST_STOLEN);

	/* First, since the victim may wait for a thief, and memory can be slow to get. */
	while (count && !queue_make_room(own, count))
		count /= 2;
	fetch(add, &victim->thieves, 1, seq_cst);

	/* Acquire on the head keeps the tail from being read before it. */
	uint64_t first = load(&victim->head, acquire), head = first;
	uint64_t size = subtract_saturating(load(&victim->tail, seq_cst), first);
	uint64_t tail = load(&own->tail, relaxed);

	count = MIN(count, (size + 1) / 2);
	copy_items(own, victim, first, count);
	/* Others may take the first few meanwhile. The copies of the rest are still right. */
	while (head < first + count &&
	       !compare_exchange(&victim->head, &head, first + count, release, relaxed))
		;
	fetch(sub, &victim->thieves, 1, seq_cst);

	uint64_t lost = MIN(head - first, count);

	for (uint64_t i = 0; lost && i < count - lost; i++)
		slot_write(&own->slots[(tail + i) & own->mask],
			   slot_read(&own->slots[(tail + lost + i) & own->mask]));
	store(&own->tail, tail + count - lost, release);
	return (uint32_t)(count - lost);
}
