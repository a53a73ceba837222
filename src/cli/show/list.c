/* What can be asked for: the top-level actions, and the parameters and secrets of every file. */
#include "cli/show/list.h"

#include "cli/base/text.h"

#define NAME_COLUMNS 22

static void print_row(FILE *file, const char *name, const char *text, const char *mark)
{
	g_autofree char *trimmed = g_strstrip(g_strdup(text));
	LOCAL_STRING(line);

	text_add_visible(line, name);
	add_repeated(line, ' ', NAME_COLUMNS - MIN(text_width(line->str), NAME_COLUMNS - 2));
	text_add_visible(line, trimmed);
	g_string_append_printf(line, "%s%s", *trimmed ? " " : "", mark);
	fprintf(file, "  %s\n", g_strchomp(line->str));
}

static void print_actions(const struct plan_file *root, FILE *file)
{
	g_autoptr(GHashTable) defaults = table_new();

	for (size_t i = 0; i < list_size(root->defaults); i++)
		g_hash_table_add(defaults, (void *)list_item(root->defaults, i)->text);
	fputs("Actions:\n", file);
	for (int i = 0; i < root->action_count; i++) {
		const struct action *action = &root->actions[i];

		print_row(file, action->name->text, action->summary ? action->summary->text : "",
			  g_hash_table_contains(defaults, action->name->text) ? "(default)" : "");
	}
}

/* Returns whether @name is new. The first is given the heading. */
static bool begin_param(GHashTable *seen, const char *name, FILE *file)
{
	if (!g_hash_table_size(seen))
		fputs("\nParameters:\n", file);
	return g_hash_table_add(seen, (void *)name);
}

void list_print(const struct plan *plan, FILE *file)
{
	g_autoptr(GHashTable) seen = table_new();

	print_actions(plan->root, file);
	for (size_t f = 0; f < plan->files->len; f++) {
		const struct node *params = ((struct plan_file *)plan->files->pdata[f])->params;

		for (size_t i = 0; params && i < params->count; i++) {
			const struct node *value = node_value(params, i);
			const char *name = node_key(params, i)->text;

			if (!begin_param(seen, name, file))
				continue;
			if (g_hash_table_contains(plan->secrets, name))
				print_row(file, name, "",
					  node_is_null(value) ? "(secret, required)" : "(secret)");
			else if (node_is_null(value))
				print_row(file, name, "", "(required)");
			else
				print_row(file, name, value->text, *value->text ? "" : "(empty)");
		}
	}

	g_autoptr(GList) secrets =
		g_list_sort(g_hash_table_get_keys(plan->secrets), (GCompareFunc)strcmp);

	for (const GList *name = secrets; name; name = name->next)
		if (begin_param(seen, name->data, file))
			print_row(file, name->data, "", "(secret)");
}
