/* Walks the steps below a handler's targets, which have all ended. */
#include "cli/plan/told.h"

const char *const told_names[TOLD_COUNT + 1] = {
	[FAILED_ACTIONS] = "FAILED_ACTIONS",
	[FAILED_ITEMS] = "FAILED_ITEMS",
	[CHANGED_ACTIONS] = "CHANGED_ACTIONS",
	[CHANGED_ITEMS] = "CHANGED_ITEMS",
};

/* Lists of lines, each with no line twice. */
struct news {
	GString *lines[TOLD_COUNT];
	GHashTable *seen[TOLD_COUNT];
};

static void add_line(struct news *news, enum told list, const char *line)
{
	if (g_hash_table_add(news->seen[list], g_strdup(line)))
		g_string_append_printf(news->lines[list], "%s%s",
				       news->lines[list]->len ? "\n" : "", line);
}

/* Children speak for their parent where they can. Items are those of the outermost for_each. */
static void gather(struct news *news, const struct step *step, bool in_item)
{
	bool failed = step->state == DGR_STATE_FAILED;

	if (step->item && !in_item && (failed || step->changed))
		add_line(news, failed ? FAILED_ITEMS : CHANGED_ITEMS, step->item);
	if (failed ? !step->failures : step->changed && !step_is_parent(step)) {
		g_autofree char *path = step_path(step);

		add_line(news, failed ? FAILED_ACTIONS : CHANGED_ACTIONS, path);
	}
	for (size_t i = 0; i < step->family.count; i++)
		gather(news, &step->family.children[i], in_item || step->item);
}

void tell_handler(struct step *handler)
{
	const struct node *targets = handler->action->clauses[ON_FAILURE];
	struct news news;

	for (size_t i = 0; i < TOLD_COUNT; i++) {
		news.lines[i] = g_string_new(NULL);
		news.seen[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	}
	for (size_t i = 0; i < list_size(targets); i++)
		gather(&news, step_sibling(handler, list_item(targets, i)->text), false);
	g_strfreev(handler->told);
	handler->told = g_new0(char *, TOLD_COUNT + 1);
	for (size_t i = 0; i < TOLD_COUNT; i++) {
		handler->told[i] = g_string_free(news.lines[i], false);
		g_hash_table_unref(news.seen[i]);
	}
}
