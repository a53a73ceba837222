/* Reads the maps, and merges each row's cells, from every thread, into percentiles. */
#include "snapshot.h"

#include <bpf/bpf.h>
#include <string.h>

#include "memory.h"

uint64_t bucket_floor_ns(uint32_t bucket)
{
	uint32_t octave = bucket / OCTAVE_BUCKETS;

	return octave ? (uint64_t)(OCTAVE_BUCKETS + bucket % OCTAVE_BUCKETS) << (octave - 1)
		      : bucket;
}

void row_histogram(const struct row *row, enum part part, uint64_t counts[static BUCKETS])
{
	uint64_t counted = 0;

	memset(counts, 0, sizeof(uint64_t[BUCKETS]));
	for (const struct cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
		for (uint32_t i = 0; cell->part == part && i < OCTAVE_BUCKETS; i++) {
			counts[cell->octave * OCTAVE_BUCKETS + i] += cell->counts[i];
			counted += cell->counts[i];
		}
	}
	if (counted < row->count)
		counts[0] += row->count - counted;
}

static void find_percentiles(struct row *row, enum part part)
{
	static const uint64_t thousandths[FIGURE_MAX] = { 500, 990, 999 };
	uint64_t *ns = row->parts[part].ns, counts[BUCKETS], seen = 0;
	enum figure figure = FIGURE_P50;

	row_histogram(row, part, counts);
	for (uint32_t bucket = 0; bucket < BUCKETS && figure < FIGURE_MAX; bucket++) {
		uint64_t top_ns = bucket_floor_ns(bucket + 1) - 1;

		seen += counts[bucket];
		while (figure < FIGURE_MAX && seen * 1000 >= row->count * thousandths[figure])
			ns[figure++] = MIN(top_ns, ns[FIGURE_MAX]);
	}
}

static void summarise(struct row *row)
{
	for (const struct cell *cell = row->cells; cell < row->cells + row->cell_count; cell++) {
		struct summary *summary = &row->parts[cell->part];

		for (uint32_t i = 0; cell->part == PART_TOTAL && i < OCTAVE_BUCKETS; i++)
			row->count += cell->counts[i];
		row->errors += cell->errors;
		row->error = cell->errors ? cell->last_error : row->error;
		row->canceled += cell->canceled;
		row->not_run += cell->not_run;
		summary->sum_ns += cell->sum_ns;
		if (cell->max_ns > summary->ns[FIGURE_MAX])
			summary->ns[FIGURE_MAX] = cell->max_ns;
	}
	for (enum part part = 0; part < PARTS; part++)
		if (row->parts[part].sum_ns)
			find_percentiles(row, part);
}

static size_t read_cells(const struct trace_bpf *bpf, struct cell **out)
{
	const struct bpf_map *map = bpf->maps.cells;
	uint32_t count = bpf->bss->last_cell + 1;
	uint32_t *keys = array_new(count, sizeof(*keys)), position;

	*out = array_new(count, sizeof(**out));
	/* ENOENT means that the end of the map was reached. */
	if (bpf_map_lookup_batch(bpf_map__fd(map), NULL, &position, keys, *out, &count, NULL) &&
	    errno != ENOENT)
		kernel_refused("read the figures", -errno);
	free(keys);
	return count;
}

/* Maxima cannot be subtracted, so the interval's is capped by its highest bucket in use. */
static void subtract_cell(struct cell *cell, const struct cell *before)
{
	uint64_t top_ns = 0;

	cell->errors -= before->errors;
	cell->canceled -= before->canceled;
	cell->not_run -= before->not_run;
	cell->sum_ns -= before->sum_ns;
	for (uint32_t i = 0; i < OCTAVE_BUCKETS; i++)
		if ((cell->counts[i] -= before->counts[i]))
			top_ns = bucket_floor_ns(cell->octave * OCTAVE_BUCKETS + i + 1) - 1;
	if (top_ns < cell->max_ns)
		cell->max_ns = top_ns;
}

/* A cell never moves, so the same index in both arrays is the same cell. */
static void subtract_baseline(struct snapshot *snapshot, size_t count, struct baseline *baseline)
{
	struct baseline now = { array_new(count, sizeof(struct cell)), count, snapshot->losses,
				snapshot->elapsed_ns };

	memcpy(now.cells, snapshot->cells, count * sizeof(struct cell));
	for (size_t i = 0; i < baseline->cell_count && i < count; i++)
		subtract_cell(&snapshot->cells[i], &baseline->cells[i]);
	snapshot->losses.dropped -= baseline->losses.dropped;
	snapshot->losses.unjoined -= baseline->losses.unjoined;
	snapshot->losses.samples -= baseline->losses.samples;
	snapshot->span_ns -= baseline->elapsed_ns;
	free(baseline->cells);
	*baseline = now;
}

