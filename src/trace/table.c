/* The figures for people: actions, runs, the slowest tasks, and one action's histograms. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "output.h"

#define BAR_WIDTH 40
#define MAX_BARS 16
#define MAX_LABEL_WIDTH 48

static int characters(const char *text)
{
	int count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

/* A label that is longer pushes only its own row out of line. */
static int label_width(const struct snapshot *snapshot)
{
	const struct rows *tables[] = { &snapshot->actions, &snapshot->runs };
	int width = sizeof("SLOWEST");

	for (size_t table = 0; table < 2; table++) {
		for (size_t i = 0; i < tables[table]->count; i++) {
			int length = characters(tables[table]->items[i].names.label);

			if (length > width && length <= MAX_LABEL_WIDTH)
				width = length;
		}
	}
	return width;
}

static void print_label(FILE *out, const char *label, int width)
{
	fprintf(out, "%-*s", width + (int)strlen(label) - characters(label), label);
}

/* A part's share of the total in percent, rounded. */
static int percent(uint64_t part_ns, uint64_t total_ns)
{
	return total_ns ? (int)(100 * (double)part_ns / (double)total_ns + 0.5) : 0;
}

static int row_percent(const struct row *row, enum part part)
{
	return percent(row->parts[part].sum_ns, row->parts[PART_TOTAL].sum_ns);
}

static int part_width(enum part part)
{
	return (int)strlen(part_names[part]) < 4 ? 4 : (int)strlen(part_names[part]);
}

static void print_heading(FILE *out, const char *title, int width, const bool shown[static PARTS])
{
	fprintf(out, "\n%-*s %9s %6s %7s %7s %7s %7s", width, title, "COUNT", "ERRORS", "P50",
		"P99", "P99.9", "MAX");
	for (enum part part = 0; part < PARTS; part++) {
		if (!shown[part])
			continue;
		fprintf(out, " %*s", part_width(part) - (int)strlen(part_names[part]), "");
		for (const char *letter = part_names[part]; *letter; letter++)
			fputc(toupper(*letter), out);
	}
	fputc('\n', out);
}

static void print_row(FILE *out, const struct row *row, int width, const bool shown[static PARTS])
{
	print_label(out, row->names.label, width);
	fprintf(out, " %9" PRIu64 " %6" PRIu64, row->count, row->errors);
	for (enum figure figure = 0; figure < FIGURES; figure++)
		fprintf(out, " %7s",
			row->count ? duration_word(row->parts[PART_TOTAL].ns[figure]).text : "-");
	for (enum part part = 0; part < PARTS; part++) {
		if (shown[part] && row_percent(row, part))
			fprintf(out, " %*d%%", part_width(part) - 1, row_percent(row, part));
		else if (shown[part])
			fprintf(out, " %*s", part_width(part), "-");
	}
	if (row->not_run)
		fprintf(out, "  (%" PRIu64 " not run)", row->not_run);
	fputc('\n', out);
}

/* A part has a column only if it matters to some row, which keeps the table narrow. */
static void print_rows(FILE *out, const char *title, const struct rows *rows, int width,
		       size_t max_rows)
{
	size_t count = rows->count < max_rows ? rows->count : max_rows;
	bool shown[PARTS] = { false };

	for (size_t i = 0; i < count; i++)
		for (enum part part = PART_TOTAL + 1; part < PARTS; part++)
			shown[part] |= row_percent(&rows->items[i], part) > 0;
	if (count)
		print_heading(out, title, width, shown);
	for (size_t i = 0; i < count; i++)
		print_row(out, &rows->items[i], width, shown);
	if (count < rows->count)
		fprintf(out, "... and %zu more\n", rows->count - count);
}

