/*
 * Running a test in each mode of the executor.
 *
 *	const struct CMUnitTest tests[] = { IN_EACH_MODE(test_a), WITH_TWO_WORKERS(test_b) };
 *
 * The test finds a fresh executor in *state, under the hang guard. Afterwards the executor is
 *freed, and the test fails if the process has more descriptors than before.
 */
#ifndef TESTS_SUPPORT_EXECUTORS_H
#define TESTS_SUPPORT_EXECUTORS_H

#include <dagring.h>

int mode_setup(void **state);
int mode_teardown(void **state);

/* With 0 workers the executor is embedded. */
#define IN_MODE(test, label, workers)                                                              \
	((struct CMUnitTest){ "" #test label, test, mode_setup, mode_teardown, (void *)(workers) })
#define EMBEDDED(test) IN_MODE(test, " (embedded)", 0)
#define WITH_ONE_WORKER(test) IN_MODE(test, " (1 worker)", 1)
#define WITH_TWO_WORKERS(test) IN_MODE(test, " (2 workers)", 2)
#define WITH_THREADS(test) WITH_ONE_WORKER(test), IN_MODE(test, " (4 workers)", 4)
#define IN_EACH_MODE(test) EMBEDDED(test), WITH_THREADS(test)

int guard_setup(void **state);

/* A test that needs no executor, or makes its own, under the hang guard. */
#define GUARDED(test) cmocka_unit_test_setup(test, guard_setup)

/* Replace the executor in *state by one of the same mode that has @opts, and return it. */
struct dgr_executor *executor_with(void **state, const struct dgr_executor_opts *opts);

/* Let some time pass, in which an embedded @executor is stepped as an event loop would. */
void pump(struct dgr_executor *executor);

#define pump_until(executor, condition)                                                            \
	do {                                                                                       \
		while (!(condition))                                                               \
			pump(executor);                                                            \
	} while (0)

/* Call @fn on a new thread, and wait for it. */
void on_another_thread(void *(*fn)(void *arg), void *arg);

struct dgr_counters counters_of(const struct dgr_executor *executor);

/* These fail the test on any error. */
struct dgr_graph *new_graph(void);
struct dgr_graph *graph_of(int actions, dgr_action_fn *fn, void *arg); /* with no edges */
struct dgr_graph *chain_of(int actions, dgr_action_fn *fn, void *arg);

/* Seal @graph, if need be, and start it. The caller frees both graph and run. */
struct dgr_run *start_run(struct dgr_executor *executor, struct dgr_graph *graph,
			  const struct dgr_run_opts *opts);

/* Wait for @run, free it and return its status. */
int finish_run(struct dgr_run *run);

/* Start a run of one action, with @arg as both its argument and the run's data. */
struct dgr_run *start_action(struct dgr_executor *executor, dgr_action_fn *fn, void *arg);

/* Wait for @run, free it and return the result of its first action. */
int64_t finish_action(struct dgr_run *run);

int64_t run_action(struct dgr_executor *executor, dgr_action_fn *fn, void *arg);

/* Common callbacks. Where @counter is not NULL, each call adds one to that atomic_int. */
int64_t succeed(struct dgr_task *task, void *counter);
int64_t fail_with_eio(struct dgr_task *task, void *counter);
int64_t succeed_aside(struct dgr_task *task, void *counter); /* on the blocking pool */
int64_t sleep_briefly(struct dgr_task *task, void *counter); /* for a millisecond */
int64_t sleep_an_hour(struct dgr_task *task, void *counter);
int64_t block_until_canceled(struct dgr_task *task, void *counter); /* and then succeed */

/* Block in meet() for two parties. The test is often the other one. */
int64_t meet_another(struct dgr_task *task, void *arrived);

/* A done and a release callback that add one to the atomic_int that is the run's data. */
void tally_done(struct dgr_run *run, int status, void *counter);
void tally_release(void *counter);

/* Run @graph as children, with the parent's data. */
int64_t run_children(struct dgr_task *task, void *graph);

#endif
