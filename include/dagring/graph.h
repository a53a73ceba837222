/*
 * Building a graph.
 *
 * Thread safety: one thread builds a graph. Once sealed it is immutable: any thread may read or run
 * it, any number of times at once, and every call that would change it returns -EBUSY.
 */
#ifndef DAGRING_GRAPH_H
#define DAGRING_GRAPH_H

#include <dagring/base.h>

/* The most actions, events or edges in one graph. Past it a call returns -E2BIG. */
#define DGR_MAX_GRAPH_SIZE 16000000

/**
 * dgr_graph_new() - Create an empty graph, which the caller frees with dgr_graph_free().
 */
DGR_API int dgr_graph_new(struct dgr_graph **out);

/**
 * dgr_graph_free() - Give up the caller's hold on a graph. Its runs keep it until they are freed.
 */
DGR_API void dgr_graph_free(struct dgr_graph *graph);

/**
 * dgr_graph_set_name() - Name a graph, for reports and probes.
 */
DGR_API int dgr_graph_set_name(struct dgr_graph *graph, const char *name);

/**
 * dgr_graph_add() - Add an action.
 * @name: may be NULL, and need not be unique unless the action is journaled.
 * @fn:   NULL for an action that only joins and signals.
 * @arg:  passed to @fn and to its preview; borrowed until the last run ends.
 *
 * Return: the action's id. Ids count up from 0.
 */
DGR_API int dgr_graph_add(struct dgr_graph *graph, const char *name, dgr_action_fn *fn, void *arg);

/**
 * dgr_graph_require() - Start @action only once @prerequisite has succeeded or was skipped.
 *
 * Otherwise @action is blocked, or canceled if @prerequisite was. Repeating an edge is harmless.
 */
DGR_API int dgr_graph_require(struct dgr_graph *graph, int action, int prerequisite);

/**
 * dgr_graph_after() - Start @action only once @target has ended, in any state.
 */
DGR_API int dgr_graph_after(struct dgr_graph *graph, int action, int target);

/**
 * dgr_graph_on_change() - As dgr_graph_require(), but skip @action unless such a target changed.
 */
DGR_API int dgr_graph_on_change(struct dgr_graph *graph, int action, int target);

/**
 * dgr_graph_on_failure() - As dgr_graph_after(), but skip @action unless such a target failed.
 *
 * Work that is half done counts as a failure: one such target changed something, and another was
 * blocked or canceled.
 *
 * @action becomes a cleanup action. So does whatever requires it, directly or not, and that is
 * skipped when @action is.
 */
DGR_API int dgr_graph_on_failure(struct dgr_graph *graph, int action, int target);

/**
 * dgr_graph_want() - Start @action only once @event has been signalled, by any one emitter.
 *
 * Once nobody can signal it, @action is blocked if an emitter failed or was blocked, else canceled
 * if an emitter was canceled or the event is external, else skipped.
 */
DGR_API int dgr_graph_want(struct dgr_graph *graph, int action, const char *event);

/**
 * dgr_graph_emit() - Signal @event when @action succeeds or is skipped.
 */
DGR_API int dgr_graph_emit(struct dgr_graph *graph, int action, const char *event);

/**
 * dgr_graph_may_emit() - Signal @event when @action succeeds, if it called dgr_task_emit().
 */
DGR_API int dgr_graph_may_emit(struct dgr_graph *graph, int action, const char *event);

/**
 * dgr_graph_set_external() - Let dgr_run_signal() signal @event.
 *
 * What wants the event waits until it is signalled or the run stops.
 */
DGR_API int dgr_graph_set_external(struct dgr_graph *graph, const char *event);

/**
 * dgr_graph_set_goal() - Interrupt the rest of a run, as by a cancel, when @action ends.
 *
 * Only the goal and the cleanup actions then decide the run's status.
 */
DGR_API int dgr_graph_set_goal(struct dgr_graph *graph, int action);

/**
 * dgr_graph_set_stop_on_error() - Give every run of a graph DGR_RUN_STOP_ON_ERROR.
 *
 * This lets a child graph stop at its first failure while its parent's run goes on.
 */
DGR_API int dgr_graph_set_stop_on_error(struct dgr_graph *graph);

/**
 * dgr_graph_set_batch_size() - Start the actions @size at a time, in the order of their ids.
 * @size: 0 for no batches.
 *
 * Each batch is a wave, in place of any that were set. But batches only pace the work: to a
 * journal, an action that runs again does not outdate those in later batches.
 */
DGR_API int dgr_graph_set_batch_size(struct dgr_graph *graph, uint32_t size);

/**
 * dgr_graph_set_max_failures() - Give every run of a graph a budget of @count failed actions.
 *
 * Within it a failure neither stops nor fails the run, though an action that it blocks does. Past
 * it the run stops, as with DGR_RUN_STOP_ON_ERROR. It does not cover the goal or cleanup actions.
 *
 * If a journaled action fails within the budget, the journal stays open although the run succeeds.
 */
DGR_API int dgr_graph_set_max_failures(struct dgr_graph *graph, uint32_t count);

/**
 * dgr_graph_seal() - Check a graph and make it ready to run. Sealing again does nothing.
 *
 * Return: 0, or an error that dgr_graph_error() explains; the graph then stays open.
 *   -ELOOP   there is a cycle; see dgr_graph_cycle()
 *   -ENOENT  an event is wanted, but nobody emits it
 *   -EEXIST  two journaled actions have one name
 */
