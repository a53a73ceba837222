/*
 * Waiting for a process. The task queues to be admitted (queue.c), starts the process on the
 * blocking pool (spawn.c), and then watches over it on its own worker (watch.c).
 */
#include "base/error.h"
#include "base/opts.h"
#include "process/queue.h"
#include "process/watch.h"
#include "task/sleep.h"
#include "task/wait.h"

#define DEFAULT_GRACE_NS (2 * DGR_SECOND)
#define LONGEST_PAUSE_NS (512 * DGR_MS)
#define TERMINAL_FLAGS (DGR_PROCESS_NO_TERMINAL | DGR_PROCESS_FOREGROUND)

/* It is from dgr_task_alloc(), as are the copies of what its options point to. */
struct process {
	struct dgr_process_opts opts;
	struct ticket ticket;
	struct watch watch;
};

struct process_wait {
	struct sleep pause;
	struct process *process;
};

/* How a list of tasks finds a member of the process from the task: see base/wait_label.h. */
#define TO_PROCESS(member) STEP_TO(struct process_wait, process), STEP_TO(struct process, member)
#define TO_PROGRAM TO_PROCESS(opts.argv), STEP_START, STEP_START

static struct process *process_of(struct dgr_task *task)
{
	return task_state(task, struct process_wait)->process;
}

static struct process_queue *queue_of(const struct dgr_task *task)
{
	return task->run->engine->processes;
}

static void try_to_spawn(struct blocking_job *job)
{
	struct process *process = container_of(job, struct process, ticket.job);
	const struct dgr_process_opts *opts = &process->opts;
	struct watch *watch = &process->watch;
	struct command command = {
		.argv = opts->argv,
		.env = opts->env,
		.dir = opts->dir,
		.inherit = opts->inherit,
		.inherit_count = opts->inherit_count,
		.merged = opts->flags & DGR_PROCESS_MERGE_OUTPUT,
		.new_session = opts->flags & DGR_PROCESS_NO_TERMINAL,
		.foreground = opts->flags & DGR_PROCESS_FOREGROUND,
	};

	command.piped[0] = opts->output || opts->capture_stdout;
	command.piped[1] = (opts->output || opts->capture_stderr) && !command.merged;
	process_queue_settle(queue_of(watch->task), &process->ticket,
			     spawn(&command, &watch->child, &watch->exit.failed_step));
}

static void start(struct dgr_task *task)
{
	process_queue_enter(queue_of(task), &process_of(task)->ticket);
}

static void interrupt(struct dgr_task *task)
{
	process_queue_withdraw(queue_of(task), &process_of(task)->ticket);
}

static void explain(const struct dgr_process_opts *opts, const struct dgr_exit *exit, int err)
{
	const char *cause = dgr_strerror(err), *signal = sigabbrev_np(exit->signal);
	struct dgr_error *error = opts->error;

	/* Names are cut short so that the cause is not. */
	if (exit->failed_step == DGR_SPAWN_SETUP)
		error_set(error, 0, "cannot start a process: %s", cause);
	else if (exit->failed_step == DGR_SPAWN_DIRECTORY)
		error_set(error, 0, "cannot enter directory '%.400s': %s", opts->dir, cause);
	else if (exit->failed_step == DGR_SPAWN_PROGRAM)
		error_set(error, 0, "cannot run '%.400s': %s", opts->argv[0], cause);
	else if (err && err != -ECANCELED && err != -ECHILD)
		error_set(error, 0, "cannot watch over the process: %s", cause);
	else if (exit->signal && signal)
		error_set(error, 0, "killed by SIG%s", signal);
	else if (exit->signal)
		error_set(error, 0, "killed by signal %d", exit->signal);
	else if (exit->code > 0)
		error_set(error, 0, "exit code %d", exit->code);
	else if (err == -ECHILD)
		error_set(error, 0,
			  "exit status lost: the host reaps every child, or ignores SIGCHLD");
}

/* One attempt may run any number of processes, so their memory cannot wait for its end. */
static void process_free(struct dgr_task *task, struct process *process)
{
	dgr_task_free(task, (void *)process->opts.argv);
	dgr_task_free(task, (void *)process->opts.env);
	dgr_task_free(task, (void *)process->opts.dir);
	dgr_task_free(task, (void *)process->opts.inherit);
	dgr_task_free(task, process);
}

static bool drop(struct dgr_task *task)
{
	process_free(task, process_of(task));
	return true;
}

static int64_t report_and_free(struct dgr_task *task, int64_t result)
{
	struct process *process = process_of(task);
	struct dgr_exit exit = process->watch.exit;

	if (process->opts.exit)
		*process->opts.exit = exit;
	explain(&process->opts, &exit, (int)result);
	process_free(task, process);
	return result || exit.code == 0 ? result : DGR_PROCESS_FAILED;
}

static void start_watching(struct dgr_task *task)
{
	watch_begin(&process_of(task)->watch);
}

static void notice(struct dgr_task *task)
{
	watch_notice(&process_of(task)->watch);
}

static int64_t finish_watching(struct dgr_task *task, int64_t result)
{
	process_queue_leave(queue_of(task), &process_of(task)->ticket);
	return report_and_free(task, result);
}

static int64_t finish_pausing(struct dgr_task *task, int64_t result);

/*
 * Between its fork and its exec, any child of the host holds copies of the host's descriptors. So a
 * program that has just been written and closed may be open for writing a little longer, and the
 * kernel refuses to run it. Nothing says when that ends: try again, for about a second in all.
 */
