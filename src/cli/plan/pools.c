/* Declares pools, and sorts them topologically by "is held while the other is taken". */
#include "cli/plan/pools.h"

/* The pool that has this record must be added before @pool, because of the use at @at. */
struct pool_order {
	struct pool *pool;
	const struct source *source;
	struct place at;
	struct pool_order *next;
};

/* The pools that the ancestors of an action hold. */
struct holding {
	const struct node *pools;
	const struct holding *outer;
};

static struct pool *pool_at(const struct plan *plan, size_t index)
{
	return plan->pools->pdata[index];
}

static struct pool *pool_named(const struct plan *plan, const struct node *names, size_t index)
{
	return g_hash_table_lookup(plan->pools_by_name, list_item(names, index)->text);
}

static void declare(struct plan *plan, const struct pair *pair)
{
	struct pool *pool = own(plan->memory, g_malloc0(sizeof(*pool)));
	const struct pool *first = table_add(plan->pools_by_name, pair->key->text, pool);

	pool->name = pair->key;
	pool->source = pair->source;
	if (!first)
		g_ptr_array_add(plan->pools, pool);
	if (!pair->key->text[0] || pair->key->text[0] == '-')
		source_error(pair->source, pair->key->at,
			     "a pool's name cannot be empty or start with '-'");
	if (pair_integer(pair, 1, INT_MAX, &pool->limit) && first && first->limit != pool->limit) {
		source_error(pair->source, pair->value->at,
			     "the pool '%s' is shared by all the plans, so it has one size",
			     pair->key->text);
		source_note(first->source, first->name->at, "here that is %d", first->limit);
	}
}

void pools_declare(struct plan *plan, const struct source *source, const struct node *map)
{
	for (size_t i = 0; map && i < map->count; i++)
		declare(plan, &(struct pair){ source, node_key(map, i), node_value(map, i) });
}

/*
 * A pool that is first declared during the run is added after JOBS_POOL. By the order in pools.h,
 * the commands of a nested plan that held it could not take a slot of JOBS_POOL. So the pool of
 * such a plan @must_exist already.
 */
static void check_use(const struct plan *plan, const struct source *source, const struct node *name,
		      bool must_exist)
{
	const struct pool *pool = g_hash_table_lookup(plan->pools_by_name, name->text);

	if (pool && must_exist && !pool->added)
		source_error(
			source, name->at,
			"a nested plan can hold only a pool that was declared when the run began");
	if (pool)
		return;
	source_error(source, name->at, "unknown pool '%s'", name->text);
	if (source_gave_up(source))
		return;

	const char *nearest = table_nearest(plan->pools_by_name, name->text);

	if (!nearest)
		source_hint(source, "declare it at the top level: pools: {%s: 1}", name->text);
	source_suggest(source, nearest);
}

void pools_check_uses(struct plan *plan, size_t first_file)
{
	for (size_t f = first_file; f < plan->files->len; f++) {
		const struct plan_file *file = plan->files->pdata[f];

		for (int a = 0; a < file->action_count; a++)
			for (size_t i = 0; i < list_size(file->actions[a].pool); i++)
				check_use(plan, &file->source, list_item(file->actions[a].pool, i),
					  first_file && file->actions[a].plan);
	}
}

static bool is_held(const struct plan *plan, const struct holding *held, const struct pool *pool)
{
	for (; held; held = held->outer)
		for (size_t i = 0; i < list_size(held->pools); i++)
			if (pool_named(plan, held->pools, i) == pool)
				return true;
	return false;
}

static void order_after(struct plan *plan, const struct holding *held, struct pool_order order)
{
	if (is_held(plan, held, order.pool))
		return;
	for (; held; held = held->outer) {
		for (size_t i = 0; i < list_size(held->pools); i++) {
			struct pool *earlier = pool_named(plan, held->pools, i);

			/* Most uses repeat the one before. */
			if (earlier->successors && earlier->successors->pool == order.pool)
				continue;
			order.next = earlier->successors;
			earlier->successors = own(plan->memory, g_memdup2(&order, sizeof(order)));
			order.pool->predecessors++;
		}
	}
}

static void collect_orders(struct plan *plan, const struct plan_file *file,
			   const struct holding *held)
{
	for (int a = 0; a < file->action_count; a++) {
		const struct action *action = &file->actions[a];

		if (action->for_each && !list_size(action->for_each))
			continue;
		for (size_t i = 0; i < list_size(action->pool); i++)
			order_after(plan, held,
				    (struct pool_order){ pool_named(plan, action->pool, i),
							 &file->source,
							 list_item(action->pool, i)->at, NULL });
		if (action->nested)
			collect_orders(plan, action->nested,
				       &(struct holding){ action->pool, held });
	}
}

/* A pool that still has predecessors after the sort is on a cycle, or follows one. */
static void report_deadlock(const struct plan *plan)
{
	bool first = true;

	for (size_t i = 0; i < plan->pools->len; i++) {
		const struct pool *pool = pool_at(plan, i);
		const struct pool_order *order = pool->predecessors ? pool->successors : NULL;

		if (order && first)
			source_error(
				pool->source, pool->name->at,
				"nested plans take pools in opposite orders, and could deadlock");
		first &= !order;
		for (; order; order = order->next)
			source_note(order->source, order->at, "'%s' is taken while '%s' is held",
				    order->pool->name->text, pool->name->text);
	}
}

bool pools_sort(struct plan *plan)
{
	struct pool **sorted = own(plan->memory, g_new(struct pool *, plan->pools->len));
	size_t count = 0;

	collect_orders(plan, plan->root, NULL);
	for (size_t i = 0; i < plan->pools->len; i++)
		if (!pool_at(plan, i)->predecessors)
			sorted[count++] = pool_at(plan, i);
	for (size_t i = 0; i < count; i++)
		for (struct pool_order *order = sorted[i]->successors; order; order = order->next)
			if (--order->pool->predecessors == 0)
				sorted[count++] = order->pool;
	if (count < plan->pools->len) {
		report_deadlock(plan);
		return false;
	}
	for (size_t i = 0; i < count; i++)
		plan->pools->pdata[i] = sorted[i];
	return true;
}

int pools_add(const struct plan *plan, struct dgr_executor *executor)
{
	for (size_t i = 0; i < plan->pools->len; i++) {
		struct pool *pool = pool_at(plan, i);

		/* One with no size is from a rewritten file that was refused. */
		if (pool->added || !pool->limit)
			continue;

		int err = dgr_executor_add_pool(executor, pool->name->text, (uint32_t)pool->limit);

		if (err < 0)
			return err;
		pool->added = true;
	}
	return 0;
}
