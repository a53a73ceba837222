/*
 * One execution of a graph. A child graph is a run too, under the task that started it.
 *
 * Two counts govern its life. `remaining` is the actions that have not ended, plus the jobs on
 * their way that may end some; whoever takes it to zero finishes the run, always on a worker.
 * `refs` keeps the memory, which then goes back to the graph for its next run.
 */
#ifndef RUN_RUN_H
#define RUN_RUN_H

#include "graph/graph.h"
#include "run/engine.h"
#include "sched/wake.h"
#include <dagring/run.h>

/* A state byte is an enum dgr_state, and these flags. */
#define STATE_MASK 7
#define STATE_CHANGED 8
#define STATE_RESUMED 16
#define STATE_COUNTED 32 /* its attempts are in run_attempts(); otherwise there was at most one */
#define STATE_STAMPED 64 /* for a tracer: its result slot has the time when it became ready */

/* Arguments of the dispatch job that are not actions. The first two count in `remaining` while
 * they are queued. The third comes after that has reached zero. */
#define STEP_BEGIN (JOB_NESTED - 1)
#define STEP_NOTICE (JOB_NESTED - 2)
#define STEP_CONCLUDE (JOB_NESTED - 3)

/* What a run with DGR_RUN_TIMED keeps of an action, from when it is ready. */
struct times {
	uint64_t ready_ns, end_ns;
	_Atomic uint64_t start_ns; /* atomic so that a frozen report may read an orphan's */
	uint32_t released_by;
};

/* Allocated only for a run that is timed, observed, journaled or dry, or has an orphan timeout. */
struct run_detail {
	struct journal_hooks *journal;
	void *journal_data; /* the journal's, for this run */

	/* These are a top-level run's. */
	dgr_observer_fn *observer;
	uint64_t end_ns;
	uint64_t orphan_timeout_ns;
	_Atomic uint64_t orphan_deadline_ns;
	struct timer orphan_timer;
	struct timers *orphan_timers; /* those that it has been added to, or NULL */
	struct dgr_run *run;
	_Atomic uint32_t recorders; /* threads between run_begin_record() and run_end_record() */

	struct times times[]; /* by action */
};

/* A child run's place under its parent. */
struct run_child {
	struct dgr_task *task; /* until the child finishes */
	uint32_t action, depth;
	uint64_t tail_ns;	       /* the path that remains after its parent */
	struct permits *own_permits;   /* or NULL */
	const struct permits *permits; /* those, or else the nearest ancestor's */
	bool dooms_parent;	       /* nothing can save the parent if this run fails */
	struct seniority seniority;
	struct dgr_run *next_dead;
};

/* What ties a top-level run to its caller. */
struct run_top {
	dgr_done_fn *done;
	dgr_release_fn *release;
	void *context;
	uint64_t tag;
	uint64_t age; /* how many had started before it */
	uint64_t start_ns, deadline_ns;
	struct runner *home; /* the worker that began it, and has its link and its timer */
	struct list link;
	struct timer timer;
	_Atomic(pthread_t) announcer; /* calls the done callback, where the run has already ended */
	_Atomic uint32_t phase;	      /* see descriptor.h */
	_Atomic int fd;		      /* plus one */
};

struct dgr_run {
	struct job dispatch;
	struct dgr_graph *graph;
	struct engine *engine;
	struct dgr_run *root, *parent;
	void *data;
	struct run_detail *detail;

	uint8_t flags;	       /* DGR_RUN_* */
	uint8_t log_size;      /* of its actions, times those of its ancestors */
	_Atomic uint8_t class; /* of a top-level run: where all under it is queued */
	bool slow;	       /* its actions all take the slow path */
	bool shielded;	       /* it is under a cleanup action */
	_Atomic bool begun;    /* the pending counts and the states have been set up */
	_Atomic bool frozen, reportable;

	/* See stop.h. */
	_Atomic uint8_t stop, trouble;
	uint8_t news_noticed; /* under the lock of `tasks` */
	_Atomic bool notice_sent;
	_Atomic int cause;
	struct job notice;
	struct stack signals; /* external events that are decided, and not yet passed on */

	union {
		struct run_top top;
		struct run_child child;
	};
	_Atomic(struct dgr_run **) children; /* by action; made when first needed */

	/* Workers write these, so they lie away from what every action reads. */
	struct wait_list tasks; /* all that have waited and not ended, and more: see task_free() */
	_Atomic uint32_t remaining, refs;
	_Atomic uint32_t failures; /* that have been charged to the graph's budget */
	int status;

	/*
	 * By node. Each is published by its state, and is scratch space until then. That of an
	 * event is the action that settled it, or -1. The arrays below follow it.
	 */
	int64_t results[];
};

/* Whether an external event was signalled, or the run stopped first: see external.c. */
struct external {
	struct stack_node link;
	_Atomic uint32_t fate;
};

