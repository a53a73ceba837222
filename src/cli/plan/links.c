/* Resolves the names of actions and events, and says where a cycle was written. */
#include "cli/plan/links.h"

#include "cli/plan/waits.h"

#include <string.h>

#define MAX_CYCLE_NOTES 8

static void report_unknown(const struct source *source, const struct node *name, GHashTable *known,
			   const char *problem)
{
	source_error(source, name->at, "%s '%s'", problem, name->text);
	if (source_gave_up(source))
		return;

	const char *nearest = table_nearest(known, name->text);

	if (!nearest && strpbrk(name->text, ", "))
		source_hint(source, "several names go in a list: [first, second]");
	source_suggest(source, nearest);
}

static int find_action(const struct plan_file *file, const struct node *name)
{
	const struct action *action = g_hash_table_lookup(file->names, name->text);

	if (!action)
		report_unknown(&file->source, name, file->names, "this file has no action named");
	return action ? (int)(action - file->actions) : UNSET;
}

static void resolve_clause(struct plan_file *file, int action, enum clause clause)
{
	const struct node *names = file->actions[action].clauses[clause];

	for (size_t i = 0; i < list_size(names); i++) {
		const struct node *name = list_item(names, i);
		struct link link = { action, find_action(file, name), clause, name->at };

		if (clause == REQUIRE_IN)
			link = (struct link){ link.target, action, REQUIRE, name->at };
		g_array_append_val(file->links, link);
	}
}

static void add_emitter(struct plan_file *file, int action, GPtrArray *memory)
{
	const struct node *events = file->actions[action].emits;

	for (size_t i = 0; i < list_size(events); i++) {
		const char *event = list_item(events, i)->text;
		struct emitter emitter = { action, g_hash_table_lookup(file->events, event) };

		g_hash_table_insert(file->events, (void *)event,
				    own(memory, g_memdup2(&emitter, sizeof(emitter))));
	}
}

static void check_wants(const struct plan_file *file, const struct node *events)
{
	for (size_t i = 0; i < list_size(events); i++)
		if (!g_hash_table_lookup(file->events, list_item(events, i)->text))
			report_unknown(&file->source, list_item(events, i), file->events,
				       "no action in this file emits");
}

static void check_defaults(struct plan_file *file, GPtrArray *memory)
{
	for (size_t i = 0; i < list_size(file->defaults); i++) {
		const struct node *name = list_item(file->defaults, i);
		int action = find_action(file, name);

		if (file->source.diagnostics->errors)
			continue;
		waits_of(file, memory);
		if (file->actions[action].handler) {
			source_error(&file->source, name->at,
				     "'%s' is for failures, so it cannot be a default", name->text);
			source_hint(&file->source,
				    "it comes along with the actions that it watches");
		}
	}
}

void links_resolve(struct plan_file *file, const struct node *goal, GPtrArray *memory)
{
	for (int action = 0; action < file->action_count; action++)
		add_emitter(file, action, memory);
	for (int action = 0; action < file->action_count; action++) {
		for (enum clause clause = 0; clause < CLAUSE_COUNT; clause++)
			resolve_clause(file, action, clause);
		check_wants(file, file->actions[action].wants);
	}
	file->goal = goal ? find_action(file, goal) : UNSET;
	check_defaults(file, memory);
}

/* Notes why @waiter waits for @target: by name, by an event, or else by their waves. */
static void note_wait(const struct plan_file *file, int waiter, int target)
{
	const struct action *action = &file->actions[waiter], *other = &file->actions[target];
	const struct link *links = &g_array_index(file->links, struct link, 0);
	const char *name = action->name->text, *other_name = other->name->text;

	for (size_t i = 0; i < file->links->len; i++) {
		if (links[i].action == waiter && links[i].target == target) {
			source_note(&file->source, links[i].at, "'%s' waits for '%s'", name,
				    other_name);
			return;
		}
	}
	for (size_t i = 0; i < list_size(action->wants); i++) {
		const struct node *event = list_item(action->wants, i);
		const struct emitter *emitter = g_hash_table_lookup(file->events, event->text);

		while (emitter && emitter->action != target)
			emitter = emitter->next;
		if (emitter) {
			source_note(&file->source, event->at, "'%s' wants an event that '%s' emits",
				    name, other_name);
			return;
		}
	}
	source_note(&file->source, action->name->at, "'%s', in wave %d, waits for '%s', in wave %d",
		    name, action->wave, other_name, other->wave);
}

void links_report_cycle(const struct plan_file *file, const int *actions, size_t count)
{
	const struct node *first = file->actions[actions[0]].name;
	LOCAL_STRING(path);

	for (size_t i = count; i > 0; i--)
		g_string_append_printf(path, "%s -> ",
				       file->actions[actions[i % count]].name->text);
	source_error(&file->source, first->at, "dependency cycle: %s%s", path->str, first->text);
	for (size_t i = count; i > 0 && count - i < MAX_CYCLE_NOTES; i--)
		note_wait(file, actions[i % count], actions[i - 1]);
}
