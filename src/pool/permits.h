/*
 * Inherited permits. A parent keeps its slots while its children run, so a descendant that names
 * one of those pools must not wait for another slot. It waits for the parent's slot instead,
 * which the descendants share as a pool of one: a permit.
 */
#ifndef POOL_PERMITS_H
#define POOL_PERMITS_H

#include "pool/pool.h"

/* One for each slot that a child graph's parent holds, by the pools' order. */
struct permits {
	const struct permits *outer; /* those of the nearest ancestor that has any */
	uint32_t count;
	struct pool pools[];
};

/* Sets @out, for free(), unless the parent's pools in @set are all inherited or there are none. */
int permits_new(struct pool_set set, const struct permits *outer, struct permits **out);
/* What a descendant claims for @pool: a permit, the pool itself, or NULL if that could deadlock. */
struct pool *permits_resolve(const struct permits *permits, struct pool *pool);

#endif
