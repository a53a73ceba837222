/* Watching over a process that has started, on its task's worker. */
#ifndef PROCESS_WATCH_H
#define PROCESS_WATCH_H

#include "io/io.h"
#include "process/spawn.h"

struct poller {
	struct io_op op;
	struct watch *watch;
	bool in_flight;
	bool widened;
	bool left_open; /* the pipe had not reported its end, so a descendant may have it */
};

/* Its owner sets the first four members, and zeroes the rest. */
struct watch {
	struct dgr_task *task;
	const struct dgr_process_opts *opts;
	struct spawned child;
	struct dgr_exit exit;

	struct poller pollers[OUTPUT_STREAMS + 1]; /* the last is for the exit */
	struct timer timer;
	uint64_t check_ns;	/* when the timer fires, or 0 */
	uint64_t kill_ns;	/* when the grace ends */
	uint64_t linger_end_ns; /* or 0 before the exit */
	int error;		/* why the exit does not decide the result, or 0 */
	int sent;		/* the last signal that the group was sent, or 0 */
	bool reaped;
	bool over; /* only the completions of canceled polls are left to wait for */
};

/* Leads to one task_wake(), of 0 or an error, once the child is reaped and closed. */
void watch_begin(struct watch *watch);
/* The task was notified: it may have been interrupted or aborted, or the timer may have fired. */
void watch_notice(struct watch *watch);

static inline struct dgr_capture *capture_of(const struct dgr_process_opts *opts, int stream)
{
	return stream ? opts->capture_stderr : opts->capture_stdout;
}

#endif
