/* Figures are copied before any is written: the file may block, and the pools are under a lock. */
#include "inspect/metrics.h"
#include "base/printable.h"
#include "inspect/words.h"
#include <string.h>

enum { POOL_LIMIT, POOL_HOLDERS, POOL_WAITERS, POOL_COUNTS };

/* The counts of a graph, indexed by enum series_count, or of a pool, by the enum above. */
struct row {
	uint64_t counts[SERIES_COUNTS];
};

/* Rows go by the numbers of their names. Names that are shown alike share a row. */
struct table {
	struct names names;
	ARRAY(struct row) rows;
	bool failed; /* for lack of memory */
};

static void add_row(struct table *table, const char *name, const struct row *row)
{
	struct printable printable;

	printable_init(&printable, name);

	int number = array_reserve(&table->rows, 1) ? names_add(&table->names, printable.text) : -1;

	table->failed |= number < 0;
	if (number == (int)table->rows.count)
		*array_push(&table->rows) = (struct row){ 0 };
	for (int i = 0; number >= 0 && i < SERIES_COUNTS; i++)
		table->rows.items[number].counts[i] += row->counts[i];
}

static void table_fini(struct table *table)
{
	names_fini(&table->names);
	free(table->rows.items);
}

static void add_series(struct table *graphs, const struct series *series)
{
	struct row row;
	uint64_t any = 0;

	/* Relaxed: they are statistics. */
	for (int i = 0; series && i < SERIES_COUNTS; i++)
		any |= row.counts[i] = load(&series->counts[i], relaxed);
	if (any)
		add_row(graphs, series->name ?: "(other)", &row);
}

static void add_tally(struct table *graphs, const struct tally *tally)
{
	/* Acquire: pairs with the release in run/tally.c. */
	for (uint32_t i = 0; i < TALLY_SLOTS; i++)
		add_series(graphs, load(&tally->slots[i], acquire));
	add_series(graphs, &tally->others);
}

/* The lock is taken for one pool at a time. Returns false past the last. */
static bool add_pool(struct table *table, struct pools *pools, uint32_t index)
{
	char name[NAME_ROOM];
	struct row row;

	lock_acquire(&pools->lock);

	const struct pool *pool = index < pools->all.count ? pools->all.items[index] : NULL;

	if (pool) {
		row = (struct row){ { [POOL_LIMIT] = pool->limit,
				      [POOL_HOLDERS] = (uint64_t)(pool->limit - pool->free),
				      [POOL_WAITERS] = pool->waiters } };
		snprintf(name, sizeof(name), "%s", names_get(&pools->names, index));
	}
	lock_release(&pools->lock);
	if (pool)
		add_row(table, name, &row);
	return pool;
}

static void write_runs(const struct table *graphs, FILE *file)
{
	static const char *const statuses[] = { "succeeded", "failed", "canceled", "timed_out" };

	write_family(file, "dagring_runs_total", "counter", "Top-level runs that have ended.");
	for (uint32_t i = 0; i < graphs->rows.count; i++)
		for (int ending = RUNS_SUCCEEDED; ending <= RUNS_TIMED_OUT; ending++)
			write_sample(file, "dagring_runs_total",
				     LABELS("graph", names_get(&graphs->names, i), "status",
					    statuses[ending]),
				     count_word(graphs->rows.items[i].counts[ending]));
}

static void write_histograms(const struct table *graphs, FILE *file)
{
	write_family(file, "dagring_run_duration_seconds", "histogram", "Time from start to end.");
	for (uint32_t i = 0; i < graphs->rows.count; i++) {
		const char *name = names_get(&graphs->names, i);
		const uint64_t *counts = graphs->rows.items[i].counts;
		uint64_t count = 0;

		for (uint32_t bucket = 0; bucket < DURATION_BUCKETS; bucket++) {
			struct word bound = bucket + 1 < DURATION_BUCKETS
						    ? seconds_word(duration_bound_ns(bucket))
						    : (struct word){ "+Inf" };

			count += counts[FIRST_BUCKET + bucket];
			write_sample(file, "dagring_run_duration_seconds_bucket",
				     LABELS("graph", name, "le", bound.text), count_word(count));
		}
		write_sample(file, "dagring_run_duration_seconds_count", LABELS("graph", name),
			     count_word(count));
		write_sample(file, "dagring_run_duration_seconds_sum", LABELS("graph", name),
			     seconds_word(counts[DURATION_SUM_NS]));
	}
}

static void write_pools(const struct table *pools, FILE *file)
{
	static const char *const families[POOL_COUNTS][2] = {
		{ "dagring_pool_limit", "The slots of a pool." },
		{ "dagring_pool_holders", "Tasks that hold a slot." },
		{ "dagring_pool_waiters", "Tasks that wait for one." },
	};

	for (int count = 0; count < POOL_COUNTS; count++) {
		write_family(file, families[count][0], "gauge", families[count][1]);
		for (uint32_t i = 0; i < pools->rows.count; i++)
			write_sample(file, families[count][0],
				     LABELS("pool", names_get(&pools->names, i)),
				     count_word(pools->rows.items[i].counts[count]));
	}
}

static void write_workers(const struct sched *sched, FILE *file)
{
	static const char *const families[][3] = {
		{ "dagring_worker_busy_seconds_total", "counter", "Time in which it had work." },
		{ "dagring_worker_queued", "gauge", "Ready work in its queues." },
		{ "dagring_worker_longest_callback_seconds", "gauge",
		  "In this minute and the one before, or still in progress." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		write_family(file, families[i][0], families[i][1], families[i][2]);
		for (uint32_t index = 0; index < sched->count; index++) {
			const struct worker *worker = sched->workers[index];
			struct word name = count_word(index);
			struct word values[] = { seconds_word(stamps_busy(&worker->stamps)),
						 count_word(worker_queued(worker)),
						 seconds_word(stamps_longest(&worker->stamps)) };

			write_sample(file, families[i][0], LABELS("worker", name.text), values[i]);
		}
	}
}

int metrics_write(struct engine *engine, FILE *file)
{
	struct table graphs = { 0 }, pools = { 0 };

	for (uint32_t i = 0; add_pool(&pools, &engine->pools, i); i++)
		;
	for (uint32_t i = 0; i < engine->sched.count; i++)
		add_tally(&graphs, &engine_runner(engine, i)->tally);

	int err = graphs.failed || pools.failed ? -ENOMEM : 0;

	if (!err) {
		write_runs(&graphs, file);
		if (engine->has_histograms)
			write_histograms(&graphs, file);
		write_pools(&pools, file);
		write_workers(&engine->sched, file);
	}
	table_fini(&graphs);
	table_fini(&pools);
	return err;
}