static int by_row(const void *a, const void *b)
{
	return COMPARE(((const struct cell *)a)->row, ((const struct cell *)b)->row);
}

static int by_time_spent(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->parts[PART_TOTAL].sum_ns, a->parts[PART_TOTAL].sum_ns)
		       ?: strcmp(a->names.label, b->names.label);
}

static void read_rows(struct snapshot *snapshot, const struct trace_bpf *bpf, size_t count)
{
	uint32_t max_rows = bpf_map__max_entries(bpf->maps.rows);

	qsort(snapshot->cells, count, sizeof(struct cell), by_row);
	snapshot->actions.items = array_new(max_rows, sizeof(struct row));
	snapshot->runs.items = array_new(max_rows, sizeof(struct row));
	for (size_t i = 0; i < count;) {
		struct row row = { .cells = &snapshot->cells[i] };
		struct rows *rows;

		for (; i < count && snapshot->cells[i].row == row.cells->row; i++)
			row.cell_count++;
		summarise(&row);
		/* A row may be empty because it is being made, or because it found no room. */
		if (!(row.count + row.not_run) || !row_text_init(&row.names, bpf, row.cells->row))
			continue;
		rows = row.names.is_run ? &snapshot->runs : &snapshot->actions;
		rows->items[rows->count++] = row;
	}
	qsort(snapshot->actions.items, snapshot->actions.count, sizeof(struct row), by_time_spent);
	qsort(snapshot->runs.items, snapshot->runs.count, sizeof(struct row), by_time_spent);
}

static int slowest_first(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(b->part_ns[PART_TOTAL], a->part_ns[PART_TOTAL]);
}

/* @zeros must be as large as a value of either map, for all CPUs. */
static void empty_slowest(const struct trace_bpf *bpf, uint32_t list, const void *zeros)
{
	for (uint32_t slot = 0; slot < bpf->rodata->slowest_count; slot++)
		bpf_map_update_elem(bpf_map__fd(bpf->maps.slowest),
				    &(uint32_t){ SLOWEST_KEY(list, slot) }, zeros, BPF_ANY);
	bpf_map_update_elem(bpf_map__fd(bpf->maps.floors), &list, zeros, BPF_ANY);
}

static void read_slowest(struct snapshot *snapshot, struct trace_bpf *bpf, bool starts_afresh)
{
	uint32_t list = bpf->bss->slowest_list;
	int possible = libbpf_num_possible_cpus();

	if (possible < 0)
		errx(EXIT_FAILURE, "cannot read /sys/devices/system/cpu/possible: %s",
		     strerror(-possible));

	size_t wanted = bpf->rodata->slowest_count, cpus = (size_t)possible;
	struct sample *samples = array_new((wanted + 1) * cpus, sizeof(*samples));

	if (starts_afresh) {
		empty_slowest(bpf, !list, samples);
		bpf->bss->slowest_list = !list;
	}
	for (uint32_t slot = 0; slot < wanted; slot++)
		if (bpf_map__lookup_elem(bpf->maps.slowest, &(uint32_t){ SLOWEST_KEY(list, slot) },
					 sizeof(slot), &samples[slot * cpus],
					 cpus * sizeof(*samples), 0))
			kernel_refused("read the slowest tasks", -errno);
	qsort(samples, wanted * cpus, sizeof(*samples), slowest_first);
	snapshot->slowest = array_new(wanted, sizeof(*snapshot->slowest));
	for (size_t i = 0; i < wanted; i++) {
		struct slow_task *task = &snapshot->slowest[snapshot->slowest_count];

		task->sample = samples[i];
		snapshot->slowest_count += row_text_init(&task->names, bpf, samples[i].row);
	}
	free(samples);
}

void snapshot_init(struct snapshot *snapshot, struct trace_bpf *bpf, uint64_t elapsed_ns,
		   struct baseline *baseline)
{
	*snapshot = (struct snapshot){ .losses = bpf->bss->losses,
				       .elapsed_ns = elapsed_ns,
				       .span_ns = elapsed_ns };

	size_t count = read_cells(bpf, &snapshot->cells);

	memcpy(snapshot->backends, bpf->bss->backends, sizeof(snapshot->backends));
	read_slowest(snapshot, bpf, baseline != NULL);
	if (baseline)
		subtract_baseline(snapshot, count, baseline);
	read_rows(snapshot, bpf, count);
}

static void rows_fini(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		row_text_fini(&rows->items[i].names);
	free(rows->items);
}

void snapshot_fini(struct snapshot *snapshot)
{
	rows_fini(&snapshot->actions);
	rows_fini(&snapshot->runs);
	for (size_t i = 0; i < snapshot->slowest_count; i++)
		row_text_fini(&snapshot->slowest[i].names);
	free(snapshot->slowest);
	free(snapshot->cells);
}
