/* A selection is two floods over the file's links, so it costs no more than reading them. */
#include "cli/plan/selection.h"

#include "cli/base/text.h"

#include <stdlib.h>
#include <string.h>

/* One end of a link, in a list of those that an action has. */
struct neighbor {
	int action;
	enum clause clause;
	struct neighbor *next;
};

/* A set of actions, with a queue of the members whose neighbors have not been looked at. */
struct flood {
	bool *marked;
	int *queue;
	size_t head, tail;
};

struct selector {
	const struct plan_file *file;
	GPtrArray *memory;
	struct neighbor **targets, **waiters;
	struct flood selected;
};

static struct flood flood_new(const struct selector *selector)
{
	size_t count = (size_t)selector->file->action_count;

	return (struct flood){ .marked = own(selector->memory, g_malloc0(count)),
			       .queue = own(selector->memory, g_malloc0(count * sizeof(int))) };
}

static void flood_add(struct flood *flood, int action)
{
	if (!flood->marked[action])
		flood->queue[flood->tail++] = action;
	flood->marked[action] = true;
}

static void add_neighbor(GPtrArray *memory, struct neighbor **list, int action, enum clause clause)
{
	*list = own(memory, g_memdup2(&(struct neighbor){ action, clause, *list }, sizeof(**list)));
}

static void index_links(struct selector *selector)
{
	const struct plan_file *file = selector->file;
	size_t size = (size_t)file->action_count * sizeof(struct neighbor *);

	selector->targets = own(selector->memory, g_malloc0(size));
	selector->waiters = own(selector->memory, g_malloc0(size));
	for (size_t i = 0; i < file->links->len; i++) {
		const struct link *link = &g_array_index(file->links, struct link, i);

		add_neighbor(selector->memory, &selector->targets[link->action], link->target,
			     link->clause);
		add_neighbor(selector->memory, &selector->waiters[link->target], link->action,
			     link->clause);
	}
}

static void select_emitters(struct selector *selector, const struct node *wants, GHashTable *seen)
{
	for (size_t i = 0; i < list_size(wants); i++) {
		const char *event = list_item(wants, i)->text;
		const struct emitter *emitter = g_hash_table_lookup(selector->file->events, event);

		if (!table_add(seen, event, emitter))
			for (; emitter; emitter = emitter->next)
				flood_add(&selector->selected, emitter->action);
	}
}

/* The file has no cycle, so nothing reached from here is in a later wave than what waits for it. */
static void select_lower_waves(struct selector *selector, int wave)
{
	for (int i = 0; i < selector->file->action_count; i++)
		if (selector->file->actions[i].wave != UNSET &&
		    selector->file->actions[i].wave < wave)
			flood_add(&selector->selected, i);
}

static void select_prerequisites(struct selector *selector)
{
	struct flood *selected = &selector->selected;
	g_autoptr(GHashTable) seen_events = table_new();
	int last_wave = 0;

	while (selected->head < selected->tail) {
		int id = selected->queue[selected->head++];
		const struct action *action = &selector->file->actions[id];

		for (struct neighbor *target = selector->targets[id]; target; target = target->next)
			flood_add(selected, target->action);
		select_emitters(selector, action->wants, seen_events);
		last_wave = MAX(last_wave, action->wave);
		if (selected->head == selected->tail)
			select_lower_waves(selector, last_wave);
	}
}

/* The on-failure actions and what requires them, which the library makes cleanup actions. */
static const bool *find_failure_handlers(const struct selector *selector)
{
	struct flood handlers = flood_new(selector);

	for (int i = 0; i < selector->file->action_count; i++)
		if (list_size(selector->file->actions[i].clauses[ON_FAILURE]))
			flood_add(&handlers, i);
	while (handlers.head < handlers.tail) {
		struct neighbor *waiter = selector->waiters[handlers.queue[handlers.head++]];

		for (; waiter; waiter = waiter->next)
			if (waiter->clause == REQUIRE || waiter->clause == ON_CHANGE)
				flood_add(&handlers, waiter->action);
	}
	return handlers.marked;
}

static void select_cleanups(struct selector *selector)
{
	const bool *handlers = find_failure_handlers(selector);
	struct flood *selected = &selector->selected;

	for (selected->head = 0; selected->head < selected->tail;) {
		struct neighbor *waiter = selector->waiters[selected->queue[selected->head++]];

		for (; waiter; waiter = waiter->next)
			if (handlers[waiter->action] ||
			    selector->file->actions[waiter->action].cleanup)
				flood_add(selected, waiter->action);
	}
}

static void report_unknown(struct plan *plan, const char *name)
{
	GHashTable *names = plan->root->names;
	const char *parent = own(plan->memory, g_strndup(name, strcspn(name, "/")));
	const char *nearest = table_nearest(names, name);

	if (g_hash_table_lookup(names, parent))
		complain("only a top-level action can be selected: '%s', not '%s'", parent, name);
	else if (nearest)
		complain("the plan has no action named '%s'; did you mean '%s'?", name, nearest);
	else
		complain("the plan has no action named '%s'", name);
}

const bool *selection_make(struct plan *plan, char *const *names, size_t count)
{
	struct selector selector = { .file = plan->root, .memory = plan->memory };

	selector.selected = flood_new(&selector);
	for (size_t i = 0; i < count; i++) {
		const struct action *action = g_hash_table_lookup(plan->root->names, names[i]);

		if (!action) {
			report_unknown(plan, names[i]);
			return NULL;
		}
		flood_add(&selector.selected, (int)(action - plan->root->actions));
	}
	index_links(&selector);
	select_prerequisites(&selector);
	select_cleanups(&selector);
	return selector.selected.marked;
}
