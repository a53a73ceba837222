/*
 * One run, on an embedded executor: a single thread polls the executor, the signals and the output.
 *
 * Whatever goes wrong once the run has started, it is canceled and waited for, so that cleanups run
 * and no command is left behind.
 */
#include "cli/run/run.h"

#include "cli/base/number.h"
#include "cli/base/text.h"
#include "cli/plan/handler_env.h"
#include "cli/plan/inputs.h"
#include "cli/plan/pools.h"
#include "cli/run/artifacts.h"
#include "cli/run/context.h"
#include "cli/run/jobserver.h"
#include "cli/run/signals.h"
#include "cli/show/notices.h"
#include "cli/show/report_json.h"
#include "cli/show/status.h"
#include "cli/show/summary.h"
#include "cli/show/timeline.h"
#include "cli/show/view.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After a signal or a timeout, how long a reader that takes nothing may keep us from exiting. */
#define READER_TIMEOUT_MS 2000
/* For dgr_executor_step(). It is small, so that output and signals do not wait long. */
#define STEP_BUDGET 16

struct session {
	struct context context; /* first: the session is the run's data */
	const struct options *options;
	struct artifacts artifacts;
	struct console console;
	struct timeline timeline;
	struct dgr_report *report; /* this and @ending are set when the run has ended */
	enum ending ending;
	int signal_fd;
	int signal; /* the first that came, or 0 */
};

static void observe(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	struct session *session = data;
	struct step *step = step_of(record);

	/* First, while the step still says whether it is waiting to retry. */
	if (session->options->artifacts[ARTIFACT_TIMELINE])
		timeline_observe(&session->timeline, moment, record);
	steps_observe(moment, record);
	if (moment == DGR_MOMENT_STARTED && !step->item && step->action->clauses[ON_FAILURE])
		handler_env_fill(step);
	resume_observe(&session->context.resume, moment, record);
	status_observe(&session->console, moment, record);
}

static int jobs_of(const struct options *options)
{
	return options->jobs ?: dgr_usable_cpus() + 2;
}

static bool open_executor(struct session *session, const struct plan *plan)
{
	struct dgr_error error = { "" };
	struct dgr_executor_opts opts = { .sz = sizeof(opts),
					  .flags = DGR_EXECUTOR_EMBEDDED,
					  .spin_ns = 1, /* the CPUs are for the commands */
					  .error = &error };
	int err = dgr_executor_new(&opts, &session->context.executor);

	if (err == 0)
		err = pools_add(plan, session->context.executor)
			      ?: dgr_executor_add_pool(session->context.executor, JOBS_POOL,
						       (uint32_t)jobs_of(session->options));
	if (err == 0)
		err = dgr_executor_add_pool(session->context.executor, TERMINAL_POOL, 1);
	if (err < 0)
		complain("%s; 'dagring doctor' says more",
			 *error.text ? error.text : dgr_strerror(err));
	return err >= 0;
}

static void announce(struct console *console, const char *lead, const char *subject,
		     const char *end)
{
	GString *out = console_lines(console);

	g_string_append(out, lead);
	text_add_visible(out, subject);
	g_string_append(out, end);
}

static int start(struct session *session, const struct step *root)
{
	const struct options *options = session->options;
	struct context *context = &session->context;
	struct console *console = &session->console;
	struct dgr_run_opts opts = {
		.sz = sizeof(opts),
		.data = session,
		.flags = (options->stop_on_error ? DGR_RUN_STOP_ON_ERROR : 0) |
			 (options->dry_run ? DGR_RUN_DRY : 0),
		.timeout_ns = options->timeout_ns,
		.orphan_timeout_ns = options->orphan_timeout_ns,
		.observer = observe,
		.journal = session->context.resume.journal,
	};

	console_init(console, session->artifacts.uses_stdout ? STDERR_FILENO : STDOUT_FILENO, root);
	console->quiet = options->quiet;
	console->dry_run = options->dry_run;
	console->live &= !options->quiet && !options->dry_run;
	console->resuming = session->context.resume.continuing;
	if (console->resuming && !session->context.resume.afresh)
		announce(console, "Resuming the unfinished run in ", options->journal, "\n");
	session->signal_fd = signals_open();
	if (session->signal_fd < 0)
		return session->signal_fd;
	terminal_init(&context->terminal, console);
	return leftovers_init(&context->leftovers, console)
		       ?: dgr_run_start(context->executor, root->family.graph, &opts,
					&context->run);
}

