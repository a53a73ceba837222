/* A random tree of subtasks that share a channel, stopped at a random point, and its model. */
#ifndef TESTS_MODEL_FAMILY_H
#define TESTS_MODEL_FAMILY_H

#include "support/test.h"

/* What has been seen over many trials, so that a generator that went stale would show. */
struct family_coverage {
	int succeeded, failed, canceled, timed_out, delivered, received, refused;
};

/*
 * Hold one trial, and fail the test unless the model allows all that happened. @before_start, if
 * not NULL, begins to make allocations fail.
 */
void family_hold(struct dgr_executor *executor, uint64_t seed, void (*before_start)(void),
		 struct family_coverage *coverage);

#endif
