/* Claiming, granting and releasing slots. Claims go by urgency, seniority, path and arrival. */
#include "pool/pool.h"

static struct claim *claim_of(const struct heap_node *node)
{
	return container_of(node, struct claim, node);
}

static bool goes_before(const struct heap_node *left, const struct heap_node *right)
{
	const struct claim *a = claim_of(left), *b = claim_of(right);

	if (a->urgent != b->urgent)
		return a->urgent;
	if (a->seniority.age != b->seniority.age)
		return a->seniority.age < b->seniority.age;
	if (a->seniority.round != b->seniority.round)
		return a->seniority.round < b->seniority.round;
	return a->path_ns != b->path_ns ? a->path_ns > b->path_ns : a->arrival < b->arrival;
}

static bool has_better_claim(const struct heap_node *left, const struct heap_node *right)
{
	return goes_before(container_of(left, const struct pool, node)->waiting.top,
			   container_of(right, const struct pool, node)->waiting.top);
}

struct pool pool_make(uint32_t limit, uint32_t order, uint8_t kind)
{
	return (struct pool){ .free = limit,
			      .limit = limit,
			      .most_waiters = UINT32_MAX,
			      .order = order,
			      .kind = kind,
			      .waiting.before = goes_before };
}

void pools_init(struct pools *pools)
{
	*pools = (struct pools){ .open.before = has_better_claim };
}

void pools_fini(struct pools *pools)
{
	for (size_t i = 0; i < pools->all.count; i++)
		free(pools->all.items[i]);
	free(pools->all.items);
	names_fini(&pools->names);
}

int pools_add(struct pools *pools, const char *name, uint32_t limit)
{
	struct pool *pool = malloc(sizeof(*pool));
	int order = -ENOMEM;

	lock_acquire(&pools->lock);
	if (names_find(&pools->names, name) >= 0)
		order = -EEXIST;
	else if (pool && array_reserve(&pools->all, 1))
		order = names_add(&pools->names, name);
	if (order >= 0) {
		*pool = pool_make(limit, (uint32_t)order, POOL_SLOTS);
		*array_push(&pools->all) = pool;
	} else {
		free(pool);
	}
	lock_release(&pools->lock);
	return MIN(order, 0);
}

int pools_find(struct pools *pools, const struct names *names, struct pool **table)
{
	int order = 0;

	lock_acquire(&pools->lock);
	for (uint32_t i = 0; i < names_count(names) && order >= 0; i++) {
		order = names_find(&pools->names, names_get(names, i));
		if (order >= 0)
			table[i] = pools->all.items[order];
	}
	lock_release(&pools->lock);
	return MIN(order, 0);
}

/* `free` and `open` are relaxed throughout this file, because the lock orders them. */
static int64_t room_of(const struct pool *pool)
{
	return load(&pool->free, relaxed);
}

static int64_t add_room(struct pool *pool, int64_t slots)
{
	int64_t room = room_of(pool) + slots;

	store(&pool->free, room, relaxed);
	return room;
}

/* Update the heap of open pools after a change to @pool, and before any other pool changes. */
static void review(struct pools *pools, struct pool *pool)
{
	bool open = pool->waiting.top && room_of(pool) > 0;

	if (load(&pool->open, relaxed))
		heap_remove(&pools->open, &pool->node);
	store(&pool->open, open, relaxed);
	if (open)
		heap_add(&pools->open, &pool->node);
}

static struct pool *find(const struct pools *pools, const char *name)
{
	int order = names_find(&pools->names, name);

	return order < 0 ? NULL : pools->all.items[order];
}

int pools_resize(struct pools *pools, const char *name, uint32_t limit)
{
	lock_acquire(&pools->lock);

	struct pool *pool = find(pools, name);

	if (pool) {
		add_room(pool, (int64_t)limit - pool->limit);
		pool->limit = limit;
		review(pools, pool);
	}
	lock_release(&pools->lock);
	return pool ? 0 : -ENOENT;
}

int pools_limit_waiters(struct pools *pools, const char *name, uint32_t limit)
{
	lock_acquire(&pools->lock);

	struct pool *pool = find(pools, name);

	if (pool)
		pool->most_waiters = limit;
	lock_release(&pools->lock);
	return pool ? 0 : -ENOENT;
}

static struct claim **recent_like(struct pools *pools, const struct claim *claim)
{
	uint64_t rank = (uintptr_t)claim->pool + claim->seniority.age + claim->path_ns;

