/*
 * snapshot [SOURCE] DESTINATION
 *
 * Takes a durable, checksummed and verified snapshot of a tree, into a new folder that only its
 * owner can enter. Contents, holes, modes, times, symbolic links and special files are kept, and
 * owners where that is permitted. Hard links become separate files, and extended attributes are
 * left out. After an error or Ctrl-C nothing is left behind.
 */
#include "snapshot.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define MAX_WORKERS 4
#define MAX_OPEN_ENTRIES 64

/* How many entries may be open at once, at two descriptors each and with one for dgr_run_fd(). */
static int open_entries_allowed(int any_fd)
{
	int fds[2 * MAX_OPEN_ENTRIES + 1];
	size_t spare = 0;

	while (spare < ARRAY_SIZE(fds) && (fds[spare] = dup(any_fd)) >= 0)
		spare++;
	for (size_t i = 0; i < spare; i++)
		close(fds[i]);
	return spare < 3 ? -EMFILE : (int)(spare - 1) / 2;
}

static int execute(struct snapshot *snapshot, struct dgr_executor *executor,
		   const struct dgr_graph *graph, int signal_fd)
{
	const struct dgr_run_opts opts = {
		.sz = sizeof(opts),
		.data = snapshot,
		.flags = DGR_RUN_TIMED | DGR_RUN_STOP_ON_ERROR,
	};
	struct dgr_run *run;
	int slots = open_entries_allowed(signal_fd);
	int err = slots < 0 ? slots : dgr_executor_add_pool(executor, OPEN_POOL, (uint32_t)slots);

	if (err >= 0)
		err = dgr_run_start(executor, graph, &opts, &run);
	if (err < 0)
		return complain("cannot start", err);

	struct pollfd ends[] = { { dgr_run_fd(run), POLLIN, 0 }, { signal_fd, POLLIN, 0 } };

	if (ends[0].fd >= 0 && poll(ends, ARRAY_SIZE(ends), -1) > 0 && ends[1].revents)
		dgr_run_cancel(run);
	dgr_run_wait(run);
	err = summarize(snapshot, run);
	dgr_run_free(run);
	return err;
}

/* From here on a signal cancels the run, so that the staging folder can be removed. */
static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static int take(struct snapshot *snapshot, const char *destination)
{
	struct dgr_error error;
	const struct dgr_executor_opts opts = {
		.sz = sizeof(opts),
		.workers = (uint32_t)MIN(dgr_usable_cpus(), MAX_WORKERS),
		.error = &error,
	};
	struct dgr_executor *executor;
	struct dgr_graph *graph = NULL;
	int signal_fd = catch_signals();
	int err;

	if (signal_fd < 0)
		return complain("signalfd", -errno);
	err = dgr_executor_new(&opts, &executor);
	if (err) {
		fprintf(stderr, "snapshot: %s\n", error.text);
		goto close_signal_fd;
	}
	err = staging_open(snapshot, destination);
	if (!err)
		err = plan(snapshot, &graph);
	if (!err)
		err = execute(snapshot, executor, graph, signal_fd);

	dgr_executor_free(executor);
	dgr_graph_free(graph);
	dgr_graph_free(snapshot->copy_steps);
	dgr_graph_free(snapshot->check_steps);
	staging_close(snapshot);
close_signal_fd:
	close(signal_fd);
	return err;
}

int main(int argc, char **argv)
{
	if (argc < 2 || argc > 3 || argv[1][0] == '-' || !argv[argc - 1][0]) {
		fputs("usage: snapshot [SOURCE] DESTINATION\n"
		      "SOURCE is /usr/include unless given. DESTINATION must not exist yet.\n",
		      stderr);
		return 2;
	}

	struct snapshot snapshot = {
		.source = argc == 3 ? argv[1] : "/usr/include",
		.parent_fd = -1,
		.staging_fd = -1,
		.tree_fd = -1,
	};
	/* Listed before anything is made, so the destination may lie within the source. */
	int err = scan(&snapshot);

	umask(077);
	signal(SIGXFSZ, SIG_IGN); /* a limit on file size is one more error */
	if (!err)
		err = take(&snapshot, argv[argc - 1]);
	for (size_t i = 0; i < snapshot.count; i++)
		free(snapshot.entries[i].path);
	free(snapshot.entries);
	return err ? 1 : 0;
}
