/* The figures, copied out of the kernel's maps. */
#ifndef TRACE_SNAPSHOT_H
#define TRACE_SNAPSHOT_H

#include "tasks.h"
#include "text.h"

#define BUCKETS (OCTAVES * OCTAVE_BUCKETS)

enum figure { FIGURE_P50, FIGURE_P99, FIGURE_P999, FIGURE_MAX, FIGURES };

struct summary {
	uint64_t ns[FIGURES]; /* a percentile is the top of its bucket, or the maximum if less */
	uint64_t sum_ns;
};

/* An action, or a graph's runs. */
struct row {
	struct row_text names;
	uint64_t count; /* that ran */
	uint64_t errors;
	int64_t error; /* a result of one of those, or 0 */
	uint64_t canceled;
	uint64_t not_run;
	struct summary parts[PARTS];
	const struct cell *cells;
	size_t cell_count;
};

struct rows {
	struct row *items; /* those with the most time first */
	size_t count;
};

struct slow_task {
	struct row_text names;
	struct sample sample;
};

struct snapshot {
	const struct tasks *in_flight; /* by action; the caller adds it */
	struct rows actions;
	struct rows runs;
	struct slow_task *slowest; /* the worst first */
	size_t slowest_count;
	struct losses losses;
	bool backends[BACKEND_CHOICES]; /* those on which an action has ended */
	uint64_t elapsed_ns;		/* since the tracer attached */
	uint64_t span_ns;		/* the last part of that, which the figures cover */
	struct cell *cells;
};

/* What the maps held at an earlier moment. Zeroed, that is when the tracer attached. */
struct baseline {
	struct cell *cells; /* for free() */
	size_t cell_count;
	struct losses losses;
	uint64_t elapsed_ns;
};

/*
 * Take the figures since @baseline, and move that up to now; or with NULL, those since the tracer
 * attached. While probes still fire, they are not of one instant.
 */
void snapshot_init(struct snapshot *snapshot, struct trace_bpf *bpf, uint64_t elapsed_ns,
		   struct baseline *baseline);
void snapshot_fini(struct snapshot *snapshot);

/* How many of a row's tasks fell into each bucket, for one part. */
void row_histogram(const struct row *row, enum part part, uint64_t counts[static BUCKETS]);

/* The least duration in a bucket. */
uint64_t bucket_floor_ns(uint32_t bucket);

#endif
