/*
 * Slots are waited for only in the order of their pools' creation, so no cycle of waits can form.
 * Permits need no order, as they are never held while waiting for a child.
 */
#include "pool/permits.h"

static int compare_orders(const void *left, const void *right)
{
	const struct pool *a = left, *b = right;

	return COMPARE(a->order, b->order);
}

int permits_new(struct pool_set set, const struct permits *outer, struct permits **out)
{
	size_t count = 0;

	for (uint32_t i = 0; i < set.count; i++)
		count += pool_at(set, i)->kind == POOL_SLOTS;
	if (!count)
		return 0;

	struct permits *permits = malloc(sizeof(*permits) + count * sizeof(struct pool));

	if (!permits)
		return -ENOMEM;
	*permits = (struct permits){ outer, 0 };
	for (uint32_t i = 0; i < set.count; i++)
		if (pool_at(set, i)->kind == POOL_SLOTS)
			permits->pools[permits->count++] =
				pool_make(1, pool_at(set, i)->order, POOL_PERMITS);
	qsort(permits->pools, count, sizeof(struct pool), compare_orders);
	*out = permits;
	return 0;
}

struct pool *permits_resolve(const struct permits *permits, struct pool *pool)
{
	bool out_of_order = false;

	for (; permits; permits = permits->outer) {
		struct pool *permit = bsearch(pool, permits->pools, permits->count,
					      sizeof(struct pool), compare_orders);

		if (permit)
			return permit;
		out_of_order |= permits->pools[permits->count - 1].order > pool->order;
	}
	return out_of_order ? NULL : pool;
}