static inline _Atomic uint32_t *run_pending(const struct dgr_run *run)
{
	return (void *)(run->results + run->graph->node_count);
}

/* Atomic so that a frozen report may read an orphan's. */
static inline _Atomic uint32_t *run_attempts(const struct dgr_run *run)
{
	return run_pending(run) + run->graph->node_count;
}

static inline _Atomic uint8_t *run_states(const struct dgr_run *run)
{
	return (void *)(run_attempts(run) + run->graph->node_count);
}

/* The states at the orphan timeout. */
static inline uint8_t *run_snapshot(const struct dgr_run *run)
{
	return (void *)(run_states(run) + run->graph->node_count);
}

static inline size_t run_node_bytes(const struct dgr_graph *graph)
{
	return round_up(graph->node_count * (sizeof(int64_t) + 2 * sizeof(uint32_t) + 2),
			sizeof(void *));
}

/* By the graph's number; NULL where taking one could deadlock. */
static inline struct pool **run_pools(const struct dgr_run *run)
{
	return (void *)((char *)run->results + run_node_bytes(run->graph));
}

static inline struct external *run_externals(const struct dgr_run *run)
{
	return (void *)(run_pools(run) + names_count(&run->graph->pools));
}

/* By edge, for optional events. */
static inline bool *run_emitted(const struct dgr_run *run)
{
	return (void *)(run_externals(run) + run->graph->externals.count);
}

static inline struct pool_set run_pools_of(const struct dgr_run *run, uint32_t action)
{
	const struct traits *traits = graph_traits(run->graph, action);

	if (!traits->pool_count)
		return (struct pool_set){ 0 };
	return (struct pool_set){ run_pools(run), run->graph->pool_numbers + traits->first_pool,
				  traits->pool_count };
}

static inline struct seniority run_seniority(const struct dgr_run *run)
{
	return run->parent ? run->child.seniority : (struct seniority){ run->top.age, 0 };
}

/* Relaxed: work that is queued in an earlier class still runs. */
static inline uint32_t run_class(const struct dgr_run *run)
{
	return load(&run->root->class, relaxed);
}

static inline bool run_is_urgent(const struct dgr_run *run)
{
	return run->flags & DGR_RUN_URGENT;
}

/* Something under @run may now have about two to the power of @log_size items ready at once. */
static inline void run_raise_class(const struct dgr_run *run, uint32_t log_size)
{
	uint32_t class = run_class(run), raised = class_of_size(log_size) | (class & CLASS_BOUND);

	if (unlikely(class < raised) && !run_is_urgent(run))
		store(&run->root->class, (uint8_t)raised, relaxed);
}

/* Mail a job of @run's to the worker that the run is bound to; or else to @here, or to any. */
static inline void run_mail(const struct dgr_run *run, struct worker *here, struct job *job)
{
	struct worker *worker = run_class(run) & CLASS_BOUND ? &run->root->top.home->worker : here;

	if (worker)
		worker_post(worker, job);
	else
		sched_submit(&run->engine->sched, job);
}

/* Queue a job that has arrived or was woken on @here. If that is NULL, or will not do, mail it. */
static inline void run_queue(const struct dgr_run *run, struct worker *here, struct job *job,
			     uint32_t arg)
{
	uint32_t class = run_class(run);

	if (here && likely(!(class & CLASS_BOUND) || runner_of(here) == run->root->top.home))
		worker_queue(here, woken_queue(class), job, arg);
	else
		run_mail(run, NULL, job);
}

/* Queue a step on the calling worker; or with no memory for that, take it at once. */
static inline void run_queue_step(struct worker *worker, struct dgr_run *run, uint32_t step)
{
	if (unlikely(!worker_push(worker, woken_queue(run_class(run)), &run->dispatch, step)))
		run->dispatch.run(worker, &run->dispatch, step);
}

static inline bool run_is_timed(const struct dgr_run *run)
{
	return run->flags & DGR_RUN_TIMED;
}

static inline struct journal_hooks *run_journal(const struct dgr_run *run)
{
	return run->detail ? run->detail->journal : NULL;
}

static inline bool run_may_freeze(const struct dgr_run *run)
{
	return run->detail && run->root->detail->orphan_timeout_ns;
}

static inline bool action_is_cleanup(const struct dgr_run *run, uint32_t action)
{
	return run->graph->pending[action] & PENDING_CLEANUP;
}

/* Whether a failure of @action is charged to its graph's budget. */
static inline bool action_has_budget(const struct dgr_run *run, uint32_t action)
{
	return run->graph->has_budget && action != run->graph->goal &&
	       !action_is_cleanup(run, action) && !graph_traits(run->graph, action)->allow_failure;
}

/* Whether its run may succeed although @action fails. */
static inline bool action_may_fail(const struct dgr_run *run, uint32_t action)
{
	return graph_traits(run->graph, action)->allow_failure || action_has_budget(run, action);
}

#endif
