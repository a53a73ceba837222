/*
 * A task: one action within one run, or a subtask of one, as its callback sees it.
 *
 * A callback may start one thing, and then returns DGR_PENDING. The task waits without holding a
 * worker, and obeys cancel, timeout and retry. The helpers that start something return DGR_PENDING
 * or an error, so a callback ends with `return dgr_task_sleep(task, ...)`. Keep that value in an
 * int64_t: in an int, DGR_PENDING becomes 0.
 *
 * What a callback started is dropped if it returns an error. The attempt fails with -EINVAL if it
 * starts two things, starts one and returns a success, or starts none and returns DGR_PENDING.
 *
 * The library owns the task. Pass on the one that the callback was given: it is not checked.
 *
 * Thread safety: the task's own callback or continuation, while that runs.
 */
#ifndef DAGRING_TASK_H
#define DAGRING_TASK_H

#include <dagring/base.h>

/* liburing's header needs POSIX types, which a strict ISO C build hides. */
#if defined(_GNU_SOURCE) || !defined(__STRICT_ANSI__)
#include <liburing.h>
#else
struct io_uring_sqe;
#endif

/* How deep child graphs may nest. */
#define DGR_MAX_DEPTH 4096

/* Receives the completion of what a task waited for, and returns as an action's callback does. */
typedef int64_t dgr_then_fn(struct dgr_task *task, int64_t result, void *arg);

/**
 * dgr_task_data() - The data that the task's run was started with.
 */
DGR_API void *dgr_task_data(const struct dgr_task *task);

/**
 * dgr_task_action() - The id of the task's action.
 */
DGR_API int dgr_task_action(const struct dgr_task *task);

/**
 * dgr_task_run() - The task's run, borrowed: to read, signal or cancel, but not to free.
 */
DGR_API struct dgr_run *dgr_task_run(const struct dgr_task *task);

/**
 * dgr_task_result() - The result of an earlier action in the task's run, as dgr_run_result().
 */
DGR_API int64_t dgr_task_result(const struct dgr_task *task, int action);

/**
 * dgr_task_attempt() - Which attempt this is, from 1.
 */
DGR_API uint32_t dgr_task_attempt(const struct dgr_task *task);

/**
 * dgr_task_canceled() - Whether a cancel or a timeout asks the task to give up.
 */
DGR_API bool dgr_task_canceled(const struct dgr_task *task);

/**
 * dgr_task_time_left() - The time until the first deadline that applies to the task.
 *
 * Those are its run's, its own, those of the tasks above it, and one set by dgr_task_timeout().
 *
 * Return: nanoseconds; 0 if one has passed, and DGR_FOREVER if there is none.
 */
DGR_API uint64_t dgr_task_time_left(const struct dgr_task *task);

/**
 * dgr_task_worker() - The index of the worker that is calling the task, from 0.
 *
 * A worker calls one callback at a time, so state that is kept by worker needs no lock. After a
 * wait the task may be on another.
 *
 * Return: the index, or -EINVAL from the function of dgr_task_blocking().
 */
DGR_API int dgr_task_worker(const struct dgr_task *task);

/**
 * dgr_task_unchanged() - Say that this attempt changed nothing.
 *
 * The action still counts as changed if an earlier attempt failed: that may have changed something.
 */
DGR_API void dgr_task_unchanged(struct dgr_task *task);

/**
 * dgr_task_emit() - Signal @event if this attempt succeeds.
 *
 * Return: 0, or -ENOENT unless dgr_graph_may_emit() declared the event for this action.
 */
DGR_API int dgr_task_emit(struct dgr_task *task, const char *event);

/**
 * dgr_task_no_retry() - Say that if this attempt fails, its error is permanent.
 */
DGR_API void dgr_task_no_retry(struct dgr_task *task);

/**
 * dgr_task_retry_after() - If this attempt fails and another is allowed, wait @delay_ns for it.
 */
DGR_API void dgr_task_retry_after(struct dgr_task *task, uint64_t delay_ns);

/**
 * dgr_task_alloc() - Get zeroed memory that lasts until this attempt ends, and is then freed.
 *
 * Return: memory aligned as by malloc(), or NULL.
 */
