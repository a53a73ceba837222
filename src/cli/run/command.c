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

/* After a command exits, how long its descendants get to close the output. */
#define LINGER_NS (250 * DGR_MS)
/* How much longer a filter such as tee gets, once its own input has ended. */
#define FILTER_TIMEOUT_NS (5 * DGR_SECOND)
#define FILTER_POLL_NS (50 * DGR_MS)
#define SHELL_NOT_FOUND 127

enum { OUT, ERR, STREAM_COUNT };

struct attempt {
	struct step *step;
	struct dgr_error error;
	/* These have a buffer if the stream is not shown as it comes. */
	struct dgr_capture captured[STREAM_COUNT];
	int leftover[STREAM_COUNT];    /* pipes that descendants still hold, until handed over */
	ino_t held_pipe[STREAM_COUNT]; /* their inodes, or 0 */
	char *script;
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
	const struct attempt *attempt = arg;

	if (!attempt->captured[stream == DGR_STDERR].buffer)
		output_add(context->console, attempt->step->activity->output, bytes, size);
}

/* Makes the output a secret, and only then shows standard error, where "set -x" may have put it. */
static void learn_secret(const struct context *context, const struct attempt *attempt)
{
	static const char cut[] = "(the rest of its standard error was dropped)\n";
	const struct dgr_capture *out = &attempt->captured[OUT], *err = &attempt->captured[ERR];
	struct output *output = attempt->step->activity->output;
	g_autofree char *secret = g_strndup(out->buffer, out->size);
	size_t size = err->size;

	secrets_add(secret);
	/* A part of a line could be a part of the secret, which would not be recognised. */
	while (err->total > err->size && size && err->buffer[size - 1] != '\n')
		size--;
	if (size)
		output_add(context->console, output, err->buffer, size);
	if (err->total > err->size)
		output_add(context->console, output, cut, strlen(cut));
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
	resume_keep_output(&context->resume, dgr_task_run(task), step);
	return true;
}

/* For a failure that another attempt would only repeat. */
static int64_t give_up(struct dgr_task *task)
{
	dgr_task_no_retry(task);
	return -EINVAL;
}

/* If a script's interpreter is missing, the kernel and the shell both say that the script is. */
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

static void clean_up(struct context *context, struct attempt *attempt)
{
	script_remove(&attempt->script);
	if (attempt->step->action->interactive && terminal_take_back(&context->terminal))
		dgr_run_cancel(context->run);
}

/* Leaves a pipe to the event loop, which shows what still comes, unless that was an "output". */
static void hand_over(struct context *context, struct attempt *attempt, int stream)
{
	bool shown = stream == ERR || !attempt->step->action->output;

	if (attempt->leftover[stream] >= 0)
		leftovers_add(&context->leftovers, attempt->leftover[stream],
			      shown ? output_detach(attempt->step) : NULL);
	attempt->leftover[stream] = -1;
}

/* @truncated: a filter was still writing the command's "output" when the wait for it ended. */
static int64_t judge_exit(struct dgr_task *task, struct attempt *attempt, bool truncated)
{
	struct context *context = dgr_task_data(task);
	struct step *step = attempt->step;
	int64_t result = attempt->result;
	bool exited = (result == 0 || result == DGR_PROCESS_FAILED) && step->exit.code >= 0;

	if (has_secret_output(context->builder->plan, step->action))
		learn_secret(context, attempt);
	hand_over(context, attempt, OUT);
	hand_over(context, attempt, ERR);
	if (exited && step->exit.code == step->action->unchanged_exit) {
		dgr_task_unchanged(task);
		result = 0;
	}
	if (result == 0 && truncated) {
		step_set_cause(step, "it exited, but a filter had not finished writing its output");
		return -EIO;
	}
	if (result == 0 && step->action->output &&
	    !take_output(task, step, &attempt->captured[OUT]))
		return give_up(task);
	/* A canceled retry keeps the earlier attempt's cause, as the library keeps its result. */
	if (result < 0 && result != -ECANCELED)
		explain_failure(context, attempt, result);
	if (result < 0 && exited && action_exit_is_permanent(step->action, step->exit.code))
		dgr_task_no_retry(task);
	return result;
}

