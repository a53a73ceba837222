/* What an executor's runs share: the scheduler, the pools, and each worker's own state. */
#ifndef RUN_ENGINE_H
#define RUN_ENGINE_H

#include "base/spares.h"
#include "io/blocking.h"
#include "pool/pool.h"
#include "run/tally.h"
#include "sched/sched.h"

/* Runs or tasks that others must be able to find, to stop them. */
struct wait_list {
	struct lock lock;
	struct list members;
};

static inline void wait_list_add(struct wait_list *list, struct list *link)
{
	lock_acquire(&list->lock);
	list_append(&list->members, link);
	lock_release(&list->lock);
}

static inline void wait_list_remove(struct wait_list *list, struct list *link)
{
	lock_acquire(&list->lock);
	list_remove(link);
	lock_release(&list->lock);
}

/* The subtasks whose joins a worker has put off: see task/nest.c. */
struct nest {
	struct dgr_task *innermost, *outermost; /* the first is NULL if there are none */
	bool is_open;				/* more may be added */
};

/* A worker's free records, and its nest, for src/task/. */
struct task_cache {
	struct dgr_task *free;
	uint32_t free_count;
	struct spares groups, subtasks;
	struct nest nest;
};

/* A worker's cells for tokens, for src/ops/token.c. */
struct token_cache {
	struct stack_node *free;
	struct token_block *blocks;
	alignas(CACHE_LINE) struct stack returned; /* by other workers */
};

/* A worker, as runs and tasks see it. */
struct runner {
	struct worker worker;
	struct engine *engine;
	struct wait_list runs; /* the top-level runs that began here, and have not finished */
	uint64_t random;
	uint64_t calling, introduced_ns; /* for a tracer: see task/probe.c */
	/* For the list of tasks: whose callback it is in, off the fast branch; or NULL. */
	const struct dgr_task *called;
	const struct dgr_run *announcing;
	_Atomic uint64_t actions;
	/* A run is counted once before the caller hears of its end, and once when all is done. */
	_Atomic uint64_t runs_ended, runs_finished;
	struct task_cache tasks;
	struct io_uring_sqe discarded; /* for a callback that starts a second wait */
	struct spares outputs;	       /* for src/net/output.c */
	struct token_cache tokens;
	struct tally tally;
};

/* The jobs of runs and tasks, which src/task/ supplies. */
struct engine_jobs {
	job_fn *dispatch; /* a run's, for an action or for one of the steps in run.h */
	job_fn *notice;	  /* a run's, when there is news from outside: see run_notify() */
	job_fn *resume;	  /* a task's */
};

#define ENGINE_CLOSING (1ULL << 63)

struct engine {
	struct sched sched;
	struct engine_jobs jobs;
	struct process_queue *processes;
	bool one_ring; /* one worker was asked for, and is not merely what this host allows */
	bool has_histograms;
	bool *alive; /* on a page that a forked child sees as zeros */
	_Atomic uint32_t most_runs;

	/* Shutting down. */
	_Atomic bool closing;
	_Atomic uint8_t stop;	   /* how far every run is to be stopped */
	_Atomic uint64_t abort_ns; /* when the grace period ends, or DGR_FOREVER */
	_Atomic uint32_t drained;  /* a futex: changes when a run finishes while closing */
	struct timer grace_timer;  /* for the owner of an embedded engine */
	alignas(CACHE_LINE) struct pools pools;
	struct blocking_pool blocking; /* here, for a waiter that races with the executor's end */

	alignas(CACHE_LINE) struct wait_list streams; /* for src/net/ */

	alignas(CACHE_LINE) _Atomic uint64_t runs_started; /* under ENGINE_CLOSING */
	_Atomic uint64_t rounds;			   /* for seniority */
	/* The executor, and each run that the caller has, which may outlast the workers. */
	_Atomic uint64_t refs;
};

int engine_new(const struct dgr_executor_opts *opts, struct engine_jobs jobs, struct engine **out);
/* Count a new run, and return how many had started before it; or -EAGAIN or -ESHUTDOWN. */
int64_t engine_admit(struct engine *engine);
/* As dgr_executor_shutdown(), for a thread that is not working for the engine. */
int engine_shut_down(struct engine *engine, uint64_t grace_ns);
/* Abort every run if the grace period is over. */
void engine_check_grace(struct engine *engine);
/*
 * Cancel every run, wait for them, and stop the workers. False if this thread may not. Once no run
 * is left, @end_io must bring the end of all operations that are still in flight.
 */
bool engine_close(struct engine *engine, void (*end_io)(struct engine *engine));
void engine_unref(struct engine *engine);
void engine_count_finished(struct runner *runner);

static inline void engine_ref(struct engine *engine)
{
	/* Relaxed: the caller has a reference already. */
	fetch(add, &engine->refs, 1, relaxed);
}

static inline struct runner *runner_of(struct worker *worker)
{
	return container_of(worker, struct runner, worker);
}

static inline struct runner *engine_runner(const struct engine *engine, uint32_t index)
{
	return runner_of(engine->sched.workers[index]);
}

/* Relaxed: it is set before the locks of the lists of runs and tasks are taken, to spread it. */
static inline bool engine_is_closing(const struct engine *engine)
{
	return unlikely(load(&engine->closing, relaxed));
}

static inline bool engine_is_forked(const struct engine *engine)
{
	return unlikely(!*engine->alive);
}

#endif
