/*
 * dagring-trace: attaches, reports at each interval, and reports once more when the duration has
 * passed, a signal comes or the target exits. Figures go to standard output, all else to standard
 * error. With --stuck it lists tasks once, and attaches nothing. It only reads the target, so it
 * may die at any moment.
 */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "memory.h"
#include "output.h"
#include "probes.h"
#include "uprobe_multi.h"

/* The longest sleep: between looks at the timeline's buffer, or for probes while there are none. */
#define TICK_NS (20 * DGR_MS)
/* A process that has just been started may not have loaded the library yet. */
#define LOAD_TIMEOUT_NS DGR_SECOND
#define RESCAN_NS DGR_SECOND

enum event { EVENT_NONE, EVENT_SIGNAL, EVENT_EXIT };

struct session {
	struct options options;
	struct target target;
	struct trace_bpf *bpf;
	struct probes probes;
	struct baseline baseline;
	struct timeline *timeline;
	int signal_fd;
	bool on_screen;
	uint64_t began_ns;
};

static int catch_signals(void)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot watch for signals");
	return fd;
}

static enum event await_event(const struct session *session, uint64_t timeout_ns)
{
	struct pollfd fds[] = { { .fd = session->signal_fd, .events = POLLIN },
				{ .fd = session->target.exit_fd, .events = POLLIN } };

	if (poll(fds, 2, (int)(timeout_ns / DGR_MS)) <= 0)
		return EVENT_NONE;
	return fds[0].revents ? EVENT_SIGNAL : EVENT_EXIT;
}

static void rescan(struct session *session)
{
	target_find_thread(&session->target);
	probes_attach(&session->probes);
}

static void load_programs(struct session *session)
{
	const struct target *target = &session->target;
	bool use_uprobe_multi = target->thread == target->pid && uprobe_multi_is_usable();

	session->bpf = kernel_load(&session->options, clock_offset_ns_of(target->thread),
				   use_uprobe_multi);
	session->probes = (struct probes){ .target = target,
					   .bpf = session->bpf,
					   .use_uprobe_multi = use_uprobe_multi };
}

static void attach(struct session *session)
{
	uint64_t deadline_ns = session->options.wait ? DGR_FOREVER : clock_now() + LOAD_TIMEOUT_NS;
	pid_t pid = session->target.pid;

	rescan(session);
	if (!session->probes.attached && session->options.wait)
		warnx("waiting for process %d to load libdagring", pid);
	while (!session->probes.attached) {
		enum event event = await_event(session, TICK_NS);

		if (event == EVENT_EXIT)
			errx(EXIT_FAILURE,
			     "process %d exited before any probe was found; give the id of one "
			     "that is running and uses libdagring",
			     pid);
		if (clock_now() > deadline_ns && session->probes.missed_a_file)
			errx(EXIT_FAILURE,
			     "process %d has no dagring probes in the files that could be opened; "
			     "run dagring-trace as root, as another user's process needs "
			     "CAP_SYS_PTRACE, and a library that has been replaced needs "
			     "CAP_CHECKPOINT_RESTORE",
			     pid);
		if (event == EVENT_SIGNAL || clock_now() > deadline_ns)
			errx(EXIT_FAILURE,
			     "process %d has no dagring probes; check that it is the one that uses "
			     "libdagring and not its parent, or add --wait if it loads the library "
			     "later",
			     pid);
		rescan(session);
	}
	session->began_ns = clock_now();
	warnx("tracing process %d; press Ctrl-C to stop", pid);
}

/* Overwrites the screen in place, which does not flicker, and never scrolls or wraps. */
static void draw_screen(const struct snapshot *snapshot, const struct options *options)
{
	struct winsize screen = { 0 };
	char *text = NULL, *rest;
	size_t size, lines, columns;
	FILE *page = allocated(open_memstream(&text, &size));

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);
	lines = screen.ws_row ?: 24;
	columns = screen.ws_col ?: 80;
	table_print(page, snapshot, options,
		    (struct room){ .rows = lines / 2, .columns = columns });
	fclose(page);
	fputs("\033[H\033[?7l", stdout);
	for (rest = allocated(text); rest && --lines;) {
		const char *line = strsep(&rest, "\n");

		printf("\033[K%.*s\n", (int)words_that_fit(line, columns), line);
	}
	fputs("\033[J\033[?7h", stdout);
	free(text);
}

static void flush_report(void)
{
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the report");
}

