/* Events and the ends of waves are nodes too, so the graph's size is linear in the file's. */
#include "cli/plan/waits.h"

static void add_wait(GArray *edges, int waiter, int target, enum clause clause)
{
	struct wait wait = { .waiter = waiter, .target = target, .clause = clause };

	g_array_append_val(edges, wait);
}

/* This and add_waves() number their nodes from @count, and return the new count. */
static int add_events(const struct plan_file *file, GArray *edges, int count)
{
	g_autoptr(GHashTable) nodes = table_new();

	for (int action = 0; action < file->action_count; action++) {
		const struct node *wants = file->actions[action].wants;

		for (size_t i = 0; i < list_size(wants); i++) {
			const char *event = list_item(wants, i)->text;
			int node = GPOINTER_TO_INT(table_add(nodes, event, GINT_TO_POINTER(count)));

			add_wait(edges, action, node ?: count, BY_EVENT);
			if (node)
				continue;
			for (const struct emitter *emitter =
				     g_hash_table_lookup(file->events, event);
			     emitter; emitter = emitter->next)
				add_wait(edges, count, emitter->action, BY_EVENT);
			count++;
		}
	}
	return count;
}

static int by_wave(const void *a, const void *b)
{
	return (*(const struct action *const *)a)->wave - (*(const struct action *const *)b)->wave;
}

static int add_waves(const struct plan_file *file, GArray *edges, int count)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	int wave = UNSET, first_end = count;

	for (int i = 0; i < file->action_count; i++)
		if (file->actions[i].wave != UNSET)
			g_ptr_array_add(sorted, &file->actions[i]);
	g_ptr_array_sort(sorted, by_wave);
	for (size_t i = 0; i < sorted->len; i++) {
		const struct action *action = sorted->pdata[i];
		int id = (int)(action - file->actions);

		if (action->wave != wave && count++ > first_end)
			add_wait(edges, count - 1, count - 2, BY_WAVE);
		wave = action->wave;
		add_wait(edges, count - 1, id, BY_WAVE);
		if (count - 1 > first_end)
			add_wait(edges, id, count - 2, BY_WAVE);
	}
	return count;
}

static void mark_handlers(struct plan_file *file)
{
	g_autofree int *stack = g_new(int, (size_t)file->action_count);
	size_t depth = 0;

	for (int i = 0; i < file->action_count; i++) {
		file->actions[i].handler = file->actions[i].clauses[ON_FAILURE];
		if (file->actions[i].handler)
			stack[depth++] = i;
	}
	while (depth) {
		for (const struct wait *wait = file->waits.out[stack[--depth]]; wait;
		     wait = wait->out) {
			if (wait_is_strict(wait) && !file->actions[wait->waiter].handler) {
				file->actions[wait->waiter].handler = true;
				stack[depth++] = wait->waiter;
			}
		}
	}
}

const struct waits *waits_of(struct plan_file *file, GPtrArray *memory)
{
	struct waits *waits = &file->waits;

	if (waits->count)
		return waits;

	GArray *edges = g_array_new(false, false, sizeof(struct wait));

	for (size_t i = 0; i < file->links->len; i++) {
		const struct link *link = &g_array_index(file->links, struct link, i);

		add_wait(edges, link->action, link->target, link->clause);
	}
	waits->count = add_waves(file, edges, add_events(file, edges, file->action_count));
	waits->in = own(memory, g_new0(const struct wait *, (size_t)waits->count));
	waits->out = own(memory, g_new0(const struct wait *, (size_t)waits->count));
	for (size_t i = 0; i < edges->len; i++) {
		struct wait *wait = &g_array_index(edges, struct wait, i);

		wait->in = waits->in[wait->waiter];
		wait->out = waits->out[wait->target];
		waits->in[wait->waiter] = waits->out[wait->target] = wait;
	}
	own(memory, g_array_free(edges, false));
	mark_handlers(file);
	return waits;
}
