/* Starts a step's command and judges its exit. Values reach it only through the environment. */
#include "cli/run/command.h"

#include "cli/base/secrets.h"
#include "cli/plan/variables.h"
#include "cli/run/context.h"
#include "cli/run/filters.h"
#include "cli/run/script.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* After a command exits, how long its descendants get to close the output; and a filter after that.
 */
#define LINGER_NS (250 * DGR_MS)
#define FILTER_TIMEOUT_NS (5 * DGR_SECOND)
#define FILTER_POLL_NS (50 * DGR_MS)
#define SHELL_NOT_FOUND 127

struct attempt {
	struct step *step;
	struct dgr_error error;
	struct dgr_capture capture;
	char *script;
	int leftover[2]; /* for standard output and error */
	ino_t held_pipe; /* the one that is shown, if it is left over; else 0 */
	uint64_t waited_ns;
	int64_t result;
};

/* A variable that is too long or in conflict is left out. If the command names it, returns NULL. */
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

static void on_output(struct dgr_task *task, enum dgr_stream stream, const char *bytes, size_t size,
		      void *arg)
{
	const struct context *context = dgr_task_data(task);
	struct step *step = arg;

	if (stream == DGR_STDERR || !step->action->output)
		output_add(context->console, step->activity->output, bytes, size);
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

/* The kernel and the shell both blame a script whose interpreter is missing. */
static char *explain_absence(const struct context *context, const struct step *step, int64_t result)
{
	bool spawned = step->exit.failed_step != DGR_SPAWN_PROGRAM;

	if (spawned ? step->exit.code != SHELL_NOT_FOUND : result != -ENOENT)
		return NULL;

	g_autoptr(GHashTable) variables = variables_of(context->builder->plan, step);
	const struct variable *path = g_hash_table_lookup(variables, "PATH");
	g_auto(GStrv) names = spawned ? g_strsplit_set(step->activity->output->tail->str, ":\n", -1)
				      : g_strsplit(list_item(step->action->run, 0)->text, "\n", 1);
	char *reason = NULL;

	for (char **name = names; *name && !reason; name++)
		reason = script_explain_absence(g_strstrip(*name), step->directory,
						(path ? path->value : NULL) ?: "/usr/bin:/bin");
	return reason;
}

/* Guesses from a failed command's last output whether it tried to prompt. */
static bool wanted_terminal(const struct context *context, const struct step *step)
{
	return context->terminal.fd >= 0 && !step->action->interactive &&
	       g_regex_match_simple("\\btty\\b|terminal|askpass|password|passphrase|host key verif",
				    step->activity->output->tail->str,
				    G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void explain_failure(const struct context *context, const struct attempt *attempt,
			    int64_t result)
{
	struct step *step = attempt->step;
	g_autofree char *absence = explain_absence(context, step, result);

	if (absence)
		step_set_cause(step, "%s", absence);
	else
		step_set_cause(
			step, "%s%s", attempt->error.text,
			wanted_terminal(context, step)
				? "; it cannot prompt on the terminal unless it is 'interactive'"
				: "");
}

static void clean_up(struct dgr_task *task, struct attempt *attempt)
{
	struct context *context = dgr_task_data(task);
	struct step *step = attempt->step;

	script_remove(&attempt->script);
	for (int i = 0; i < 2; i++) {
		bool captured = i == 0 && step->action->output;
		struct stat pipe;

		if (attempt->leftover[i] < 0)
			continue;
		if (!captured && fstat(attempt->leftover[i], &pipe) == 0)
			attempt->held_pipe = pipe.st_ino;
		leftovers_add(&context->leftovers, attempt->leftover[i],
			      captured ? NULL : output_detach(step));
	}
	if (step->action->interactive && terminal_take_back(&context->terminal))
		dgr_run_cancel(context->run);
}

/* What waits for the command may read the file that its tee writes. */
static int64_t await_filter(struct dgr_task *task, int64_t slept, void *arg)
{
	struct attempt *attempt = arg;

	if (slept < 0 || !attempt->held_pipe || attempt->waited_ns >= FILTER_TIMEOUT_NS ||
	    !filter_is_finishing(attempt->held_pipe))
		return attempt->result;
	attempt->waited_ns += FILTER_POLL_NS;
	dgr_task_then(task, await_filter, attempt);
	return dgr_task_sleep(task, FILTER_POLL_NS);
}

static int64_t judge_exit(struct dgr_task *task, int64_t result, void *arg)
{
	struct attempt *attempt = arg;
	struct step *step = attempt->step;
	bool exited = (result == 0 || result == DGR_PROCESS_FAILED) && step->exit.code >= 0;

	clean_up(task, attempt);
	if (exited && step->exit.code == step->action->unchanged_exit) {
		dgr_task_unchanged(task);
		result = 0;
	}
	if (result == 0 && step->action->output && !take_output(task, step, &attempt->capture))
		return give_up(task);
	/* A canceled retry keeps the earlier attempt's cause, as the library keeps its result. */
	if (result < 0 && result != -ECANCELED)
		explain_failure(dgr_task_data(task), attempt, result);
	if (result < 0 && exited && action_exit_is_permanent(step->action, step->exit.code))
		dgr_task_no_retry(task);
	attempt->result = result;
	return await_filter(task, 0, attempt);
}

/* Its output still passes through us if there are secrets to mask, or no terminal to show it. */
static void make_interactive(struct context *context, struct step *step,
			     struct dgr_process_opts *opts, int *inherit)
{
	opts->flags &= ~(uint64_t)DGR_PROCESS_NO_TERMINAL;
	opts->flags |= terminal_lend(&context->terminal, step);
	inherit[opts->inherit_count++] = STDIN_FILENO;
	if (!context->console->terminal || context->console->sink.fd != STDOUT_FILENO ||
	    g_hash_table_size(context->builder->plan->secrets))
		return;
	opts->flags &= ~(uint64_t)DGR_PROCESS_MERGE_OUTPUT;
	opts->output = NULL;
	inherit[opts->inherit_count++] = STDERR_FILENO;
	if (!step->action->output)
		inherit[opts->inherit_count++] = STDOUT_FILENO;
}

int64_t command_run(struct dgr_task *task, void *arg)
{
	struct context *context = dgr_task_data(task);
	struct attempt *attempt = dgr_task_alloc(task, sizeof(*attempt));
	struct step *step = arg;
	g_autoptr(GPtrArray) scratch = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) environment = environment_of(context, step);
	int inherit[5] = { context->jobserver[0], context->jobserver[1] };

	if (!environment)
		return give_up(task);
	if (!attempt)
		return -ENOMEM;
	*attempt = (struct attempt){ .step = step, .leftover = { -1, -1 } };
	if (step->action->output)
		attempt->capture = (struct dgr_capture){ .buffer = dgr_task_alloc(task, MAX_STRING),
							 .capacity = MAX_STRING };

	struct dgr_process_opts opts = {
		.sz = sizeof(opts),
		.argv = script_arguments(step, scratch, &attempt->script),
		.env = (const char *const *)environment,
		.dir = step->directory,
		.flags = DGR_PROCESS_NO_TERMINAL |
			 (step->action->output ? 0 : DGR_PROCESS_MERGE_OUTPUT),
		.capture_stdout = step->action->output ? &attempt->capture : NULL,
		.grace_ns = context->grace_ns,
		.output = on_output,
		.output_arg = step,
		.exit = &step->exit,
		.error = &attempt->error,
		.inherit = inherit,
		.inherit_count = context->jobserver_count,
		.linger_ns = LINGER_NS,
		.pid = &step->pid,
		.leftover = attempt->leftover,
	};

	if (!opts.argv)
		return -EIO;
	if (step->action->interactive)
		make_interactive(context, step, &opts, inherit);
	dgr_task_then(task, judge_exit, attempt);

	int64_t result = dgr_task_process(task, &opts);

	if (result != DGR_PENDING)
		clean_up(task, attempt);
	return result;
}
