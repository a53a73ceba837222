/* An executor: the workers, their rings, and the pools that runs share. */
#ifndef DAGRING_EXECUTOR_H
#define DAGRING_EXECUTOR_H

#include <dagring/base.h>
#include <sys/uio.h>

#define DGR_MAX_WORKERS 1024

/* Start no worker thread. The first thread to step or wait owns the executor and does its work. */
#define DGR_EXECUTOR_EMBEDDED (1U << 0)
/* Demand this back end, whatever DAGRING_BACKEND says. See dgr_executor_backend(). */
#define DGR_EXECUTOR_IO_URING (1U << 1)
#define DGR_EXECUTOR_EPOLL (1U << 2)
/* Time every top-level run, for dgr_executor_write_metrics(). That reads the clock twice. */
#define DGR_EXECUTOR_HISTOGRAMS (1U << 3)

struct dgr_executor_opts {
	size_t sz;
	uint32_t workers;      /* 0: one per listed CPU, else as many as mask and quota allow */
	uint32_t flags;	       /* DGR_EXECUTOR_* */
	uint32_t ring_entries; /* per worker, and no limit on operations in flight; 0: 256 */
	uint32_t side_threads; /* of the blocking pool: see dgr_task_blocking(); 0: 16 */
	/* The most kernel threads per worker for files, and as many for what may wait for ever.
	 * 0: 8 and 256. An embedded executor shares these limits with its owner's other rings: it
	 * sets them only if this is not 0, and restores them when its owner frees it. With epoll it
	 * is the most helper threads per worker; 0: 8. */
	uint32_t io_threads;
	uint32_t cpu_count; /* the length of cpus */
	/* Workers are pinned to these in turn. NULL: only if they cover the whole mask. */
	const int *cpus;
	/* The longest that an idle worker, or a thread that waits for a run, spins before it
	 * sleeps. 0: 20 µs, which is about what a wake-up costs. DGR_FOREVER suits dedicated
	 * cores. */
	uint64_t spin_ns;
	/* These two are registered on every ring: for IOSQE_FIXED_FILE, and for fixed reads and
	 * writes. The buffers' memory is borrowed. A file of -1, or a zeroed buffer, leaves its
	 * slot for dgr_task_register_file() or dgr_task_register_buffer(). */
	const int *files;
	const struct iovec *buffers;
	uint32_t file_count;
	uint32_t buffer_count;
	struct dgr_error *error; /* receives the cause of a refusal */
};

/**
 * dgr_executor_new() - Create an executor, which the caller frees with dgr_executor_free().
 *
 * Thread safety: any thread. The calling thread's affinity mask is the one that counts.
 *
 * Return: 0, or the error of the step that failed, explained in @opts->error. Notably:
 *   -EPERM, -ENOSYS  io_uring was demanded, and is forbidden or absent
 *   -ENOMEM          no memory, or none that may be locked
 */
DGR_API int dgr_executor_new(const struct dgr_executor_opts *opts, struct dgr_executor **out);

/**
 * dgr_executor_free() - Cancel every run, wait for them and their orphans, and stop the workers.
 *
 * Runs that the caller still holds stay readable, and must still be freed. Tokens die here.
 * Registered files and buffers are released by the time that it returns; or soon after, if a ring
 * has failed or an embedded executor is not freed by its owner.
 *
 * Thread safety: not from one of its callbacks, where it does nothing, as in a forked child. An
 * embedded executor with I/O in flight must be freed by its owner: only that thread can reap it.
 * From another, the call only cancels the runs and refuses new ones.
 */
DGR_API void dgr_executor_free(struct dgr_executor *executor);

/**
 * dgr_executor_backend() - What carries out an executor's operations: "io_uring" or "epoll".
 *
 * It is io_uring unless that is forbidden, absent or older than Linux 6.1. A flag in the options
 * demands either one, and so does its name in the environment variable DAGRING_BACKEND. Any other
 * text there makes dgr_executor_new() fail with -EINVAL.
 *
 * Thread safety: any thread.
 *
 * Return: static text, or NULL if @executor is.
 */
DGR_API const char *dgr_executor_backend(const struct dgr_executor *executor);

/**
 * dgr_executor_backend_reason() - Why an executor has its back end, in a few words for a log.
 *
 * Thread safety: any thread.
 *
 * Return: static text, or NULL if @executor is.
 */
DGR_API const char *dgr_executor_backend_reason(const struct dgr_executor *executor);

/**
 * dgr_executor_add_pool() - Let at most @limit of the actions that name @pool run at once.
 * @limit: from 1.
 *
 * The limit holds across runs. Waiters go by urgency, then the age of their top-level run, then
 * the longest remaining path.
 *
 * Thread safety: any thread.
 *
 * Return: 0, or -EEXIST if the name is taken.
 */
DGR_API int dgr_executor_add_pool(struct dgr_executor *executor, const char *pool, uint32_t limit);

/**
 * dgr_executor_fd() - The descriptor of an embedded executor: step whenever it is readable.
 *
 * Poll it level-triggered. It belongs to the executor: never read or close it.
 *
 * Thread safety: the owner, or any thread before there is one.
 *
 * Return: the descriptor, -EINVAL if @executor is not embedded, or an error from epoll(7).
 */
DGR_API int dgr_executor_fd(struct dgr_executor *executor);

/**
 * dgr_executor_step() - Do some of an embedded executor's work, without blocking.
 * @budget: the most actions and completions to handle; 0 for 1,024.
 *
 * What was started is submitted before the call returns. The descriptor stays readable while work
 * remains, and may stay so until a step has found nothing to do.
 *
 * Thread safety: the owner.
 *
 * Return: how much work was done; 0 if none was ready.
 *   -EINVAL   @executor is not embedded
 *   -EPERM    another thread owns the executor
 *   -EDEADLK  called from one of its callbacks
 */
DGR_API int dgr_executor_step(struct dgr_executor *executor, uint32_t budget);

struct dgr_counters {
	size_t sz;
	uint64_t workers;
	uint64_t runs_started; /* top-level runs */
	uint64_t runs_finished;
	uint64_t actions; /* ended, in any state */
	uint64_t steals;
	uint64_t parks;
	uint64_t queued;    /* in the ready queues now */
	uint64_t in_flight; /* ring operations now */
};

/**
 * dgr_executor_counters() - Read an executor's counters into @counters, whose sz the caller sets.
 *
 * Thread safety: any thread. It takes no lock, so the figures are not of one instant.
 */
DGR_API int dgr_executor_counters(const struct dgr_executor *executor,
				  struct dgr_counters *counters);

/**
 * dgr_usable_cpus() - How many CPUs the calling thread's affinity mask and cgroup quota allow.
 *
 * Thread safety: any thread.
 */
DGR_API int dgr_usable_cpus(void);

#endif