static void print_report(struct session *session, const struct tasks *tasks, uint64_t elapsed_ns,
			 bool is_last)
{
	const struct options *options = &session->options;
	struct snapshot snapshot;

	snapshot_init(&snapshot, session->bpf, elapsed_ns,
		      options->interval_ns ? &session->baseline : NULL);
	snapshot.in_flight = tasks;
	if (session->on_screen && !is_last) {
		draw_screen(&snapshot, options);
	} else if (options->json) {
		json_print(stdout, &snapshot, options->pid);
	} else {
		table_print(stdout, &snapshot, options, (struct room){ SIZE_MAX, SIZE_MAX });
		fputs(is_last ? "" : "\n", stdout);
	}
	flush_report();
	snapshot_fini(&snapshot);
}

static void report(struct session *session, uint64_t at_ns, bool is_last)
{
	const char *metrics = session->options.openmetrics;
	uint64_t elapsed_ns = at_ns - session->began_ns;
	struct snapshot snapshot;
	struct tasks tasks;

	target_find_thread(&session->target);
	tasks_init(&tasks, &session->target, &session->options, SAME_ACTION);
	if (is_last || session->on_screen || !metrics)
		print_report(session, &tasks, elapsed_ns, is_last);
	if (metrics) {
		snapshot_init(&snapshot, session->bpf, elapsed_ns, NULL);
		snapshot.in_flight = &tasks;
		metrics_replace(metrics, &snapshot);
		snapshot_fini(&snapshot);
	}
	tasks_fini(&tasks);
}

static enum event watch(struct session *session)
{
	const struct options *options = &session->options;
	uint64_t interval_ns = options->interval_ns ?: DGR_SECOND;
	bool periodic = options->interval_ns || session->on_screen || options->openmetrics;
	uint64_t end_ns =
		options->duration_ns ? session->began_ns + options->duration_ns : DGR_FOREVER;
	uint64_t report_ns = periodic ? session->began_ns + interval_ns : DGR_FOREVER;
	uint64_t rescan_ns = session->began_ns + RESCAN_NS;
	enum event event = EVENT_NONE;

	for (uint64_t at_ns = clock_now(); !event && at_ns < end_ns; at_ns = clock_now()) {
		if (at_ns >= report_ns) {
			report(session, at_ns, false);
			/* The next whole interval, past any that the report itself has taken. */
			report_ns += ((clock_now() - report_ns) / interval_ns + 1) * interval_ns;
		}
		if (at_ns >= rescan_ns) {
			rescan(session);
			rescan_ns = at_ns + RESCAN_NS;
		}

		uint64_t wake_ns = MIN(end_ns, MIN(report_ns, rescan_ns));

		at_ns = clock_now();
		if (session->timeline)
			wake_ns = timeline_drain(session->timeline) ? 0
								    : MIN(wake_ns, at_ns + TICK_NS);
		/* Rounded up to poll()'s milliseconds. */
		event = await_event(session, subtract_saturating(wake_ns, at_ns) + DGR_MS - 1);
	}
	return event;
}

static void list_stuck(const struct target *target, const struct options *options)
{
	struct tasks tasks;

	tasks_init(&tasks, target, options, SAME_PATH_AND_WAIT);
	if (tasks.trouble)
		errx(EXIT_FAILURE, "cannot list the tasks of process %d: %s", target->pid,
		     tasks.trouble);
	if (options->json)
		json_print_stuck(stdout, &tasks);
	else
		table_print_stuck(stdout, &tasks, options);
	flush_report();
	tasks_fini(&tasks);
}

int main(int argc, char **argv)
{
	struct session session = { .options = options_parse(argc, argv) };
	const struct options *options = &session.options;
	enum event event;
	uint64_t ended_ns;

	target_open(&session.target, options->pid);
	if (options->stuck) {
		list_stuck(&session.target, options);
		return EXIT_SUCCESS;
	}
	session.signal_fd = catch_signals();
	session.on_screen = !options->json && isatty(STDOUT_FILENO);
	load_programs(&session);
	attach(&session);
	if (options->timeline)
		session.timeline = timeline_open(options->timeline, session.bpf, options->pid);

	event = watch(&session);
	session.bpf->bss->stopped = true;
	ended_ns = clock_now();
	probes_detach(&session.probes);
	if (session.on_screen)
		fputs("\033[H\033[J", stdout);
	report(&session, ended_ns, true);
	if (session.timeline)
		timeline_close(session.timeline);
	if (event == EVENT_EXIT)
		warnx("process %d exited, so the figures end there; if it was restarted, attach to "
		      "its new id",
		      options->pid);
	free(session.baseline.cells);
	trace_bpf__destroy(session.bpf);
	return EXIT_SUCCESS;
}