DGR_API int dgr_graph_seal(struct dgr_graph *graph);

/**
 * dgr_graph_error() - Why the last dgr_graph_seal() refused, or "" if it did not.
 *
 * Return: a sentence that lasts until the graph is next sealed or is freed.
 */
DGR_API const char *dgr_graph_error(const struct dgr_graph *graph);

/**
 * dgr_graph_cycle() - The cycle that the last dgr_graph_seal() refused.
 * @actions: receives ids, each waiting for the one before and the first for the last. They last as
 *           long as dgr_graph_error()'s sentence.
 *
 * Return: how many ids there are; 0 if no cycle was found.
 */
DGR_API int dgr_graph_cycle(const struct dgr_graph *graph, const int **actions);

/**
 * dgr_graph_size() - How many actions a graph has.
 */
DGR_API int dgr_graph_size(const struct dgr_graph *graph);

/**
 * dgr_action_name() - An action's name, or NULL. It lasts until the graph is changed or freed.
 */
DGR_API const char *dgr_action_name(const struct dgr_graph *graph, int action);

/**
 * dgr_action_arg() - The argument that an action was added with, or NULL.
 */
DGR_API void *dgr_action_arg(const struct dgr_graph *graph, int action);

/**
 * dgr_action_set_wave() - Start @action only once every action of a lower wave has ended.
 * @wave: from 0; numbers may have gaps.
 */
DGR_API int dgr_action_set_wave(struct dgr_graph *graph, int action, int wave);

/**
 * dgr_action_set_cleanup() - Let @action and its children run after the run has stopped.
 *
 * Only an abort, the orphan timeout or the action's own timeout interrupts it.
 */
DGR_API int dgr_action_set_cleanup(struct dgr_graph *graph, int action);

/**
 * dgr_action_set_allow_failure() - Let @action fail without stopping or failing the run.
 *
 * Its state is still DGR_STATE_FAILED, and an on-failure clause sees that. To every other clause
 * and to its events it is an unchanged success. It takes nothing from a budget of failures.
 */
DGR_API int dgr_action_set_allow_failure(struct dgr_graph *graph, int action);

/**
 * dgr_action_set_timeout() - Interrupt each attempt after @timeout_ns, with -ETIMEDOUT. 0: never.
 */
DGR_API int dgr_action_set_timeout(struct dgr_graph *graph, int action, uint64_t timeout_ns);

struct dgr_retry_opts {
	size_t sz;
	uint64_t attempts;     /* in total; 0: one */
	uint64_t delay_ns;     /* before the second attempt */
	uint64_t max_delay_ns; /* 0: no limit */
	double factor;	       /* each delay over the one before, 1 or more; 0: 2 */
	double jitter;	       /* from 0 to 1: the most of a delay that is taken off at random */
};

/**
 * dgr_action_set_retry() - Start @action again, at its first callback, when an attempt fails.
 *
 * Backing off holds no worker and no pool slot. A stop ends it, and the last real error stands.
 */
DGR_API int dgr_action_set_retry(struct dgr_graph *graph, int action,
				 const struct dgr_retry_opts *opts);

/**
 * dgr_action_add_pool() - Make each attempt of @action hold a slot in a pool of the executor.
 *
 * An action takes all its pools or none. A parent keeps its slots while its children run, and
 * descendants that name one of those pools take turns at that slot. Any other pool that they name
 * must have been added to the executor later than those held, or they fail with -EDEADLK.
 */
DGR_API int dgr_action_add_pool(struct dgr_graph *graph, int action, const char *pool);

/**
 * dgr_action_set_cost() - Say how long @action should take, so that pools serve long paths first.
 *
 * An action with no cost counts as the mean of those that have one.
 */
DGR_API int dgr_action_set_cost(struct dgr_graph *graph, int action, uint64_t cost_ns);

/**
 * dgr_action_set_preview() - Name the callback that a dry run calls in place of the action's own.
 */
DGR_API int dgr_action_set_preview(struct dgr_graph *graph, int action, dgr_action_fn *preview);

enum dgr_type { DGR_TYPE_CUSTOM, DGR_TYPE_CREATE, DGR_TYPE_UPDATE, DGR_TYPE_DELETE, DGR_TYPE_META };

/**
 * dgr_action_set_type() - Say what kind of change @action makes, for reports.
 */
DGR_API int dgr_action_set_type(struct dgr_graph *graph, int action, enum dgr_type type);

/**
 * dgr_action_set_summary() - Give @action a line of description, for reports.
 */
DGR_API int dgr_action_set_summary(struct dgr_graph *graph, int action, const char *summary);

/**
 * dgr_action_set_journaled() - Remember @action, which must have a name, in its run's journal.
 * @fingerprint: @size bytes that describe the work. A success is restored only if they match.
 */
DGR_API int dgr_action_set_journaled(struct dgr_graph *graph, int action, const void *fingerprint,
				     size_t size);

/**
 * dgr_action_set_resume_only() - Skip @action unless the run resumes earlier work.
 *
 * A run resumes when its journal holds an unfinished run, or when it has DGR_RUN_RESUME.
 */
DGR_API int dgr_action_set_resume_only(struct dgr_graph *graph, int action);

#endif
