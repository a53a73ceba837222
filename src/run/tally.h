/*
 * The top-level runs that have ended on one worker, by the names of their graphs. Only that worker
 * writes. Any thread may read the series, which last as long as the executor.
 */
#ifndef RUN_TALLY_H
#define RUN_TALLY_H

#include "graph/graph.h"

/* A program may make up a name for each request. Those beyond this many count as others. */
#define MOST_SERIES 256
#define TALLY_SLOTS (2UL * MOST_SERIES)
/* The bounds go 1, 2.5 and 5 times each power of ten, from 10 us to 500 s. One bucket has none. */
#define DURATION_BUCKETS 25

enum series_count {
	RUNS_SUCCEEDED,
	RUNS_FAILED,
	RUNS_CANCELED,
	RUNS_TIMED_OUT,
	DURATION_SUM_NS,
	FIRST_BUCKET,
	SERIES_COUNTS = FIRST_BUCKET + DURATION_BUCKETS,
};

struct series {
	_Atomic uint64_t counts[SERIES_COUNTS];
	uint64_t name_hash;
	const char *name;
};

/* Zeroed, it is empty. */
struct tally {
	_Atomic(struct series *) slots[TALLY_SLOTS]; /* by hash, with linear probing */
	uint32_t count;
	struct series others;
};

uint64_t duration_bound_ns(uint32_t bucket);
void series_add_duration(struct series *series, uint64_t ns);
/* Returns the series in which it has counted the run. */
struct series *tally_count_slowly(struct tally *tally, const struct dgr_graph *graph, int status);
void tally_fini(struct tally *tally);

static inline struct series *tally_count(struct tally *tally, const struct dgr_graph *graph,
					 int status)
{
	/* Relaxed: this thread wrote it. */
	struct series *series = load(&tally->slots[graph->name_hash % TALLY_SLOTS], relaxed);

	if (unlikely(status || !series || series->name_hash != graph->name_hash))
		return tally_count_slowly(tally, graph, status);
	count_up(&series->counts[RUNS_SUCCEEDED], 1);
	return series;
}

#endif
