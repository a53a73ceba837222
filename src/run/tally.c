/* Making and finding a worker's series, and their histograms. */
#include "run/tally.h"
#include <string.h>

uint64_t duration_bound_ns(uint32_t bucket)
{
	static const uint64_t first_ns[] = { 10 * DGR_US, 25 * DGR_US, 50 * DGR_US };
	uint64_t ns = first_ns[bucket % 3];

	for (; bucket >= 3; bucket -= 3)
		ns *= 10;
	return ns;
}

void series_add_duration(struct series *series, uint64_t ns)
{
	uint32_t bucket = 0;

	while (bucket < DURATION_BUCKETS - 1 && ns > duration_bound_ns(bucket))
		bucket++;
	count_up(&series->counts[FIRST_BUCKET + bucket], 1);
	count_up(&series->counts[DURATION_SUM_NS], (int64_t)ns);
}

static struct series *find_series(struct tally *tally, const char *name, uint64_t hash)
{
	uint64_t slot = hash % TALLY_SLOTS;
	struct series *series;

	/* Relaxed: this thread wrote them. */
	for (; (series = load(&tally->slots[slot], relaxed)); slot = (slot + 1) % TALLY_SLOTS)
		if (series->name_hash == hash)
			return series;
	if (tally->count == MOST_SERIES ||
	    !(series = calloc(1, sizeof(*series) + strlen(name) + 1)))
		return &tally->others;
	series->name = memcpy(series + 1, name, strlen(name));
	series->name_hash = hash;
	tally->count++;
	/* Release: publishes the name. Pairs with the acquire in inspect/metrics.c. */
	store(&tally->slots[slot], series, release);
	return series;
}

struct series *tally_count_slowly(struct tally *tally, const struct dgr_graph *graph, int status)
{
	struct series *series = find_series(tally, graph->name ?: "", graph->name_hash);
	enum series_count ending = !status		  ? RUNS_SUCCEEDED
				   : status == -ECANCELED ? RUNS_CANCELED
				   : status == -ETIMEDOUT ? RUNS_TIMED_OUT
							  : RUNS_FAILED;

	count_up(&series->counts[ending], 1);
	return series;
}

void tally_fini(struct tally *tally)
{
	for (uint32_t i = 0; i < TALLY_SLOTS; i++)
		free(load(&tally->slots[i], relaxed));
}
