/* Starts a step's command and judges its exit. Values reach it only through the environment. */
#include "cli/run/command.h"

#include "cli/show/console.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct attempt {
	struct step *step;
	struct dgr_error error;
};

/* Built from the innermost layer outwards, so the first value of a name stands. */
struct environment {
	GPtrArray *memory;
	GHashTable *names;
	GPtrArray *entries; /* of "NAME=value" */
};

static void declare(struct environment *environment, const char *name, const char *value)
{
	if (table_add(environment->names, name, value))
		return;

	const char *entry = own(environment->memory, g_strdup_printf("%s=%s", name, value));

	g_ptr_array_add(environment->entries, (void *)entry);
}

static void declare_all(struct environment *environment, const struct node *env)
{
	for (size_t i = 0; env && i < env->count; i++)
		declare(environment, node_key(env, i)->text, node_value(env, i)->text);
}

static void inherit(struct environment *environment)
{
	for (char **entry = environ; *entry; entry++)
		if (!g_hash_table_lookup(
			    environment->names,
			    own(environment->memory, g_strndup(*entry, strcspn(*entry, "=")))))
			g_ptr_array_add(environment->entries, *entry);
	g_ptr_array_add(environment->entries, NULL);
}

static const char *const *environment_of(const struct step *step, GPtrArray *memory)
{
	struct environment environment = { memory, table_new(), g_ptr_array_new() };

	for (const struct step *layer = step; layer->action; layer = layer->parent) {
		if (layer->item) {
			declare(&environment, "ITEM", layer->item);
		} else {
			declare_all(&environment, layer->action->env);
			declare_all(&environment, layer->file->env);
		}
	}
	/* A shell would correct this itself, but other programs believe it. */
	declare(&environment, "PWD", step->directory);
	inherit(&environment);

	g_hash_table_unref(environment.names);
	return own(memory, g_ptr_array_free(environment.entries, false));
}

static const char *const *argv_of(const struct node *run, GPtrArray *memory)
{
	const char **argv = own(memory, g_new0(const char *, list_size(run) + 4));
	size_t count = 0;

	if (run->type == NODE_SCALAR) {
		argv[count++] = "/bin/sh";
		argv[count++] = "-ec";
	}
	for (size_t i = 0; i < list_size(run); i++)
		argv[count++] = list_item(run, i)->text;
	return argv;
}

static void on_output(struct dgr_task *task, enum dgr_stream stream, const char *bytes, size_t size,
		      void *arg)
{
	const struct command_context *context = dgr_task_data(task);

	(void)stream;
	console_output(context->console, arg, bytes, size);
}

static int64_t judge_exit(struct dgr_task *task, int64_t result, void *arg)
{
	const struct attempt *attempt = arg;
	struct step *step = attempt->step;
	bool exited = (result == 0 || result == DGR_PROCESS_FAILED) && step->exit.code >= 0;

	if (exited && step->exit.code == step->action->unchanged_exit) {
		dgr_task_unchanged(task);
		return 0;
	}
	/* As in the library, a stop does not displace an earlier attempt's own error. */
	if (result < 0 && result != -ECANCELED) {
		step_set_cause(step, "%s", attempt->error.text);
	}
	if (exited && action_exit_is_permanent(step->action, step->exit.code))
		dgr_task_no_retry(task);
	return result;
}

int64_t command_run(struct dgr_task *task, void *arg)
{
	const struct command_context *context = dgr_task_data(task);
	struct attempt *attempt = dgr_task_alloc(task, sizeof(*attempt));
	struct step *step = arg;
	g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func(g_free);

	if (!attempt)
		return -ENOMEM;
	attempt->step = step;
	dgr_task_then(task, judge_exit, attempt);

	struct dgr_process_opts opts = {
		.sz = sizeof(opts),
		.argv = argv_of(step->action->run, scratch),
		.env = environment_of(step, scratch),
		.dir = step->directory,
		.flags = DGR_PROCESS_MERGE_OUTPUT,
		.grace_ns = context->grace_ns,
		.output = on_output,
		.output_arg = step,
		.exit = &step->exit,
		.error = &attempt->error,
	};
	return dgr_task_process(task, &opts);
}
