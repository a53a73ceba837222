/* An executor is the runs' engine and the queue of processes, wired together. */
#ifndef EXECUTOR_EXECUTOR_H
#define EXECUTOR_EXECUTOR_H

#include "process/queue.h"
#include "run/run.h"

struct dgr_executor {
	struct engine *engine;
	struct process_queue processes;
};

/*
 * Start a run that frees itself, as dgr_run_start() does with no handle, but keep a reference to
 * its memory in @out: to cancel it, and then for run_unref().
 */
int executor_start_kept(struct dgr_executor *executor, const struct dgr_graph *graph,
			struct dgr_run_opts *opts, struct dgr_run **out);

/* Whether @executor can be used here: 0, -EINVAL or -ECHILD. */
static inline int executor_check(const struct dgr_executor *executor)
{
	if (unlikely(!executor))
		return -EINVAL;
	return engine_is_forked(executor->engine) ? -ECHILD : 0;
}

#endif
