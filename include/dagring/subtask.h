/*
 * Subtasks: work that a task finds while it runs, with no graph to build.
 *
 * A subtask is a task. It runs in parallel with its parent, and may wait and spawn in turn. It has
 * its parent's run, data and urgency, and is canceled when its parent is canceled or times out. It
 * takes no pool and is not retried, reported or journaled, so what it says about a change or a
 * retry is ignored.
 *
 * Subtasks start in no particular order. A recursion of them goes depth first, ahead of the older
 * work of its run, so its memory follows its depth and not its size.
 *
 * No subtask outlives its parent, so it may use the parent's dgr_task_alloc() memory. A parent that
 * returns a result ends once its subtasks have, and fails if one did and nobody was told. A parent
 * that returns an error cancels them, and ends with that error once they have ended.
 *
 * Thread safety: the parent's own callback or continuation, while that runs.
 */
#ifndef DAGRING_SUBTASK_H
#define DAGRING_SUBTASK_H

#include <dagring/base.h>

/* Keep the result for dgr_task_join_next(). Without this, a subtask that has ended takes no memory.
 */
#define DGR_SPAWN_KEEP (1U << 0)

struct dgr_spawn_opts {
	size_t sz;
	uint64_t flags;	     /* DGR_SPAWN_* */
	const char *name;    /* traces show "ACTION/NAME"; NULL: "subtask" */
	uint64_t timeout_ns; /* for the whole subtask, from when it starts; 0: none */
	int64_t *result;     /* receives the result; read it after a join has covered the subtask */
};

/**
 * dgr_task_spawn() - Have @fn called with @arg, as a subtask of @task.
 *
 * This is not a wait: a callback may spawn any number, and start something else too. @fn is called
 * even if the subtask is canceled first, so that it can release @arg. The one exception is that
 * there is no memory to start it, and then its result is -ENOMEM.
 *
 * Return: 0, or an error, and then @fn is not called.
 *   -ECANCELED, -ETIMEDOUT  @task has been interrupted
 *   -EINVAL                 called from the function of dgr_task_blocking()
 */
DGR_API int dgr_task_spawn(struct dgr_task *task, dgr_action_fn *fn, void *arg,
			   const struct dgr_spawn_opts *opts);

/**
 * dgr_task_join() - Wait for every subtask. Results that were kept are dropped.
 *
 * The completion is 0, or the first error since the last join. A failure does not cancel the other
 * subtasks. A cancel or a timeout of the task does, and the wait still lasts until they have ended.
 * Only dgr_task_timeout() and dgr_task_until_shutdown() end it earlier, and leave them running.
 * A join that an interrupted task starts never gives 0, but -ECANCELED or -ETIMEDOUT in its place.
 */
DGR_API int64_t dgr_task_join(struct dgr_task *task);

/**
 * dgr_task_join_next() - Wait for the next subtask to end, of those spawned with DGR_SPAWN_KEEP.
 * @arg: NULL, or receives that subtask's argument. It must last until the completion.
 *
 * The completion is the subtask's result. Each is delivered once, in the order of ending. The wait
 * ends early as that of dgr_task_join() does, and then *@arg is NULL.
 *
 * Return: DGR_PENDING, or -ENODATA if dgr_task_kept() is 0.
 */
DGR_API int64_t dgr_task_join_next(struct dgr_task *task, void **arg);

/**
 * dgr_task_kept() - How many results dgr_task_join_next() has yet to deliver, ended or not.
 */
DGR_API size_t dgr_task_kept(const struct dgr_task *task);

/**
 * dgr_task_cancel_subtasks() - Cancel the subtasks that have been spawned so far, without waiting.
 *
 * Their errors no longer fail a join or the parent, unless they were not kept and have already
 * ended. dgr_task_join_next() still delivers those that are kept, as a success may win the race.
 */
DGR_API void dgr_task_cancel_subtasks(struct dgr_task *task);

#endif