static void take_signals(struct session *session)
{
	for (int number; (number = signals_next(session->signal_fd));) {
		if (number == SIGUSR1) {
			view_print_running(&session->console);
			continue;
		}
		if (number == SIGTSTP) {
			terminal_suspend(&session->context.terminal, session->context.executor);
			continue;
		}
		if (session->signal) {
			session->console.phase = "aborting";
			announce(&session->console, "Aborting on SIG", sigabbrev_np(number), "\n");
			dgr_run_abort(session->context.run);
			continue;
		}
		signals_drop_duplicates(number);
		session->signal = number;
		session->console.phase = "canceling";
		announce(&session->console, "Canceling on SIG", sigabbrev_np(number),
			 "; a second signal aborts\n");
		dgr_run_cancel(session->context.run);
	}
}

/*
 * While the reader is far behind, the executor is not stepped, so commands block on their pipes. It
 * must go on after a signal or a timeout, and during an interactive command, since nothing is
 * written until that has ended.
 */
static bool must_wait_for_reader(const struct session *session)
{
	const struct console *console = &session->console;
	uint64_t timeout_ns = session->options->timeout_ns;

	return console_is_congested(console) && !session->signal && !console->borrower &&
	       !(timeout_ns && now_ns() - console->start_ns >= timeout_ns) &&
	       !console_has_overdue(console);
}

static void run_to_end(struct session *session)
{
	struct context *context = &session->context;
	struct console *console = &session->console;
	int executor_fd = dgr_executor_fd(context->executor);

	while (dgr_run_poll(context->run) == -EINPROGRESS) {
		view_refresh(console);
		terminal_check(&context->terminal);
		if (console->sink.error)
			dgr_run_cancel(context->run);

		bool waiting = must_wait_for_reader(session);
		bool writing = sink_pending(&console->sink) && !console->borrower;
		bool ticking = waiting || view_is_animated(console) || context->terminal.borrower;
		struct pollfd fds[] = {
			{ .fd = session->signal_fd, .events = POLLIN },
			{ .fd = waiting ? -1 : executor_fd, .events = POLLIN },
			{ .fd = waiting ? -1 : context->leftovers.fd, .events = POLLIN },
			{ .fd = writing ? console->sink.fd : -1, .events = POLLOUT },
		};

		poll(fds, G_N_ELEMENTS(fds), ticking ? REFRESH_MS : -1);
		if (fds[0].revents)
			take_signals(session);
		console->may_drop = console_is_congested(console);
		if (fds[1].revents)
			dgr_executor_step(context->executor, STEP_BUDGET);
		if (fds[2].revents)
			leftovers_read(&context->leftovers);
	}
}

static enum ending ending_of(const struct session *session, const struct dgr_totals *totals)
{
	const struct options *options = session->options;
	bool orphaned = totals->status == DGR_ORPHANED;

	/* DGR_ORPHANED replaces the reason for the stop, so a timeout is told by the wall time. */
	if (totals->status == -ETIMEDOUT ||
	    (orphaned && options->timeout_ns &&
	     totals->wall_ns >= options->timeout_ns + options->orphan_timeout_ns))
		return ENDING_TIMEOUT;
	if (totals->status == -ECANCELED || (orphaned && session->signal))
		return ENDING_CANCELED;
	return totals->status ? ENDING_FAILED : ENDING_SUCCEEDED;
}

