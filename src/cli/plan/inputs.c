/* Checks the steps' variables. Working them out is slow, so it is done only where needed. */
#include "cli/plan/inputs.h"

#include "cli/base/text.h"
#include "cli/plan/handler_env.h"
#include "cli/plan/variables.h"

/* Whether the selection leaves out all the actions that a handler watches. */
static bool watches_nothing(const struct step *handler)
{
	const struct node *targets = handler->action->clauses[ON_FAILURE];

	for (size_t i = 0; i < list_size(targets); i++)
		if (step_sibling(handler, list_item(targets, i)->text)->id != UNSET)
			return false;
	return true;
}

static bool has_handler_env_assigned(const struct plan *plan)
{
	for (size_t i = 0; i < HANDLER_ENV_COUNT; i++)
		if (g_hash_table_contains(plan->assignments, handler_env_names[i]))
			return true;
	return false;
}

static void check_line_source(const struct plan *plan, const struct step *step,
			      const struct node *name, GHashTable *variables, bool to_run)
{
	const struct source *source = &step->file->source;
	const struct variable *variable = g_hash_table_lookup(variables, name->text);

	if (g_hash_table_contains(plan->secrets, name->text)) {
		source_error(source, name->at, "'%s' is a secret, and items are shown by name",
			     name->text);
	} else if (!variable) {
		source_error(source, name->at, "'%s' has no variable named '%s'",
			     step->action->name->text, name->text);
		source_suggest(source, table_nearest(variables, name->text));
		source_hint(source,
			    "require the action that has it as 'output', or add it to 'params'");
	} else if (to_run && variable->origin == FROM_HANDLER_ENV &&
		   watches_nothing(variable->source) && !has_handler_env_assigned(plan)) {
		source_error(source, name->at,
			     "nothing that '%s' watches will run, so it would have no items",
			     variable->source->label);
		source_hint(source, "give them on the command line: %s=...", name->text);
	}
}

static void check_item_is_no_variable(const struct step *step, GHashTable *variables)
{
	const struct node *item = step->action->for_each;
	const struct variable *variable = g_hash_table_lookup(variables, item->text);

	if (!variable || variable->origin == FROM_ENVIRONMENT)
		return;
	source_error(&step->file->source, item->at,
		     "'for_each' would take the name '%s' for its one item", item->text);
	source_hint(&step->file->source, "for the lines of that variable, use 'for_each_line'");
}

static void check_params(const struct plan_file *file, GHashTable *variables)
{
	for (size_t i = 0; i < file->params->count; i++) {
		const struct node *name = node_key(file->params, i);
		const struct variable *variable = g_hash_table_lookup(variables, name->text);

		if (variable->origin == FROM_PARAMS && !variable->value) {
			source_error(&file->source, name->at, "the parameter '%s' has no default",
				     name->text);
			source_hint(&file->source, "give it on the command line: %s=...",
				    name->text);
		}
	}
}

/* An empty value in place of an output that was left out could do harm. */
static void check_outputs(const struct step *step, GHashTable *variables)
{
	GHashTableIter all;

	g_hash_table_iter_init(&all, variables);
	for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
		const struct variable *variable = value;

		if (variable->origin != FROM_OUTPUT || variable->value ||
		    variable->source->id != UNSET || !(variable->named || variable->iterated))
			continue;
		source_error(&step->file->source, step->action->name->at,
			     "'%s' needs %s from '%s', which is not selected",
			     step->action->name->text, variable->name, variable->source->label);
		source_hint(&step->file->source,
			    "select that too, or give %s=... on the command line", variable->name);
	}
}

/* @partial: @parent is in a selection, which may have left out an action whose output it needs. */
static void check_family(const struct plan *plan, const struct step *parent, bool to_run,
			 bool partial)
{
	const struct plan_file *file = parent->family.file;
	bool has_params = to_run && file && file->params;

	for (size_t i = 0; i < parent->family.count && !plan->diagnostics.errors; i++) {
		const struct step *step = &parent->family.children[i];
		const struct action *action = step->action;
		const struct node *lines = step->item ? NULL : action->for_each_line;
		bool one_item = !step->item && action->for_each &&
				action->for_each->type == NODE_SCALAR &&
				!action->for_each->verbatim;
		bool in_selection = partial || (to_run && step->role >= ROLE_REQUIRED &&
						step->file->producer_count);

		if (step->id == UNSET)
			continue;

		g_autoptr(GHashTable) variables = has_params || lines || one_item || in_selection
							  ? variables_of(plan, step)
							  : NULL;

		if (has_params)
			check_params(file, variables);
		/* One step stands for the rest, unless its "env" or an output may give the value.
		 */
		has_params = has_params && (action->env || file->producer_count);
		for (size_t l = 0; l < list_size(lines); l++)
			check_line_source(plan, step, list_item(lines, l), variables, to_run);
		if (one_item)
			check_item_is_no_variable(step, variables);
		if (in_selection)
			check_outputs(step, variables);
		check_family(plan, step, to_run, in_selection);
	}
}

bool inputs_check(const struct plan *plan, const struct step *parent, bool to_run)
{
	check_family(plan, parent, to_run, false);
	return !plan->diagnostics.errors;
}

static void add_outputs(GHashTable *names, const struct action *action)
{
	if (action->output)
		g_hash_table_add(names, (void *)action->output->text);
	for (size_t i = 0; action->nested && i < action->nested->producer_count; i++)
		add_outputs(names, &action->nested->actions[action->nested->producers[i]]);
}

/* What NAME=value may set: parameters, secrets, and what unselected actions would have set. */
static GHashTable *assignable_names(const struct plan *plan, const struct step *root)
{
	GHashTable *names = table_new();

	for (size_t f = 0; f < plan->files->len; f++) {
		const struct plan_file *file = plan->files->pdata[f];

		for (size_t i = 0; file->params && i < file->params->count; i++)
			g_hash_table_add(names, (void *)node_key(file->params, i)->text);
		for (size_t i = 0; i < list_size(file->secrets); i++)
			g_hash_table_add(names, (void *)list_item(file->secrets, i)->text);
	}
	for (size_t i = 0; i < root->family.count; i++) {
		const struct step *step = &root->family.children[i];

		if (step->id == UNSET)
			add_outputs(names, step->action);
		else if (step->action->clauses[ON_FAILURE] && watches_nothing(step))
			for (size_t t = 0; t < HANDLER_ENV_COUNT; t++)
				g_hash_table_add(names, (void *)handler_env_names[t]);
	}
	return names;
}

bool inputs_check_assignments(const struct plan *plan, const struct step *root)
{
	g_autoptr(GList) given = g_hash_table_get_keys(plan->assignments);
	g_autoptr(GHashTable) known = given ? assignable_names(plan, root) : NULL;

	for (GList *name = given; name; name = name->next) {
		if (g_hash_table_contains(known, name->data))
			continue;

		const char *nearest = table_nearest(known, name->data);

		if (nearest)
			complain("the plan has no parameter '%s'; did you mean '%s'?",
				 (char *)name->data, nearest);
		else
			complain(
				"the plan has no parameter '%s'; 'dagring list' shows those it has",
				(char *)name->data);
		return false;
	}
	return true;
}
