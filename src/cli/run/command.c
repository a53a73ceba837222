/* Starts a step's command and judges its exit. Values reach it only through the environment. */
#include "cli/run/command.h"

#include "cli/base/secrets.h"
#include "cli/plan/variables.h"
#include "cli/run/context.h"

#include <string.h>

struct attempt {
	struct step *step;
	struct dgr_error error;
	struct dgr_capture capture;
};

/* What cannot be passed is left out, unless the command names it: then this returns NULL. */
static GStrv environment_of(const struct context *context, struct step *step)
{
	g_autoptr(GHashTable) variables = variables_of(context->builder->plan, step);
	g_auto(GStrv) entries = g_new0(char *, g_hash_table_size(variables) + 1);
	GHashTableIter all;
	size_t count = 0;

	g_hash_table_iter_init(&all, variables);
	for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
		const struct variable *variable = value;
		g_autofree char *problem = variable_problem(variable);

		if (problem && variable->named) {
			step_set_cause(step, "%s", problem);
			return NULL;
		}
		if (!problem && variable->value)
			entries[count++] = g_strconcat(variable->name, "=", variable->value, NULL);
	}
	return g_steal_pointer(&entries);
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
	const struct context *context = dgr_task_data(task);
	struct step *step = arg;

	if (stream == DGR_STDERR || !step->action->output)
		console_output(context->console, step, bytes, size);
}

static bool take_output(struct dgr_task *task, struct step *step, const struct dgr_capture *capture)
{
	const struct context *context = dgr_task_data(task);
	const char *name = step->action->output->text, *text = capture->buffer;
	size_t size = capture->size;

	if (size && text[size - 1] == '\n')
		size -= size > 1 && text[size - 2] == '\r' ? 2 : 1;
	if (capture->total > capture->size || strlen(name) + 1 + size > MAX_STRING)
		return step_set_cause(step,
				      "its output is over the limit of 128 KiB for a variable");
	if (memchr(text, '\0', size))
		return step_set_cause(step,
				      "its output has a NUL byte, which a variable cannot hold");
	g_free(step->output);
	step->output = g_strndup(text, size);
	if (g_hash_table_contains(context->builder->plan->secrets, name))
		secrets_add(step->output);
	resume_keep_output(&context->resume, dgr_task_run(task), step);
	return true;
}

/* For a failure that another attempt would only repeat. */
static int64_t give_up(struct dgr_task *task)
{
	dgr_task_no_retry(task);
	return -EINVAL;
}

static int64_t judge_exit(struct dgr_task *task, int64_t result, void *arg)
{
	const struct attempt *attempt = arg;
	struct step *step = attempt->step;
	bool exited = (result == 0 || result == DGR_PROCESS_FAILED) && step->exit.code >= 0;

	if (exited && step->exit.code == step->action->unchanged_exit) {
		dgr_task_unchanged(task);
		result = 0;
	}
	if (result == 0 && step->action->output && !take_output(task, step, &attempt->capture))
		return give_up(task);
	/* As in the library, a stop does not displace an earlier attempt's own error. */
	if (result < 0 && result != -ECANCELED) {
		step_set_cause(step, "%s", attempt->error.text);
	}
	if (result < 0 && exited && action_exit_is_permanent(step->action, step->exit.code))
		dgr_task_no_retry(task);
	return result;
}

int64_t command_run(struct dgr_task *task, void *arg)
{
	const struct context *context = dgr_task_data(task);
	struct attempt *attempt = dgr_task_alloc(task, sizeof(*attempt));
	struct step *step = arg;
	g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func(g_free);

	g_auto(GStrv) environment = environment_of(context, step);

	if (!environment)
		return give_up(task);
	if (!attempt)
		return -ENOMEM;
	attempt->step = step;
	if (step->action->output)
		attempt->capture = (struct dgr_capture){ .buffer = dgr_task_alloc(task, MAX_STRING),
							 .capacity = MAX_STRING };
	dgr_task_then(task, judge_exit, attempt);

	struct dgr_process_opts opts = {
		.sz = sizeof(opts),
		.argv = argv_of(step->action->run, scratch),
		.env = (const char *const *)environment,
		.dir = step->directory,
		.flags = step->action->output ? 0 : DGR_PROCESS_MERGE_OUTPUT,
		.capture_stdout = step->action->output ? &attempt->capture : NULL,
		.grace_ns = context->grace_ns,
		.output = on_output,
		.output_arg = step,
		.exit = &step->exit,
		.error = &attempt->error,
	};
	return dgr_task_process(task, &opts);
}
