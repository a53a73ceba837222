/* A parent's children are rebuilt when it starts: only then are its lines, or its file, known. */
#include "cli/run/children.h"

#include "cli/base/secrets.h"
#include "cli/plan/inputs.h"
#include "cli/plan/params.h"
#include "cli/plan/pools.h"
#include "cli/plan/variables.h"
#include "cli/run/context.h"

#include <stdlib.h>
#include <string.h>

/* Lines may come from a file that was saved on Windows, or typed with blanks at their ends. */
static void add_lines(GPtrArray *items, GHashTable *seen, char *text)
{
	char *rest;

	if (g_str_has_prefix(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
		if (*g_strchomp(line) && g_hash_table_add(seen, line))
			g_ptr_array_add(items, line);
}

static bool expand_lines(struct context *context, struct step *step)
{
	struct plan *plan = context->builder->plan;
	const struct node *names = step->action->for_each_line;
	g_autoptr(GHashTable) variables = variables_of(plan, step);
	g_autoptr(GHashTable) seen = table_new();
	g_autoptr(GPtrArray) items = g_ptr_array_new();

	for (size_t i = 0; i < list_size(names); i++) {
		const struct variable *variable =
			g_hash_table_lookup(variables, list_item(names, i)->text);

		/* A dry run has no outputs, so the placeholder items stay. */
		if (context->console->dry_run && variable && !variable->value)
			return true;
		if (variable && variable->conflict) {
			g_autofree char *problem = variable_problem(variable);

			return step_set_cause(step, "%s", problem);
		}
		if (!variable || !variable->value)
			continue;
		if (secrets_occur_in(variable->value))
			return step_set_cause(step,
					      "%s holds a secret, and items are shown by name",
					      variable->name);
		add_lines(items, seen, own(plan->memory, g_strdup(variable->value)));
	}
	for (const char *const *item = step->named_items; item && *item; item++)
		if (!g_hash_table_contains(seen, *item))
			return step_set_cause(step, "it has no item '%s'", *item);
	return rebuild_with_items(context->builder, step, items) ||
	       step_set_cause(step, "it has too many items");
}

static bool refresh_file(struct context *context, struct step *step)
{
	struct plan *plan = context->builder->plan;
	size_t depth = 0;

	for (const struct step *above = step; above->parent; above = above->parent)
		depth += !above->item;

	struct plan_file *file = plan_reload(plan, step->action->nested, depth);

	if (file == step->family.file)
		return true;
	params_hide_secrets(plan);
	if (file && pools_add(plan, context->executor) == 0 &&
	    rebuild_with_file(context->builder, step, file) && inputs_check(plan, step, true))
		return true;
	/* Otherwise a retry of an enclosing plan would find it unchanged, and run it unchecked. */
	step->family.file = NULL;
	return step_set_cause(step, "%s has changed since the run began, and is not valid",
			      step->action->nested->source.path);
}

/* Errors in a plan are shown as the step's output. */
static bool prepare_children(struct context *context, struct step *step)
{
	struct diagnostics *diagnostics = &context->builder->plan->diagnostics;
	struct diagnostics usual = *diagnostics;
	char *said;
	size_t size;

	*diagnostics = (struct diagnostics){ .out = open_memstream(&said, &size) };
	if (!diagnostics->out)
		out_of_memory();

	bool prepared =
		step_does_work(step) ? refresh_file(context, step) : expand_lines(context, step);

	fclose(diagnostics->out);
	*diagnostics = usual;
	output_add(context->console, step->activity->output, said, size);
	free(said);
	return prepared;
}

int64_t children_run(struct dgr_task *task, void *arg)
{
	struct context *context = dgr_task_data(task);
	struct step *step = arg;

	g_clear_pointer(&step->cause, g_free);
	if ((step_does_work(step) || step->action->for_each_line) &&
	    !prepare_children(context, step)) {
		dgr_task_no_retry(task);
		return -EINVAL;
	}
	return dgr_task_child(task, step->family.graph, context);
}
