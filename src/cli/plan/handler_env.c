/* Walks the steps below a handler's targets, which have all ended. */
#include "cli/plan/handler_env.h"

const char *const handler_env_names[HANDLER_ENV_COUNT + 1] = {
	[FAILED_ACTIONS] = "FAILED_ACTIONS",
	[FAILED_ITEMS] = "FAILED_ITEMS",
	[CHANGED_ACTIONS] = "CHANGED_ACTIONS",
	[CHANGED_ITEMS] = "CHANGED_ITEMS",
};

/* Lists of lines, each with no line twice. */
struct lists {
	GString *lines[HANDLER_ENV_COUNT];
	GHashTable *seen[HANDLER_ENV_COUNT];
};

static void add_line(struct lists *lists, enum handler_env list, const char *line)
{
	if (g_hash_table_add(lists->seen[list], g_strdup(line)))
		g_string_append_printf(lists->lines[list], "%s%s",
				       lists->lines[list]->len ? "\n" : "", line);
}

/* A parent is listed only if it failed and no child did. Items are the outermost for_each's. */
static void gather(struct lists *lists, const struct step *step, bool in_item)
{
	bool failed = step->state == DGR_STATE_FAILED;

	if (step->item && !in_item && (failed || step->changed))
		add_line(lists, failed ? FAILED_ITEMS : CHANGED_ITEMS, step->item);
	if (failed ? !step->failures : step->changed && !step_is_parent(step)) {
		g_autofree char *path = step_path(step);

		add_line(lists, failed ? FAILED_ACTIONS : CHANGED_ACTIONS, path);
	}
	for (size_t i = 0; i < step->family.count; i++)
		gather(lists, &step->family.children[i], in_item || step->item);
}

void handler_env_fill(struct step *handler)
{
	const struct node *targets = handler->action->clauses[ON_FAILURE];
	struct lists lists;

	for (size_t i = 0; i < HANDLER_ENV_COUNT; i++) {
		lists.lines[i] = g_string_new(NULL);
		lists.seen[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	}
	for (size_t i = 0; i < list_size(targets); i++)
		gather(&lists, step_sibling(handler, list_item(targets, i)->text), false);
	g_strfreev(handler->handler_env);
	handler->handler_env = g_new0(char *, HANDLER_ENV_COUNT + 1);
	for (size_t i = 0; i < HANDLER_ENV_COUNT; i++) {
		handler->handler_env[i] = g_string_free(lists.lines[i], false);
		g_hash_table_unref(lists.seen[i]);
	}
}
