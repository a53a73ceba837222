/* An executor is the runs' engine and the side pool, wired together. */
#ifndef EXECUTOR_EXECUTOR_H
#define EXECUTOR_EXECUTOR_H

#include "ops/side.h"
#include "run/engine.h"

struct dgr_executor {
	struct engine *engine;
	struct side side;
};

/* Whether @executor can be used here: 0, -EINVAL or -ECHILD. */
static inline int executor_check(const struct dgr_executor *executor)
{
	if (unlikely(!executor))
		return -EINVAL;
	return engine_is_forked(executor->engine) ? -ECHILD : 0;
}

#endif
