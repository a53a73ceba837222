/*
 * A run: one execution of a sealed graph.
 *
 * A child run, as from dgr_task_run() or a dgr_record, belongs to its parent. To wait for it, poll
 * it, or ask for its descriptor or its report is -EINVAL, and freeing it does nothing.
 *
 * Thread safety: any thread, callbacks included, until the run is freed.
 */
#ifndef DAGRING_RUN_H
#define DAGRING_RUN_H

#include <dagring/base.h>

enum dgr_state {
	DGR_STATE_WAITING,   /* not started yet */
	DGR_STATE_RUNNING,   /* started; in a run that has ended, an orphan */
	DGR_STATE_SUCCEEDED, /* returned a result */
	DGR_STATE_FAILED,    /* gave an error, or was interrupted */
	DGR_STATE_SKIPPED,   /* its condition did not hold; to dependents, an unchanged success */
	DGR_STATE_BLOCKED,   /* something that it needs failed */
	DGR_STATE_CANCELED,  /* the run stopped before it could start */
};

/* What is known of one action in one run. Later versions may append fields. */
struct dgr_record {
	const struct dgr_run *run; /* for a child action, the child run */
	const struct dgr_graph *graph;
	int action;
	enum dgr_state state;
	int64_t result; /* -ENODATA if there is none */
	uint32_t attempts;
	bool changed; /* it succeeded, and changed something */
	bool resumed; /* its success was restored from the journal */
	/* The rest needs DGR_RUN_TIMED or an observer. An instant that has not come is 0. */
	int released_by; /* the action whose end made this one ready, or -1 */
	uint64_t ready_ns;
	uint64_t start_ns; /* of the first attempt */
	uint64_t end_ns;
};

enum dgr_moment {
	DGR_MOMENT_READY,    /* all that it waits for has ended; released_by released it */
	DGR_MOMENT_STARTED,  /* an attempt begins */
	DGR_MOMENT_RETRYING, /* an attempt gave the error in result, and another will follow */
	DGR_MOMENT_ENDED,    /* once for every action, before its dependents hear of it */
};

/* Called on the workers, perhaps on several at once. @data is the top-level run's. */
typedef void dgr_observer_fn(enum dgr_moment moment, const struct dgr_record *record, void *data);
typedef void dgr_done_fn(struct dgr_run *run, int status, void *data);
typedef void dgr_release_fn(void *data);

/* The first failure stops the run: nothing new starts, and what is running finishes. */
#define DGR_RUN_STOP_ON_ERROR (1U << 0)
/* Call previews in place of callbacks. With no preview an action succeeds, with a change.
 * External events count as signalled, and a journal is read but not written. */
#define DGR_RUN_DRY (1U << 1)
/* Overtake other runs, in the ready queues and in pools. */
#define DGR_RUN_URGENT (1U << 2)
/* Keep each action's times, for the report. */
#define DGR_RUN_TIMED (1U << 3)
/* Run the resume-only actions, whatever the journal holds. */
#define DGR_RUN_RESUME (1U << 4)
/* Call all callbacks of the run, its subtasks and its child graphs on one worker, so one at a time.
 * They wait for it even if others are idle. What dgr_task_blocking() calls is not bound. */
#define DGR_RUN_BOUND (1U << 5)

struct dgr_run_opts {
	size_t sz;
	void *data;		    /* for dgr_task_data() and the callbacks below */
	uint64_t flags;		    /* DGR_RUN_* */
	uint64_t timeout_ns;	    /* 0: none */
	uint64_t orphan_timeout_ns; /* the wait for what still runs after a stop; 0: no limit */
	uint64_t tag;		    /* shown by dagring-trace: a request id, say */
	/* Called once, when the run ends and before any wait returns. It may free the run and start
	 * others. It runs on a worker, or with DGR_ORPHANED perhaps on a thread that waits. */
	dgr_done_fn *done;
	/* Called once, when the run has been freed and its last orphan has ended. */
	dgr_release_fn *release;
	dgr_observer_fn *observer;   /* sees child graphs too */
	struct dgr_journal *journal; /* see dagring/journal.h */
	void *context;	 /* if not NULL, done and release receive this in place of data */
	uint64_t worker; /* with DGR_RUN_BOUND: an index, as from dgr_task_worker() */
};