static void write_artifact(FILE *file, enum artifact_kind kind, void *arg)
{
	const struct session *session = arg;

	if (kind == ARTIFACT_REPORT)
		report_write_json(session->report, session->ending, session->options->dry_run,
				  file);
	else if (kind == ARTIFACT_TIMELINE)
		timeline_write(&session->timeline, dgr_report_totals(session->report), file);
	else if (dgr_report_write_dot(session->report, file) == -ENOMEM)
		out_of_memory();
}

static int exit_status(const struct session *session, enum ending ending, bool written)
{
	int error = session->console.sink.error;

	if (ending == ENDING_TIMEOUT)
		return EXIT_TIMEOUT;
	if (session->signal)
		return EXIT_SIGNALED + session->signal;
	if (error == EPIPE)
		return EXIT_SIGNALED + SIGPIPE;
	if (error)
		complain("cannot write the output: %s", strerror(error));
	return ending == ENDING_SUCCEEDED && written && !error ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool is_journal_error(int status)
{
	return status && status != DGR_FAILED && status != DGR_ORPHANED && status != -ECANCELED &&
	       status != -ETIMEDOUT;
}

static int conclude(struct session *session)
{
	if (dgr_report_new(session->context.run, &session->report) < 0)
		out_of_memory();

	const struct dgr_totals *totals = dgr_report_totals(session->report);
	enum ending ending = session->ending = ending_of(session, totals);

	/* This kills the orphans. It must come before signals_close(), after which we may die. */
	dgr_executor_free(session->context.executor);
	session->context.executor = NULL;
	leftovers_catch_up(&session->context.leftovers);
	summary_print(&session->console, session->report, ending);
	if (ending == ENDING_SUCCEEDED && !session->options->dry_run &&
	    resume_is_left_open(&session->context.resume))
		announce(&session->console, "The next run with ", session->options->journal,
			 " repeats only the items that failed. Delete it to start afresh.\n");
	sink_flush(&session->console.sink);

	bool written = artifacts_write(&session->artifacts, false, write_artifact, session);
	int late_signal = signals_close(session->signal_fd);

	session->signal = session->signal ?: late_signal;
	status_end_orphans(&session->console);
	console_fini(&session->console,
		     session->signal || ending == ENDING_TIMEOUT ? READER_TIMEOUT_MS : -1);
	written &= artifacts_write(&session->artifacts, true, write_artifact, session);
	written &= logs_finish(&session->console.logs);
	if (is_journal_error(totals->status))
		complain("cannot write the journal '%s': %s", session->options->journal,
			 dgr_strerror(totals->status));
	return exit_status(session, ending, written);
}

static int run_session(struct session *session, const struct plan *plan, struct step *root)
{
	const struct options *options = session->options;

	session->context.jobserver_count = jobserver_find(session->context.jobserver);
	if (!open_executor(session, plan))
		return EXIT_FAILURE;
	if (!resume_open(&session->context.resume, options, plan, root) ||
	    !inputs_check(plan, root, true) ||
	    !artifacts_open(&session->artifacts, options, plan) ||
	    (options->log_dir && !options->dry_run &&
	     !logs_open(&session->console.logs, options->log_dir)))
		return EXIT_USAGE;
	notices_print(plan, root, jobs_of(options));

	int err = start(session, root);

	if (err < 0) {
		console_fini(&session->console, 0);
		complain("cannot start the run: %s", dgr_strerror(err));
		return EXIT_FAILURE;
	}
	run_to_end(session);
	return conclude(session);
}

int run_plan(const struct options *options, struct builder *builder, struct step *root)
{
	struct session session = { .context = { .builder = builder,
						.console = &session.console,
						.grace_ns = options->grace_ns },
				   .options = options };

	timeline_init(&session.timeline);

	int status = run_session(&session, builder->plan, root);

	artifacts_close(&session.artifacts);
	dgr_report_free(session.report);
	dgr_run_free(session.context.run);
	dgr_executor_free(session.context.executor);
	resume_close(&session.context.resume);
	terminal_fini(&session.context.terminal);
	leftovers_fini(&session.context.leftovers);
	logs_close(&session.console.logs);
	timeline_fini(&session.timeline);
	return status;
}