DGR_API void *dgr_task_alloc(struct dgr_task *task, size_t size);

/**
 * dgr_task_alloc_aligned() - As dgr_task_alloc(), at a multiple of @alignment, as O_DIRECT needs.
 *
 * Return: the memory; or NULL if there is none, or @alignment is not a power of two.
 */
DGR_API void *dgr_task_alloc_aligned(struct dgr_task *task, size_t alignment, size_t size);

/**
 * dgr_task_free() - Give back memory from those two early, as a task that lives long must.
 * @memory: NULL, or what one of them returned, and nothing uses any longer.
 *
 * Return: 0, or -EINVAL if it is another task's, such as the parent's.
 */
DGR_API int dgr_task_free(struct dgr_task *task, void *memory);

/**
 * dgr_task_then() - Pass the next completion to @fn, with @arg, in place of ending the attempt.
 *
 * @fn receives every completion: -ECANCELED after a stop, -ETIMEDOUT after the action's own
 * timeout, and a success that won the race with either. Whatever an interrupted task starts next
 * completes at once with the same error, except that a close is carried out, and that a join
 * still waits for subtasks.
 */
DGR_API void dgr_task_then(struct dgr_task *task, dgr_then_fn *fn, void *arg);

/**
 * dgr_task_timeout() - Limit the wait that this callback starts, before or after this call.
 * @timeout_ns: from now. With 0 the wait is started and then interrupted; DGR_FOREVER is no limit.
 *
 * When the time is up the wait is interrupted as by a cancel. Its completion is -ETIMEDOUT, or a
 * success that won the race. The task itself is not interrupted, and its next wait has no limit.
 */
DGR_API void dgr_task_timeout(struct dgr_task *task, uint64_t timeout_ns);

/**
 * dgr_task_sqe() - Start an io_uring operation: fill in the entry, then return DGR_PENDING.
 *
 * The entry is submitted after the callback has returned. So its descriptor, and all that it
 * points to (buffer, path, timespec, iovec), must last until the completion and must NEVER BE ON
 * THE STACK: use the run's data or dgr_task_alloc(). No sanitizer can see this mistake.
 *
 * user_data is the library's. An operation that the kernel lacks gives its error, and one that the
 * epoll back end lacks gives -EOPNOTSUPP. Otherwise every operation of liburing 2.14 works, except
 * these, which are not submitted and whose completion is -EINVAL:
 *   anywhere       link, drain, skip-success, multishot, zero-copy, provided buffers, bundles,
 *                  personalities, 128-byte entries, a timeout with a count, what names another
 *                  entry by its user_data, and any opcode or flag of io_uring's that is newer
 *   on many rings  a files update, a cancel by descriptor, and a direct open, accept, socket, pipe
 *                  or close, unless the executor is embedded or was asked for one worker
 *   on io_uring    a read or write at offset -1 of a registered file that has O_DIRECT
 *
 * Reads and writes at offset -1 each take their own range of a file, as with read(2) and write(2),
 * unless it is a registered one: use that from one task at a time.
 *
 * Return: a zeroed entry, never NULL.
 */
DGR_API struct io_uring_sqe *dgr_task_sqe(struct dgr_task *task);

/**
 * dgr_task_register_file() - Put @fd in a slot of the registered files, on every worker.
 * @slot: below the executor's file_count.
 * @fd:   must stay open until the completion, and is still the caller's. -1 empties the slot.
 *
 * Operations that were started before keep the old file, and those after the completion get the new
 * one. The wait lasts until each worker is between two callbacks, and nothing interrupts it.
 *
 * The completion is 0; -EINVAL if there is no such slot; or another error, with the slot left
 * empty.
 */
DGR_API int64_t dgr_task_register_file(struct dgr_task *task, uint32_t slot, int fd);

/**
 * dgr_task_register_buffer() - The same for a slot of the registered buffers.
 * @memory: borrowed until it has been replaced and its operations have ended. NULL, with a @size
 *          of 0, empties the slot.
 *
 * With io_uring each worker locks the memory, and -ENOMEM may mean that RLIMIT_MEMLOCK is too low.
 * Linux 6.1 gives -EOPNOTSUPP for memory that a file backs, as it may a static array.
 */
