/* Work that is found while running: what the fanout and pipeline rows share with their peers. */
#ifndef BENCH_DYNAMIC_H
#define BENCH_DYNAMIC_H

#include "bench.h"

enum { MOST_CHILDREN = 8 };

/* A task above level 0 spawns its children, waits for them, and adds up how many tasks they were.
 */
struct tree {
	const char *name;
	int levels, children;
	int skew; /* how much lower each child is than the one before */
};

static inline int child_level(const struct tree *tree, int level, int child)
{
	return level - 1 - child * tree->skew;
}

void measure_fan_out(const struct tree *tree, int64_t (*count_tasks)(const struct tree *tree));
contender_fn tbb_fan_out OPTIONAL, taskflow_fan_out OPTIONAL;

#define PIPELINE_WORKERS 2UL
#define PIPELINE_LEVEL 3

void measure_pipeline(size_t block_size,
		      void (*compress)(int input, int output, size_t block_size));
contender_fn tbb_pipeline OPTIONAL;

#endif
