/* Settings that look as if they would take effect, and do not. */
#include "cli/show/notices.h"

#include "cli/base/text.h"

#include <stdlib.h>
#include <string.h>

/* The largest pool that a step below @parent holds while it runs commands, or else @largest. */
static const struct pool *largest_pool(const struct plan *plan, const struct step *parent,
				       const struct pool *largest)
{
	for (size_t i = 0; i < parent->family.count; i++) {
		const struct step *step = &parent->family.children[i];
		const struct action *action = step->action;

		if (step->id == UNSET || !(action->run || action->plan))
			continue;
		for (size_t p = 0; p < list_size(action->pool); p++) {
			const struct pool *pool = g_hash_table_lookup(
				plan->pools_by_name, list_item(action->pool, p)->text);

			if (!largest || pool->limit > largest->limit)
				largest = pool;
		}
		largest = largest_pool(plan, step, largest);
	}
	return largest;
}

/* The most commands that one batch below @parent has, as far as that is known yet. */
static uint32_t largest_batch(const struct step *parent)
{
	uint32_t largest = 0;

	for (size_t i = 0; i < parent->family.count; i++) {
		const struct step *step = &parent->family.children[i];
		const struct action *action = step->action;
		uint32_t items = action->for_each ? step->family.leaves : UINT32_MAX;
		uint32_t below = largest_batch(step);

		largest = MAX(largest, below);
		if (step->id != UNSET && !step->item && action->run &&
		    (action->for_each || !action->batch.percent))
			largest = MAX(largest, MIN(items, amount_of(action->batch, items)));
	}
	return largest;
}

static void note_ignored_environment(const struct plan *plan)
{
	const struct node *params = plan->root->params;

	for (size_t i = 0; params && i < params->count; i++) {
		const char *name = node_key(params, i)->text, *inherited = getenv(name);

		if (inherited && strcmp(inherited, node_value(params, i)->text) != 0 &&
		    !g_hash_table_contains(plan->assignments, name) &&
		    !g_hash_table_contains(plan->secrets, name))
			complain("note: %s is a parameter, so its value in the environment is not "
				 "used; put %s=... after the plan",
				 name, name);
	}
}

void notices_print(const struct plan *plan, const struct step *root, int jobs)
{
	const struct pool *pool = plan->pools->len ? largest_pool(plan, root, NULL) : NULL;
	uint32_t batch = largest_batch(root);

	if (pool && pool->limit > jobs)
		complain("note: the pool '%s' allows %d at once, but -j is %d; pass -j %d to fill "
			 "it",
			 pool->name->text, pool->limit, jobs, pool->limit);
	else if (batch > (uint32_t)jobs)
		complain(
			"note: a batch has %u items, but -j is %d; pass -j %u to run them together",
			batch, jobs, batch);
	note_ignored_environment(plan);
}
