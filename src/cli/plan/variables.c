/* Layers are added from the innermost outwards, and the first value of a name stands. */
#include "cli/plan/variables.h"

#include "cli/plan/handler_env.h"
#include "cli/plan/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scope {
	const struct plan *plan;
	GHashTable *table;
	unsigned int layer;
};

/* Adds @wanted, unless its name is taken. Returns the variable that has the name. */
static struct variable *declare(const struct scope *scope, struct variable wanted)
{
	struct variable *variable = g_hash_table_lookup(scope->table, wanted.name);

	if (variable)
		return variable;
	variable = g_memdup2(&wanted, sizeof(wanted));
	variable->name = g_strdup(wanted.name);
	variable->layer = scope->layer;
	g_hash_table_insert(scope->table, (void *)variable->name, variable);
	return variable;
}

static void declare_text(const struct scope *scope, const char *name, const char *value,
			 enum origin origin)
{
	declare(scope, (struct variable){ .name = name, .value = value, .origin = origin });
}

static void declare_env(const struct scope *scope, const struct node *env)
{
	for (size_t i = 0; env && i < env->count; i++)
		declare_text(scope, node_key(env, i)->text, node_value(env, i)->text, FROM_PLAN);
}

static const char *assigned(const struct scope *scope, const char *name)
{
	return g_hash_table_lookup(scope->plan->assignments, name);
}

/*
 * Declares the outputs of @action and of the plan that it includes. @step is @action's own, or the
 * nearest above it where none was built. @source is the producer that the reader waits for.
 */
static void declare_outputs(const struct scope *scope, const struct step *step,
			    const struct action *action, const struct step *source)
{
	const struct plan_file *nested =
		step->action == action && step->family.file ? step->family.file : action->nested;

	for (size_t i = 0; nested && i < nested->producer_count; i++)
		declare_outputs(scope,
				nested == step->family.file
					? &step->family.children[nested->producers[i]]
					: step,
				&nested->actions[nested->producers[i]], source);
	if (!action->output)
		return;

	const char *name = action->output->text;
	const char *value = (source->id == UNSET ? assigned(scope, name) : NULL) ?: step->output;
	struct variable *variable =
		declare(scope, (struct variable){ name, value, FROM_OUTPUT, .source = step });

	/* An inner layer's value just hides this one. Two values in one layer conflict. */
	if (!value || variable->layer != scope->layer)
		return;
	if (variable->value && strcmp(variable->value, value) != 0)
		variable->conflict = step;
	else if (!variable->value)
		*variable = (struct variable){ variable->name, value, FROM_OUTPUT, .source = step,
					       .layer = scope->layer };
}

static void declare_layer(struct scope *scope, const struct step *step)
{
	const struct plan_file *file = step->file;

	for (size_t i = 0; step->action->clauses[ON_FAILURE] && i < HANDLER_ENV_COUNT; i++) {
		const char *value = assigned(scope, handler_env_names[i])
					    ?: step->handler_env ? step->handler_env[i]
								 : "";

		declare(scope, (struct variable){ handler_env_names[i], value, FROM_HANDLER_ENV,
						  .source = step });
	}
	declare_env(scope, step->action->env);
	scope->layer++;
	for (size_t i = 0; i < file->producer_count; i++) {
		const struct step *producer = &step->parent->family.children[file->producers[i]];

		if (outputs_reach(file, i, step->action))
			declare_outputs(scope, producer, producer->action, producer);
	}
	scope->layer++;
	declare_env(scope, file->env);
	for (size_t i = 0; file->params && i < file->params->count; i++) {
		const char *name = node_key(file->params, i)->text;

		if (assigned(scope, name))
			declare_text(scope, name, assigned(scope, name), FROM_PARAMS);
	}
}

/* Defaults go by the outermost file first, and yield to any other value that a plan gives. */
static void declare_defaults(const struct scope *scope, const struct step *step)
{
	if (!step->parent)
		return;

	const struct node *params = step->file->params;

	declare_defaults(scope, step->parent);
	for (size_t i = 0; params && i < params->count; i++) {
		const char *name = node_key(params, i)->text;
		const char *value =
			node_is_null(node_value(params, i)) ? NULL : node_value(params, i)->text;

		/* Others can see a command line, so a secret may come from the environment. */
		if (g_hash_table_contains(scope->plan->secrets, name))
			value = getenv(name) ?: value;
		declare_text(scope, name, value, FROM_PARAMS);
	}
}

static void declare_inherited(const struct scope *scope)
{
	GHashTableIter assignments;

	g_hash_table_iter_init(&assignments, scope->plan->assignments);
	for (void *name, *value; g_hash_table_iter_next(&assignments, &name, &value);)
		if (g_hash_table_contains(scope->plan->secrets, name))
			declare_text(scope, name, value, FROM_ENVIRONMENT);
	for (char **entry = environ; *entry; entry++) {
		const char *equals = strchrnul(*entry, '=');
		g_autofree char *name = g_strndup(*entry, (size_t)(equals - *entry));

		declare_text(scope, name, *equals ? equals + 1 : NULL, FROM_ENVIRONMENT);
	}
}

/* Any word counts: $NAME is only the shell's way, and "docker run -e NAME" is another. */
static void mark_named(GHashTable *table, const char *text)
{
	LOCAL_STRING(word);

	for (size_t length; *text; text += MAX(length, 1)) {
		length = name_length(text);
		add_bytes(g_string_truncate(word, 0), text, length);

		struct variable *variable = length ? g_hash_table_lookup(table, word->str) : NULL;

		if (variable)
			variable->named = true;
	}
}

static void mark_iterated(GHashTable *table, const struct node *names)
{
	for (size_t i = 0; i < list_size(names); i++) {
		struct variable *variable = g_hash_table_lookup(table, list_item(names, i)->text);

		if (variable)
			variable->iterated = true;
	}
}

GHashTable *variables_of(const struct plan *plan, const struct step *step)
{
	struct scope scope = { plan, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
			       0 };

	for (const struct step *layer = step; layer->parent; layer = layer->parent) {
		if (layer->item)
			declare_text(&scope, "ITEM", layer->item, FROM_PLAN);
		else
			declare_layer(&scope, layer);
	}
	declare_defaults(&scope, step);
	/* The inherited PWD is our own directory. Only a shell would notice that it is wrong. */
	declare_text(&scope, "PWD", step->directory, FROM_PLAN);
	declare_inherited(&scope);
	for (size_t i = 0; i < list_size(step->action->run); i++)
		mark_named(scope.table, list_item(step->action->run, i)->text);
	for (const struct step *layer = step; layer->parent; layer = layer->parent)
		mark_iterated(scope.table, layer->action->for_each_line);
	return scope.table;
}

char *variable_problem(const struct variable *variable)
{
	if (variable->conflict) {
		g_autofree char *one = step_path(variable->source),
				*other = step_path(variable->conflict);

		return g_strdup_printf("%s has one value from %s and another from %s",
				       variable->name, one, other);
	}
	if (variable->value && strlen(variable->name) + 1 + strlen(variable->value) > MAX_STRING)
		return g_strdup_printf("%s is over the limit of 128 KiB for a variable",
				       variable->name);
	return NULL;
}
