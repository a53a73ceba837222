/* Parameters and secrets. A name that is secret in one file is secret in all. */
#include "cli/plan/params.h"

#include "cli/base/secrets.h"
#include "cli/base/text.h"
#include "cli/plan/handler_env.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool read_params(const struct pair *pair, void *out)
{
	const struct node *map = pair->value, *name;

	for (size_t i = 0; map->type == NODE_MAP && i < map->count; i++)
		if (!read_variable(&(struct pair){ pair->source, pair->key, node_key(map, i) },
				   &name))
			return false;
	return read_env(pair, out);
}

/* Goes @levels deep. Only aliases nest deeper, and what they name is visited where it is written.
 */
static void hide_values(GHashTable *names, const struct node *map, int levels)
{
	for (size_t i = 0; levels && map->type == NODE_MAP && i < map->count; i++) {
		const struct node *value = node_value(map, i);

		hide_values(names, value, levels - 1);
		if (value->type == NODE_SCALAR && !node_is_null(value) &&
		    g_hash_table_contains(names, node_key(map, i)->text))
			secrets_add(value->text);
	}
}

void params_find_secrets(struct plan *plan, const struct node *root)
{
	for (size_t i = 0; i < root->count; i++) {
		const struct node *names = node_value(root, i);
		/* A map is refused later, with an error that must not show its values. */
		bool map = names->type == NODE_MAP;

		if (strcmp(node_key(root, i)->text, "secrets") != 0 || node_is_null(names))
			continue;
		for (size_t n = 0; n < (map ? names->count : list_size(names)); n++) {
			const struct node *name = map ? node_key(names, n) : list_item(names, n);

			if (name->type == NODE_SCALAR)
				g_hash_table_add(plan->secrets, (void *)name->text);
		}
	}
	if (g_hash_table_size(plan->secrets))
		hide_values(plan->secrets, root, MAX_DOCUMENT_DEPTH);
}

static void claim(const struct source *source, GHashTable *claimed, const struct node *name)
{
	const struct node *first = table_add(claimed, name->text, name);

	if (first) {
		source_error(source, name->at, "the variable '%s' is given a value twice",
			     name->text);
		source_note(source, first->at, "it also gets one here");
	} else if (strcmp(name->text, "ITEM") == 0 ||
		   g_strv_contains(handler_env_names, name->text)) {
		source_error(source, name->at, "dagring itself sets '%s'; choose another name",
			     name->text);
	}
}

void params_check_names(const struct plan_file *file)
{
	g_autoptr(GHashTable) claimed = table_new();

	for (size_t i = 0; file->env && i < file->env->count; i++)
		table_add(claimed, node_key(file->env, i)->text, node_key(file->env, i));
	for (size_t i = 0; file->params && i < file->params->count; i++)
		claim(&file->source, claimed, node_key(file->params, i));
	for (int i = 0; i < file->action_count; i++)
		if (file->actions[i].output)
			claim(&file->source, claimed, file->actions[i].output);
}

bool is_assignment(const char *word)
{
	return name_length(word) && word[name_length(word)] == '=';
}

void params_assign(struct plan *plan, const char *word)
{
	size_t length = name_length(word);

	g_hash_table_insert(plan->assignments, g_strndup(word, length),
			    g_strdup(word + length + 1));
}

typedef void variable_visitor(const char *name, const char *value, void *arg);

static void visit_map(const struct node *map, variable_visitor *visit, void *arg)
{
	for (size_t i = 0; map && i < map->count; i++)
		visit(node_key(map, i)->text,
		      node_is_null(node_value(map, i)) ? NULL : node_value(map, i)->text, arg);
}

/* Visits every place that gives a variable a value. The value is NULL if it is not known yet. */
static void visit_variables(const struct plan *plan, variable_visitor *visit, void *arg)
{
	for (char **entry = environ; *entry; entry++) {
		g_autofree char *name = g_strndup(*entry, strcspn(*entry, "="));

		visit(name, getenv(name), arg);
	}
	for (size_t f = 0; f < plan->files->len; f++) {
		const struct plan_file *file = plan->files->pdata[f];

		visit_map(file->params, visit, arg);
		visit_map(file->env, visit, arg);
		for (int i = 0; i < file->action_count; i++) {
			visit_map(file->actions[i].env, visit, arg);
			if (file->actions[i].output)
				visit(file->actions[i].output->text, NULL, arg);
		}
	}
}

static void hide(const char *name, const char *value, void *secrets)
{
	if (g_hash_table_contains(secrets, name))
		secrets_add(value);
}

void params_hide_secrets(const struct plan *plan)
{
	GHashTableIter assignments;

	if (!g_hash_table_size(plan->secrets))
		return;
	visit_variables(plan, hide, plan->secrets);
	g_hash_table_iter_init(&assignments, plan->assignments);
	for (void *name, *value; g_hash_table_iter_next(&assignments, &name, &value);)
		hide(name, value, plan->secrets);
}

static void collect_name(const char *name, const char *value, void *names)
{
	(void)value;
	g_hash_table_add(names, g_strdup(name));
}

/* A secret need not be set. But if its name is misspelt, the real variable would be shown. */
bool params_check_secrets(const struct plan *plan)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GList) secrets = g_hash_table_get_keys(plan->secrets);
	g_autoptr(GPtrArray) unset = g_ptr_array_new();

	if (secrets)
		visit_variables(plan, collect_name, names);
	for (GList *secret = secrets; secret; secret = secret->next)
		if (!g_hash_table_remove(names, secret->data) &&
		    !g_hash_table_contains(plan->assignments, secret->data))
			g_ptr_array_add(unset, secret->data);
	for (size_t i = 0; i < unset->len; i++) {
		const char *name = unset->pdata[i], *nearest = table_nearest(names, name);

		if (nearest) {
			complain("the secret '%s' is not set, but '%s' is; correct the name, or "
				 "list both",
				 name, nearest);
			return false;
		}
	}
	return true;
}