/**
 * dgr_run_start() - Begin executing a sealed graph. Never blocks.
 * @graph: the run holds it, so the caller may free it at once.
 * @out:   receives the run, before any callback can fire; free it with dgr_run_free(). With NULL
 *         the run goes on to its end and frees itself.
 *
 * Return: 0 if accepted. On error nothing has started and no callback fires.
 *   -EINVAL     @graph is not sealed, or @opts names a worker that is absent or not bound
 *   -ENOENT     @graph names a pool that @executor lacks
 *   -EAGAIN     @executor is at the limit that dgr_executor_limit_runs() set
 *   -ESHUTDOWN  @executor is being shut down or freed
 */
DGR_API int dgr_run_start(struct dgr_executor *executor, const struct dgr_graph *graph,
			  const struct dgr_run_opts *opts, struct dgr_run **out);

/**
 * dgr_run_wait() - Wait for a run to end. The owner of an embedded executor works meanwhile.
 *
 * Unless the status is DGR_ORPHANED, no callback is running and the kernel holds none of the run's
 * buffers. If a ring has failed for good, though, a disk's operation is only waited for a second.
 * Where a run was stopped more than once, the first cause wins.
 *
 * Return: the run's status, or -EDEADLK from a callback while the run has not ended.
 *   0             every action succeeded, was skipped or was allowed to fail
 *   DGR_FAILED    an action failed, even if another handled that
 *   -ECANCELED    the run was canceled or aborted
 *   -ETIMEDOUT    the run's timeout passed
 *   DGR_ORPHANED  the orphan timeout passed; states and report are frozen at that moment
 *   other         the error that kept the journal from being written
 */
DGR_API int dgr_run_wait(struct dgr_run *run);

/**
 * dgr_run_poll() - The run's status, as from dgr_run_wait(), or -EINPROGRESS if it has not ended.
 */
DGR_API int dgr_run_poll(const struct dgr_run *run);

/**
 * dgr_run_fd() - A descriptor that becomes readable when the run ends. Freeing the run closes it.
 *
 * Return: the descriptor, or an error from eventfd(2).
 */
DGR_API int dgr_run_fd(struct dgr_run *run);

/**
 * dgr_run_cancel() - Stop a run and interrupt what is running. Cleanup actions still run.
 *
 * It does not wait. Canceling again, or after the end, does nothing.
 */
DGR_API void dgr_run_cancel(struct dgr_run *run);

/**
 * dgr_run_abort() - As dgr_run_cancel(), but cleanup actions too, and processes are killed at once.
 */
DGR_API void dgr_run_abort(struct dgr_run *run);

/**
 * dgr_run_signal() - Signal an external event. A second signal does nothing.
 *
 * Return: 0, or
 *   -ENOENT     the graph has no such external event
 *   -ECANCELED  the run stopped first
 */
DGR_API int dgr_run_signal(struct dgr_run *run, const char *event);

/**
 * dgr_run_free() - Give up a run, canceling it if it has not ended. Never blocks.
 *
 * The run's data is in use until the release callback.
 */
DGR_API void dgr_run_free(struct dgr_run *run);

/**
 * dgr_run_data() - The data that a run, or a child run, was started with.
 */
DGR_API void *dgr_run_data(const struct dgr_run *run);

/**
 * dgr_run_state() - An action's state now, as an enum dgr_state.
 */
DGR_API int dgr_run_state(const struct dgr_run *run, int action);

/**
 * dgr_run_result() - An action's result or error; -ENODATA unless it has succeeded or failed.
 */
DGR_API int64_t dgr_run_result(const struct dgr_run *run, int action);

/**
 * dgr_run_path() - Write an action's full name, as "parent/child", in the manner of snprintf().
 *
 * An action with no name appears as "#" and its id.
 *
 * Return: the length of the whole name, even if @size was too small for it.
 */
DGR_API int dgr_run_path(const struct dgr_run *run, int action, char *buffer, size_t size);

/**
 * dgr_state_name() - A state as a lower-case word, such as "succeeded". The text is static.
 */
DGR_API const char *dgr_state_name(enum dgr_state state);

#endif
