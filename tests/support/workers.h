/*
 * Testing the scheduler on a busy machine. The kernel may keep any worker off its CPU for any time,
 * so a count of what others did meanwhile has no bound. Tests that count therefore block all the
 * workers but those that they watch.
 */
#ifndef TESTS_SUPPORT_WORKERS_H
#define TESTS_SUPPORT_WORKERS_H

#include "support/test.h"

/* Twice a time slice: the least that a slow callback takes. */
#define SLOW_NS (200 * DGR_US)

/* As IN_MODE(), and workers that are still blocked at the end are unblocked. */
#define WITH_WORKERS(test, label, workers)                                                         \
	((struct CMUnitTest){ "" #test label, test, mode_setup, workers_teardown,                  \
			      (void *)(workers) })
#define WITH_2_AND_8_WORKERS(test)                                                                 \
	WITH_WORKERS(test, " (2 workers)", 2), WITH_WORKERS(test, " (8 workers)", 8)
#define WITH_1_2_AND_8_WORKERS(test)                                                               \
	WITH_WORKERS(test, " (1 worker)", 1), WITH_2_AND_8_WORKERS(test)

int workers_teardown(void **state);

int count_workers(const struct dgr_executor *executor);

/* Block all but @spared of the workers, each in a callback that reads no clock. */
void block_workers(struct dgr_executor *executor, int spared);
/* Any thread, and any number of times. */
void unblock_workers(void);

/* Start @graph and free it. */
struct dgr_run *start_once(struct dgr_executor *executor, struct dgr_graph *graph,
			   const struct dgr_run_opts *opts);

#endif