	return &pools->recent[rank * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
}

static void wait_in(struct pools *pools, struct claim *claim, struct pool *pool)
{
	claim->pool = pool;
	pool->waiters++;

	struct claim **recent = recent_like(pools, claim);

	heap_add_near(&pool->waiting, &claim->node,
		      *recent && (*recent)->pool == pool ? &(*recent)->node : NULL);
	*recent = claim;
	if (pool->waiting.top == &claim->node)
		review(pools, pool);
}

static void stop_waiting(struct pools *pools, struct claim *claim, struct pool *pool)
{
	struct claim **recent = recent_like(pools, claim);

	if (*recent == claim)
		*recent = NULL;
	pool->waiters--;
	heap_remove(&pool->waiting, &claim->node);
	review(pools, pool);
	claim->pool = NULL;
}

/* Of the pools that a claim has yet to take, the one with the least room. */
static struct pool *find_tightest(const struct claim *claim)
{
	struct pool *tightest = NULL;

	for (uint32_t i = 0; i < claim->set.count; i++) {
		struct pool *pool = pool_at(claim->set, i);

		if (!(*claim->held & pool->kind) &&
		    (!tightest || room_of(pool) < room_of(tightest)))
			tightest = pool;
	}
	invariant(tightest);
	return tightest;
}

static void take_all(struct pools *pools, const struct claim *claim)
{
	uint8_t held = *claim->held;

	for (uint32_t i = 0; i < claim->set.count; i++) {
		struct pool *pool = pool_at(claim->set, i);

		if (!(held & pool->kind) && !add_room(pool, -1))
			review(pools, pool);
		*claim->held |= pool->kind;
	}
}

bool pools_try(struct pools *pools, const struct claim *claim, uint32_t rivals)
{
	lock_acquire(&pools->lock);

	bool fits = !pools->open.top && room_of(find_tightest(claim)) > rivals;

	if (fits)
		take_all(pools, claim);
	lock_release(&pools->lock);
	return fits;
}

/* Whether the limits on waiters admit @claim. Those about to be granted a slot do not count. */
static bool may_wait(const struct claim *claim)
{
	for (uint32_t i = 0; i < claim->set.count && !claim->always_waits; i++) {
		const struct pool *pool = pool_at(claim->set, i);

		if (!(*claim->held & pool->kind) &&
		    pool->waiters >= MAX(room_of(pool), 0) + pool->most_waiters)
			return false;
	}
	return true;
}

bool pools_claim(struct pools *pools, struct claim *claim)
{
	lock_acquire(&pools->lock);

	bool waits = may_wait(claim);

	claim->arrival = pools->arrivals++;
	claim->pool = NULL;
	if (waits)
		wait_in(pools, claim, find_tightest(claim));
	lock_release(&pools->lock);
	return waits;
}

bool pools_withdraw(struct pools *pools, struct claim *claim)
{
	lock_acquire(&pools->lock);

	bool waiting = claim->pool;

	if (waiting)
		stop_waiting(pools, claim, claim->pool);
	lock_release(&pools->lock);
	return waiting;
}

bool pools_release(struct pools *pools, struct pool_set set, uint8_t *held, unsigned int kinds)
{
	bool wanted = false;

	kinds &= *held;
	if (!kinds)
		return false;
	*held &= (uint8_t)~kinds;
	lock_acquire(&pools->lock);
	for (uint32_t i = 0; i < set.count; i++) {
		struct pool *pool = pool_at(set, i);

		if (kinds & pool->kind) {
			add_room(pool, 1);
			if (pool->waiting.top)
				review(pools, pool);
			wanted |= load(&pool->open, relaxed);
		}
	}
	lock_release(&pools->lock);
	return wanted;
}

struct claim *pools_grant(struct pools *pools)
{
	struct claim *granted = NULL, **last = &granted;

	lock_acquire(&pools->lock);
	while (pools->open.top) {
		struct pool *pool = container_of(pools->open.top, struct pool, node);
		struct claim *claim = claim_of(pool->waiting.top);
		struct pool *tightest = find_tightest(claim);

		stop_waiting(pools, claim, pool);
		if (room_of(tightest) <= 0) {
			wait_in(pools, claim, tightest);
			continue;
		}
		take_all(pools, claim);
		*last = claim;
		last = &claim->next_granted;
	}
	*last = NULL;
	lock_release(&pools->lock);
	return granted;
}
