/* A kernel is a computation in memory that a graph divides, and whose result can be checked. */
#ifndef BENCH_KERNEL_H
#define BENCH_KERNEL_H

#include "graphs/engine.h"

/* Its state is in globals of the contender's process. */
struct kernel {
	void (*allocate)(void);
	/* Choose input 0 or 1 for the next run. They must have different results. */
	void (*choose)(int input);
	/* The whole computation in plain loops, with no graph. */
	void (*reference)(void);
	body_fn *body;
	/* A hash of the last run's output. */
	uint64_t (*result)(void);
};

/* Time a kernel on a graph of that shape, and check the result of every run. */
bool kernel_case(const char *name, const struct kernel *kernel, enum shape shape, int nodes);

#endif