static void print_slow_task(FILE *out, const struct slow_task *task, int width)
{
	const struct sample *sample = &task->sample;

	print_label(out, task->names.label, width);
	fprintf(out, " %9s %6lld %4u %-9s %10llu ", duration_word(sample->part_ns[PART_TOTAL]).text,
		sample->result, sample->cpu, opcode_word(sample->opcode).text, sample->tag);
	for (enum part part = PART_TOTAL + 1; part < PARTS; part++)
		if (percent(sample->part_ns[part], sample->part_ns[PART_TOTAL]))
			fprintf(out, " %s %s", part_names[part],
				duration_word(sample->part_ns[part]).text);
	if (sample->attempts > 1)
		fprintf(out, " (%u attempts)", sample->attempts);
	fputc('\n', out);
}

static void print_slowest(FILE *out, const struct snapshot *snapshot, int width, size_t max_rows)
{
	if (snapshot->slowest_count)
		fprintf(out, "\n%-*s %9s %6s %4s %-9s %10s  %s\n", width, "SLOWEST", "TOTAL",
			"RESULT", "CPU", "OPCODE", "TAG", "BREAKDOWN");
	for (size_t i = 0; i < snapshot->slowest_count && i < max_rows; i++)
		print_slow_task(out, &snapshot->slowest[i], width);
}

static void print_bar(FILE *out, const char *label, uint64_t count, uint64_t all)
{
	/* Rounded up, so that a tail of one task still shows. */
	uint64_t length = count < all ? (count * BAR_WIDTH + all - 1) / all : BAR_WIDTH;

	fprintf(out, "  %-9s %9" PRIu64 " |", label, count);
	while (length--)
		fputc('#', out);
	fputc('\n', out);
}

/* Neighbouring buckets share a bar, as few as will make the range fit. */
static void print_histogram(FILE *out, const struct row *row, enum part part)
{
	uint32_t first = 1, last = BUCKETS - 1, step = 1;
	uint64_t counts[BUCKETS];

	row_histogram(row, part, counts);
	while (first < last && !counts[first])
		first++;
	while (last > first && !counts[last])
		last--;
	while (last / step - first / step >= MAX_BARS && step < OCTAVE_BUCKETS)
		step *= 2;
	fprintf(out, "\n%s\n", part_names[part]);
	if (counts[0])
		print_bar(out, "none", counts[0], row->count);
	counts[0] = 0;
	for (uint32_t bar = first - first % step; bar <= last; bar += step) {
		uint64_t count = 0;
		char label[32];

		for (uint32_t bucket = bar; bucket < bar + step; bucket++)
			count += counts[bucket];
		snprintf(label, sizeof(label), ">= %s", duration_word(bucket_floor_ns(bar)).text);
		print_bar(out, label, count, row->count);
	}
}

static void print_losses(FILE *out, const struct losses *losses)
{
	if (losses->dropped)
		fprintf(out,
			"%llu tasks and runs were dropped: raise --memory, or choose an "
			"--action.\n",
			losses->dropped);
	if (losses->unjoined)
		fprintf(out,
			"For %llu of the tasks, I/O could not be followed and counts as other.\n",
			losses->unjoined);
	if (losses->samples)
		fprintf(out,
			"%llu tasks and runs are counted, but missing from --timeline or "
			"--slowest.\n",
			losses->samples);
}

void table_print(FILE *out, const struct snapshot *snapshot, const struct options *options,
		 size_t max_rows)
{
	const struct rows *actions = &snapshot->actions;
	int width = label_width(snapshot);

	fprintf(out, "Process %d, traced for %s, %llu dropped\n", options->pid,
		duration_word(snapshot->elapsed_ns).text, snapshot->losses.dropped);
	print_losses(out, &snapshot->losses);
	if (!actions->count)
		fputs(options->action
			      ? "\nNo such action has ended; without --action, all are listed.\n"
			      : "\nNo action has ended.\n",
		      out);
	print_rows(out, "ACTION", actions, width, max_rows);
	print_rows(out, "RUN", &snapshot->runs, width, max_rows);
	print_slowest(out, snapshot, width, max_rows);
	for (size_t i = 0; options->action && i < actions->count; i++)
		for (enum part part = 0; part < PARTS; part++)
			if (row_percent(&actions->items[i], part))
				print_histogram(out, &actions->items[i], part);
}