DGR_API int64_t dgr_task_register_buffer(struct dgr_task *task, uint32_t slot, void *memory,
					 size_t size);

/**
 * dgr_task_read_all() - Read until @size bytes have come or the input ends.
 * @offset: where in the file to start, or -1 for a stream or the file's own position.
 * @moved:  NULL, or kept at the count so far, which an error or a timeout would otherwise hide.
 *
 * @buffer and @moved must last until the completion, which is the count or an error.
 */
DGR_API int64_t dgr_task_read_all(struct dgr_task *task, int fd, void *buffer, size_t size,
				  int64_t offset, size_t *moved);

/**
 * dgr_task_write_all() - Write all @size bytes; otherwise as dgr_task_read_all().
 *
 * A closed pipe or socket gives -EPIPE, and RLIMIT_FSIZE gives -EFBIG, with no signal. With
 * O_APPEND the bytes go to the end whatever @offset is, as with pwrite(2). If one of several writes
 * that share a file's position fails or is canceled, its range may be left as a hole.
 */
DGR_API int64_t dgr_task_write_all(struct dgr_task *task, int fd, const void *buffer, size_t size,
				   int64_t offset, size_t *moved);

/**
 * dgr_task_sleep() - Wait for @duration_ns. The completion is 0.
 */
DGR_API int64_t dgr_task_sleep(struct dgr_task *task, uint64_t duration_ns);

/**
 * dgr_task_blocking() - Call @fn, which may block, on the executor's blocking pool.
 *
 * The completion is what @fn returns. Once @fn has begun nothing interrupts it, so a long one
 * should poll dgr_task_canceled(). It may use the task as a callback does, but starts nothing,
 * and must not wait for its own run, or shut down or free the executor. It may wait for the
 * executor's other runs and its channels: when all calls are waiting so, the pool grows past
 * side_threads, by up to 1,024 threads. After that a wait, or a further call, gives -EDEADLK.
 */
DGR_API int64_t dgr_task_blocking(struct dgr_task *task, dgr_action_fn *fn, void *arg);

/**
 * dgr_task_child() - Run a sealed graph as this task's children, with @data as their run's data.
 * @graph: held from here on, so the caller may free it at once.
 *
 * The completion is the child run's status, and the attempt counts as changed only if a child
 * changed. Children inherit stops, urgency, dry run, observer and journal. The report lists the
 * last graph that a task ran. A subtask's graphs are neither reported nor journaled.
 *
 * Return: DGR_PENDING, or
 *   -EINVAL   @graph is not sealed
 *   -ENOENT   @graph names a pool that the executor lacks
 *   -E2BIG    the children would be deeper than DGR_MAX_DEPTH
 *   -EDEADLK  @task is a subtask of an action with a pool, whose slot only the action can lend
 */
DGR_API int64_t dgr_task_child(struct dgr_task *task, const struct dgr_graph *graph, void *data);

/**
 * dgr_task_child_run() - The run of the last graph that the task ran, for dgr_run_result().
 *
 * Return: the run, borrowed until the task runs another graph or ends; or NULL if there is none.
 */
DGR_API const struct dgr_run *dgr_task_child_run(const struct dgr_task *task);

/* A value to copy freely. It needs no freeing, and is safe to use until its executor is freed. */
struct dgr_token {
	void *owner;
	uint64_t serial;
};

/**
 * dgr_task_token() - Wait for dgr_token_complete(): hand the token on, then return DGR_PENDING.
 *
 * A cancel or a timeout ends the wait at once, so the token's holder must not borrow memory that
 * ends with the attempt or the run.
 */
DGR_API struct dgr_token dgr_task_token(struct dgr_task *task);

/**
 * dgr_token_complete() - Make @result the completion of the task that waits on @token.
 *
 * Thread safety: any thread, even before the callback that took the token has returned.
 *
 * Return: 0 if the task gets @result, or -ESTALE if it no longer waits.
 */
DGR_API int dgr_token_complete(struct dgr_token token, int64_t result);

#endif