static int64_t finish_starting(struct dgr_task *task, int64_t result)
{
	static const struct wait_ops watching = {
		start_watching, .notice = notice, .finish = finish_watching, .uses_io = true,
		.label = { "process", "pid", .object = { TO_PROGRAM },
			   .number = { TO_PROCESS(watch.child.pid) } }
	};
	static const struct wait_ops pausing = {
		sleep_start, sleep_interrupt, .finish = finish_pausing,
		.label = { "start of process", .object = { TO_PROGRAM } }
	};
	uint64_t *pause_ns = &task_state(task, struct sleep)->duration_ns;

	if (result == -ETXTBSY && *pause_ns < LONGEST_PAUSE_NS) {
		*pause_ns = *pause_ns ? 2 * *pause_ns : DGR_MS;
		task->attempt.wait = &pausing;
		return DGR_PENDING;
	}
	if (result == 0) {
		task->attempt.wait = &watching;
		return DGR_PENDING;
	}
	if (result == -ECANCELED)
		process_of(task)->watch.exit.failed_step = DGR_SPAWN_NONE;
	return report_and_free(task, result);
}

static const struct wait_ops starting = { start, interrupt, .drop = drop, .finish = finish_starting,
					  .label = { "start of process",
						     .object = { TO_PROGRAM } } };

static int64_t finish_pausing(struct dgr_task *task, int64_t result)
{
	if (result)
		return finish_starting(task, result);
	process_of(task)->watch.exit.failed_step = DGR_SPAWN_SETUP;
	task->attempt.wait = &starting;
	return DGR_PENDING;
}

/* Replace *@list, unless it is NULL, by a copy. */
static bool keep_list(struct dgr_task *task, const char *const **list)
{
	size_t count = 0, text_size = 0;

	if (!*list)
		return true;
	for (; (*list)[count]; count++)
		text_size += strlen((*list)[count]) + 1;

	const char **copy = dgr_task_alloc(task, (count + 1) * sizeof(*copy) + text_size);

	if (!copy)
		return false;

	char *text = (char *)(copy + count + 1);

	for (size_t i = 0; i < count; i++) {
		copy[i] = text;
		text = stpcpy(text, (*list)[i]) + 1;
	}
	*list = copy;
	return true;
}

/* NULL if @size is 0, or there is no memory. */
static void *copy_bytes(struct dgr_task *task, const void *bytes, size_t size)
{
	void *copy = size ? dgr_task_alloc(task, size) : NULL;

	return copy ? memcpy(copy, bytes, size) : NULL;
}

/* Make @opts point to copies. Returns false if there is no memory. */
static bool keep_options(struct dgr_task *task, struct dgr_process_opts *opts)
{
	size_t dir_size = opts->dir ? strlen(opts->dir) + 1 : 0;

	opts->dir = copy_bytes(task, opts->dir, dir_size);
	opts->inherit = copy_bytes(task, opts->inherit, opts->inherit_count * sizeof(int));
	return (opts->dir || !dir_size) && (opts->inherit || !opts->inherit_count) &&
	       keep_list(task, &opts->argv) && keep_list(task, &opts->env);
}

static bool is_valid(const struct dgr_process_opts *opts)
{
	for (int i = 0; i < OUTPUT_STREAMS; i++)
		if (capture_of(opts, i) && capture_of(opts, i)->capacity &&
		    !capture_of(opts, i)->buffer)
			return false;
	for (size_t i = 0; i < opts->inherit_count; i++)
		if (!opts->inherit || opts->inherit[i] < 0)
			return false;
	return opts->argv && opts->argv[0] && opts->argv[0][0] &&
	       !(opts->flags & ~(uint64_t)(DGR_PROCESS_MERGE_OUTPUT | TERMINAL_FLAGS)) &&
	       (opts->flags & TERMINAL_FLAGS) != TERMINAL_FLAGS;
}

static void reset_results(const struct dgr_process_opts *opts)
{
	for (int i = 0; i < OUTPUT_STREAMS; i++)
		if (capture_of(opts, i))
			capture_of(opts, i)->total = capture_of(opts, i)->size = 0;
	if (opts->exit)
		*opts->exit = (struct dgr_exit){ .code = -1 };
	if (opts->error)
		opts->error->text[0] = '\0';
	if (opts->pid)
		*opts->pid = 0;
	if (opts->leftover)
		opts->leftover[0] = opts->leftover[1] = -1;
}

int64_t dgr_task_process(struct dgr_task *task, const struct dgr_process_opts *callers_opts)
{
	struct dgr_process_opts opts;
	int err = opts_import(&opts, sizeof(opts), callers_opts);

	if (err || !is_valid(&opts))
		return err ?: -EINVAL;

	struct process *process = dgr_task_alloc(task, sizeof(*process));

	if (!process || !keep_options(task, &opts))
		return -ENOMEM;
	if (!task_begin_wait(task, &starting))
		return -EINVAL;
	reset_results(&opts);
	opts.grace_ns = opts.grace_ns ?: DEFAULT_GRACE_NS;
	process->opts = opts;
	process->ticket = (struct ticket){ .job.run = try_to_spawn, .task = task };
	process->watch.task = task;
	process->watch.opts = &process->opts;
	process->watch.exit = (struct dgr_exit){ .code = -1, .failed_step = DGR_SPAWN_SETUP };
	*task_state(task, struct process_wait) = (struct process_wait){ .process = process };
	return DGR_PENDING;
}
