/* Watching over a process that has started, on its task's worker. */
#ifndef OPS_PROCESS_WATCH_H
#define OPS_PROCESS_WATCH_H

#include "ops/process_spawn.h"
#include "ring/ring.h"

struct poller {
	struct ring_op op;
	struct watch *watch;
	bool in_flight;
	bool widened;
};

/* Its owner sets the first four members, and zeroes the rest. */
struct watch {
	struct dgr_task *task;
	const struct dgr_process_opts *opts;
	struct spawned child;
	struct dgr_exit exit;

	struct poller pollers[OUTPUT_STREAMS + 1]; /* the last is for the exit */
	struct timer timer;
	uint64_t kill_ns; /* when the grace ends */
	int error;	  /* why the exit does not decide the result, or 0 */
	int sent;	  /* the last signal that the group was sent, or 0 */
	bool reaped, over;
};

/* Leads to one task_resume(), of 0 or an error, once the child is reaped and closed. */
void watch_begin(struct watch *watch);
/* The task has been interrupted, or now aborted. */
void watch_interrupt(struct watch *watch);

static inline struct dgr_capture *capture_of(const struct dgr_process_opts *opts, int stream)
{
	return stream ? opts->capture_stderr : opts->capture_stdout;
}

#endif