/* Adds what a non-blocking pipe holds to @capture, or notes that there is more than fits. */
static void capture_more(struct dgr_capture *capture, int fd)
{
	char piece[PIPE_BUF];

	for (ssize_t got;
	     capture->total == capture->size && (got = read(fd, piece, sizeof(piece))) > 0;) {
		size_t kept = MIN((size_t)got, capture->capacity - capture->size);

		memcpy(capture->buffer + capture->size, piece, kept);
		capture->size += kept;
		capture->total += (size_t)got;
	}
}

/*
 * Waits for filters such as tee that have outlived the command. Its dependents may read the file
 * that a filter writes, or the "output" that passes through one.
 */
static int64_t await_filters(struct dgr_task *task, int64_t slept, void *arg)
{
	struct attempt *attempt = arg;
	struct dgr_capture *out = &attempt->captured[OUT];
	bool writing[STREAM_COUNT];

	for (int i = 0; i < STREAM_COUNT; i++)
		writing[i] = attempt->held_pipe[i] && filter_is_finishing(attempt->held_pipe[i]);
	/* After the check, so that a filter which has ended has left nothing unread. */
	if (attempt->leftover[OUT] >= 0)
		capture_more(out, attempt->leftover[OUT]);
	writing[OUT] &= out->total == out->size;
	if ((writing[OUT] || writing[ERR]) && slept >= 0 &&
	    attempt->waited_ns < FILTER_TIMEOUT_NS) {
		attempt->waited_ns += FILTER_POLL_NS;
		dgr_task_then(task, await_filters, attempt);
		slept = dgr_task_sleep(task, FILTER_POLL_NS);
		if (slept == DGR_PENDING)
			return slept;
	}
	if (slept < 0 && writing[OUT] && out->buffer)
		attempt->result = slept;
	return judge_exit(task, attempt, writing[OUT] && out->buffer);
}

static int64_t after_exit(struct dgr_task *task, int64_t result, void *arg)
{
	struct context *context = dgr_task_data(task);
	struct attempt *attempt = arg;
	struct stat pipe;

	clean_up(context, attempt);
	attempt->result = result;
	for (int i = 0; i < STREAM_COUNT; i++) {
		if (attempt->leftover[i] >= 0 && fstat(attempt->leftover[i], &pipe) == 0)
			attempt->held_pipe[i] = pipe.st_ino;
		if (!attempt->captured[i].buffer)
			hand_over(context, attempt, i);
	}
	return await_filters(task, 0, attempt);
}

static struct dgr_capture *capture_if(bool wanted, struct dgr_task *task,
				      struct dgr_capture *capture)
{
	if (!wanted)
		return NULL;
	*capture = (struct dgr_capture){ .buffer = dgr_task_alloc(task, MAX_STRING),
					 .capacity = MAX_STRING };
	if (!capture->buffer)
		out_of_memory();
	return capture;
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

	struct dgr_process_opts opts = {
		.sz = sizeof(opts),
		.argv = script_arguments(step, scratch, &attempt->script),
		.env = (const char *const *)environment,
		.dir = step->directory,
		.flags = DGR_PROCESS_NO_TERMINAL |
			 (step->action->output ? 0 : DGR_PROCESS_MERGE_OUTPUT),
		.capture_stdout = capture_if(step->action->output, task, &attempt->captured[OUT]),
		/* An interactive command's prompts cannot wait. */
		.capture_stderr =
			capture_if(has_secret_output(context->builder->plan, step->action) &&
					   !step->action->interactive,
				   task, &attempt->captured[ERR]),
		.grace_ns = context->grace_ns,
		.output = on_output,
		.output_arg = attempt,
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
	dgr_task_then(task, after_exit, attempt);

	int64_t result = dgr_task_process(task, &opts);

	if (result != DGR_PENDING)
		clean_up(context, attempt);
	return result;
}
