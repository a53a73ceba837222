/* An executor is the runs' engine, the side pool and the queue of processes, wired together. */
#ifndef EXECUTOR_EXECUTOR_H
#define EXECUTOR_EXECUTOR_H

#include "ops/process_queue.h"
#include "run/engine.h"

struct dgr_executor {
	struct engine *engine;
	struct side side;
	struct process_queue processes;
};

/* Whether @executor can be used here: 0, -EINVAL or -ECHILD. */
static inline int executor_check(const struct dgr_executor *executor)
{
	if (unlikely(!executor))
		return -EINVAL;
	return engine_is_forked(executor->engine) ? -ECHILD : 0;
}

#endif
