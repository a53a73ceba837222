/* An executor's limits, its channels and its shutdown: the checks before each call. */
#include "executor/executor.h"
#include "ops/channel.h"
#include "task/claim.h"
#include <dagring/overload.h>

int dgr_executor_limit_runs(struct dgr_executor *executor, uint32_t limit)
{
	int err = executor_check(executor);

	/* Relaxed: it carries no data. */
	if (!err)
		store(&executor->engine->most_runs, limit, relaxed);
	return err;
}

int dgr_executor_limit_waiters(struct dgr_executor *executor, const char *pool, uint32_t limit)
{
	int err = pool ? executor_check(executor) : -EINVAL;

	return err ?: pools_limit_waiters(&executor->engine->pools, pool, limit);
}

int dgr_executor_resize_pool(struct dgr_executor *executor, const char *pool, uint32_t limit)
{
	int err = pool && limit ? executor_check(executor) : -EINVAL;

	if (!err && !(err = pools_resize(&executor->engine->pools, pool, limit)))
		grant_claims_of(executor->engine, NULL);
	return err;
}

int dgr_executor_shutdown(struct dgr_executor *executor, uint64_t grace_ns)
{
	int err = executor_check(executor);

	if (err || sched_current(&executor->engine->sched))
		return err ?: -EDEADLK;
	return engine_shut_down(executor->engine, grace_ns);
}

int dgr_channel_new(struct dgr_executor *executor, size_t item_size, size_t capacity,
		    struct dgr_channel **out)
{
	return executor_check(executor) ?: channel_new(executor->engine, item_size, capacity, out);
}
