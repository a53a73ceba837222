/* Refusing work that there is no room for, and shutting down without losing what was accepted. */
#ifndef DAGRING_OVERLOAD_H
#define DAGRING_OVERLOAD_H

#include <dagring/base.h>

#define DGR_NO_LIMIT UINT32_MAX

/**
 * dgr_executor_limit_runs() - Make dgr_run_start() return -EAGAIN while @limit runs are unfinished.
 * @limit: DGR_NO_LIMIT at first. Lowering it stops no run.
 *
 * Child graphs and subtasks do not count. A run counts until just before its done callback, or
 * until its last orphan has ended. An inbox keeps two runs of its own.
 *
 * Thread safety: any thread.
 */
DGR_API int dgr_executor_limit_runs(struct dgr_executor *executor, uint32_t limit);

/**
 * dgr_executor_limit_waiters() - Let at most @limit actions wait for @pool.
 * @limit: DGR_NO_LIMIT at first. With 0, an action gets a slot at once or not at all.
 *
 * One more fails at once with -EAGAIN, and is neither called nor retried. A cleanup action always
 * waits. Lowering the limit fails none that is waiting.
 *
 * Thread safety: any thread.
 *
 * Return: 0, or -ENOENT if there is no such pool.
 */
DGR_API int dgr_executor_limit_waiters(struct dgr_executor *executor, const char *pool,
				       uint32_t limit);

/**
 * dgr_executor_resize_pool() - Change how many of the actions that name @pool may run at once.
 * @limit: from 1.
 *
 * Waiters take new slots at once. A pool shrinks as its actions end, and interrupts none.
 *
 * Thread safety: any thread.
 *
 * Return: 0, or -ENOENT if there is no such pool.
 */
DGR_API int dgr_executor_resize_pool(struct dgr_executor *executor, const char *pool,
				     uint32_t limit);

/**
 * dgr_executor_shutdown() - Refuse new runs, let the others finish for @grace_ns, then abort them.
 *
 * From now on dgr_run_start() gives -ESHUTDOWN, and so do the waits under
 * dgr_task_until_shutdown(). Runs may still spawn subtasks and run child graphs. An inbox finishes
 * the items that are running, and gives up the others. The abort is that of dgr_run_abort(), so it
 * ends cleanup actions too.
 *
 * The call returns once no run is left, so it waits for a callback that ignores
 * dgr_task_canceled(). The owner of an embedded executor works meanwhile. The executor must still
 * be freed.
 *
 * Thread safety: any thread, and several at once: the first grace period to end counts. Not from
 * the function of dgr_task_blocking(), which would wait for its own run.
 *
 * Return: 0 if every run ended by itself, whatever its status.
 *   -ETIMEDOUT  some had to be aborted
 *   -EDEADLK    called from one of the executor's callbacks
 */
DGR_API int dgr_executor_shutdown(struct dgr_executor *executor, uint64_t grace_ns);

/**
 * dgr_task_until_shutdown() - Let a shutdown end the wait that this callback starts.
 *
 * This marks a wait for new work, such as an accept or the read of a next request. It is
 * interrupted when a shutdown begins, or at once if one has, in the manner of dgr_task_timeout().
 * Its completion is then -ESHUTDOWN, or a success that won the race. The task and its subtasks go
 * on.
 *
 * Thread safety: the task's own callback or continuation, while that runs.
 */
DGR_API void dgr_task_until_shutdown(struct dgr_task *task);

/**
 * dgr_task_shutting_down() - Whether the task's executor is being shut down or freed.
 *
 * Thread safety: the task's own callback or continuation, while that runs.
 */
DGR_API bool dgr_task_shutting_down(const struct dgr_task *task);

#endif
