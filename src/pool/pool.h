/*
 * Pools: limits on how many actions run at once, across the runs of an executor. One lock guards
 * them all, so that a claim gets all its pools or none.
 *
 * Claiming and granting are separate calls. Actions that became ready together all claim before the
 * grant, so a free slot goes to the best of them, and not merely to the first.
 */
#ifndef POOL_POOL_H
#define POOL_POOL_H

#include "base/heap.h"
#include "base/lock.h"
#include "base/names.h"

/* A slot that a parent holds becomes, for its descendants, a pool of one: an inherited permit. */
#define POOL_SLOTS 1U
#define POOL_PERMITS 2U

struct pool {
	_Atomic int64_t free; /* negative while it shrinks */
	uint32_t limit;
	uint32_t waiters, most_waiters;
	uint32_t order;	   /* of creation; a permit has that of the pool that it is a slot of */
	uint8_t kind;	   /* POOL_SLOTS or POOL_PERMITS */
	_Atomic bool open; /* it has room, and a claim waits for it */
	struct heap waiting;
	struct heap_node node; /* among the open pools */
};

#define RECENT_BITS 8

struct pools {
	struct lock lock;
	struct names names;
	ARRAY(struct pool *) all;
	struct heap open; /* pools, by their best claims: what the next grant should try */
	uint64_t arrivals;
	/*
	 * The latest waiting claim, by a hash of its pool, age and path. The next with the same
	 * three comes just after it, so it is the hint for heap_add_near().
	 */
	struct claim *recent[1 << RECENT_BITS];
};

/* The pools of one action: table[numbers[0]] and so on. */
struct pool_set {
	struct pool *const *table;
	const uint32_t *numbers;
	uint32_t count;
};

/* Lower goes first. */
struct seniority {
	uint64_t age;	/* how many top-level runs had started before */
	uint64_t round; /* orders the runs of one age; 0 for a top-level run, and children that rank
			   with it */
};

/* The claimant sets the first six members. */
struct claim {
	struct pool_set set;
	uint8_t *held; /* the kinds that the claimant has; those are not claimed again */
	struct seniority seniority;
	uint64_t path_ns; /* longer goes first, among claims of equal seniority */
	bool urgent;
	bool always_waits; /* whatever the limit on waiters */

	uint64_t arrival;
	struct pool *pool; /* the one of its pools that it waits in, or NULL */
	union {
		struct heap_node node;
		struct claim *next_granted;
	};
};

static inline struct pool *pool_at(struct pool_set set, uint32_t index)
{
	return set.table[set.numbers[index]];
}

/* The free slots, or 0 if claims wait for them. Relaxed: without the lock it is only a hint. */
static inline int64_t pool_room(const struct pool *pool)
{
	return load(&pool->open, relaxed) ? 0 : load(&pool->free, relaxed);
}

void pools_init(struct pools *pools);
void pools_fini(struct pools *pools);
int pools_add(struct pools *pools, const char *name, uint32_t limit);
/* These two may return -ENOENT. pools_grant() must follow a resize. */
int pools_resize(struct pools *pools, const char *name, uint32_t limit);
int pools_limit_waiters(struct pools *pools, const char *name, uint32_t limit);
/* Fill @table with the pools that @names names, or return -ENOENT. */
int pools_find(struct pools *pools, const struct names *names, struct pool **table);
struct pool pool_make(uint32_t limit, uint32_t order, uint8_t kind);

/* Take all that @claim wants, but only if no claim waits and @rivals more would fit as well. */
bool pools_try(struct pools *pools, const struct claim *claim, uint32_t rivals);
/* Wait in line, or return false if a pool has too many waiters. pools_grant() must follow. */
bool pools_claim(struct pools *pools, struct claim *claim);
/* Returns false if the claim has been granted, or withdrawn before. */
bool pools_withdraw(struct pools *pools, struct claim *claim);
/* Give back the pools of @kinds that are @held. If true is returned, pools_grant() must follow. */
bool pools_release(struct pools *pools, struct pool_set set, uint8_t *held, unsigned int kinds);
/* Grant all that can be. Returns those claims, best first, linked by next_granted. */
struct claim *pools_grant(struct pools *pools);

#endif
