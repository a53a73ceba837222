/* Tables for people: tasks in flight, actions, runs, the slowest, and one action's histograms. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "output.h"

#define BAR_WIDTH 40
#define MAX_BARS 16
#define MIN_LABEL_WIDTH 9
#define MAX_LABEL_WIDTH 48
/* Below this many columns, P99.9 makes way for the names. */
#define NARROW 80
/* The width of the columns from COUNT to MAX, without P99.9. */
#define MAIN_FIGURES_WIDTH 41

struct page {
	FILE *out;
	struct room room;
	int width; /* of the labels */
};

static bool shows_figure(const struct page *page, enum figure figure)
{
	return figure != FIGURE_P999 || page->room.columns >= NARROW;
}

static size_t most_label_width(const struct page *page)
{
	size_t taken = MAIN_FIGURES_WIDTH + (shows_figure(page, FIGURE_P999) ? 8 : 0);

	return MAX(page->room.columns, taken + MIN_LABEL_WIDTH) - taken;
}

/* A label that is longer than MAX_LABEL_WIDTH pushes only its own row out of line. */
static void make_room_for(struct page *page, const char *label)
{
	size_t width = MIN(columns_of(label), most_label_width(page));

	if (width <= MAX_LABEL_WIDTH && (int)width > page->width)
		page->width = (int)width;
}

/* A label that would push figures off the screen loses its beginning. */
static void print_label(const struct page *page, const char *label)
{
	int width = page->width;

	if (columns_of(label) > most_label_width(page)) {
		width -= fprintf(page->out, "..");
		while (columns_of(label) + 2 > most_label_width(page) || is_continuation(*label))
			label++;
	}
	width -= (int)columns_of(label);
	fprintf(page->out, "%s%*s", label, MAX(width, 0), "");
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
	return MAX((int)strlen(part_names[part]), 4);
}

static void print_heading(const struct page *page, const char *title,
			  const bool shown[static PARTS])
{
	static const char *const figures[FIGURES] = { "P50", "P99", "P99.9", "MAX" };
	FILE *out = page->out;

	fprintf(out, "\n%-*s %9s %6s", page->width, title, "COUNT", "ERRORS");
	for (enum figure figure = 0; figure < FIGURES; figure++)
		if (shows_figure(page, figure))
			fprintf(out, " %7s", figures[figure]);
	for (enum part part = 0; part < PARTS; part++) {
		if (!shown[part])
			continue;
		fprintf(out, " %*s", part_width(part) - (int)strlen(part_names[part]), "");
		for (const char *letter = part_names[part]; *letter; letter++)
			fputc(toupper(*letter), out);
	}
	fputc('\n', out);
}

static void print_row(const struct page *page, const struct row *row,
		      const bool shown[static PARTS])
{
	FILE *out = page->out;

	print_label(page, row->names.label);
	fprintf(out, " %9" PRIu64 " %6" PRIu64, row->count, row->errors);
	for (enum figure figure = 0; figure < FIGURES; figure++)
		if (shows_figure(page, figure))
			fprintf(out, " %7s",
				row->count ? duration_word(row->parts[PART_TOTAL].ns[figure]).text
					   : "-");
	for (enum part part = 0; part < PARTS; part++) {
		if (shown[part] && row_percent(row, part))
			fprintf(out, " %*d%%", part_width(part) - 1, row_percent(row, part));
		else if (shown[part])
			fprintf(out, " %*s", part_width(part), "-");
	}
	if (row->errors)
		fprintf(out, "  %s", result_word(row->error).text);
	if (row->canceled)
		fprintf(out, "  (%" PRIu64 " canceled)", row->canceled);
	if (row->not_run)
		fprintf(out, "  (%" PRIu64 " not run)", row->not_run);
	fputc('\n', out);
}

/* A part has a column only if it matters to some row, which keeps the table narrow. */
static void print_rows(const struct page *page, const char *title, const struct rows *rows)
{
	size_t count = MIN(rows->count, page->room.rows);
	bool shown[PARTS] = { false };

	for (size_t i = 0; i < count; i++)
		for (enum part part = PART_TOTAL + 1; part < PARTS; part++)
			shown[part] |= row_percent(&rows->items[i], part) > 0;
	if (count)
		print_heading(page, title, shown);
	for (size_t i = 0; i < count; i++)
		print_row(page, &rows->items[i], shown);
	if (count < rows->count)
		fprintf(page->out, "... and %zu more\n", rows->count - count);
}

static void print_slow_task(const struct page *page, const struct slow_task *task)
{
	const struct sample *sample = &task->sample;
	FILE *out = page->out;

	print_label(page, task->names.label);
	fprintf(out, " %9s %9s %4u %-9s %10llu ", duration_word(sample->part_ns[PART_TOTAL]).text,
		result_word(sample->result).text, sample->cpu, opcode_word(sample->opcode).text,
		sample->tag);
	for (enum part part = PART_TOTAL + 1; part < PARTS; part++)
		if (percent(sample->part_ns[part], sample->part_ns[PART_TOTAL]))
			fprintf(out, " %s %s", part_names[part],
				duration_word(sample->part_ns[part]).text);
	if (sample->attempts > 1)
		fprintf(out, " (%u attempts)", sample->attempts);
	fputc('\n', out);
}

static void print_slowest(const struct page *page, const struct snapshot *snapshot)
{
	if (snapshot->slowest_count)
		fprintf(page->out, "\n%-*s %9s %9s %4s %-9s %10s  %s\n", page->width, "SLOWEST",
			"TOTAL", "RESULT", "CPU", "OPCODE", "TAG", "BREAKDOWN");
	for (size_t i = 0; i < snapshot->slowest_count && i < page->room.rows; i++)
		print_slow_task(page, &snapshot->slowest[i]);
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

static void make_room_for_tasks(struct page *page, const struct census *census)
{
	for (size_t i = 0; i < census->tasks.count; i++)
		make_room_for(page, census_text(census, census->tasks.items[i].path));
}

static void print_task(const struct page *page, const struct tasks *tasks,
		       const struct sighting *task)
{
	struct printable file;
	struct phrase phrase;

	phrase_init(&phrase, &tasks->census, task);
	tasks_name_file(tasks, task, &file);
	print_label(page, census_text(&tasks->census, task->path));
	fprintf(page->out, " %9" PRIu64 " %7s %10" PRIu64 "  %s", task->count,
		duration_word(task->age_ns).text, task->tag, phrase.text);
	fprintf(page->out, *file.text ? " (%s)\n" : "\n", file.text);
}

static void print_tasks(const struct page *page, const struct tasks *tasks, size_t max_rows)
{
	size_t count = tasks->census.tasks.count;

	if (tasks->trouble)
		fprintf(page->out, "Tasks in flight are not shown: %s.\n", tasks->trouble);
	if (count)
		fprintf(page->out, "\n%-*s %9s %7s %10s  %s\n", page->width, "IN FLIGHT", "COUNT",
			"OLDEST", "TAG", "WAITS FOR");
	for (size_t i = 0; i < count && i < max_rows; i++)
		print_task(page, tasks, &tasks->census.tasks.items[i]);
	if (count > max_rows)
		fprintf(page->out, "... and %zu more\n", count - max_rows);
}

void table_print_stuck(FILE *out, const struct tasks *tasks, const struct options *options)
{
	struct page page = { out, { SIZE_MAX, SIZE_MAX }, MIN_LABEL_WIDTH };

	fprintf(out, "Process %d, %" PRIu64 " in flight", options->pid, tasks->count);
	fprintf(out, options->stuck_ns ? " for longer than %s\n" : "\n",
		duration_word(options->stuck_ns).text);
	make_room_for_tasks(&page, &tasks->census);
	print_tasks(&page, tasks, SIZE_MAX);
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
		 struct room room)
{
	const struct rows *actions = &snapshot->actions;
	struct page page = { out, room, MIN_LABEL_WIDTH };

	make_room_for_tasks(&page, &snapshot->in_flight->census);
	for (size_t i = 0; i < actions->count; i++)
		make_room_for(&page, actions->items[i].names.label);
	for (size_t i = 0; i < snapshot->runs.count; i++)
		make_room_for(&page, snapshot->runs.items[i].names.label);
	fprintf(out, "Process %d, traced for %s", options->pid,
		duration_word(snapshot->elapsed_ns).text);
	if (snapshot->span_ns != snapshot->elapsed_ns)
		fprintf(out, ", the last %s", duration_word(snapshot->span_ns).text);
	fprintf(out, ", %llu dropped\n", snapshot->losses.dropped);
	for (enum backend_choice choice = 0; choice < BACKEND_CHOICES; choice++)
		if (snapshot->backends[choice])
			fprintf(out, "Back end: %s (%s)\n", backend_name(choice),
				backend_reason(choice));
	print_losses(out, &snapshot->losses);
	print_tasks(&page, snapshot->in_flight, room.rows / 2 + 1);
	if (!actions->count)
		fputs(options->action
			      ? "\nNo such action has ended; without --action, all are listed.\n"
			      : "\nNo action has ended.\n",
		      out);
	print_rows(&page, "ACTION", actions);
	print_rows(&page, "RUN", &snapshot->runs);
	print_slowest(&page, snapshot);
	for (size_t i = 0; options->action && i < actions->count; i++)
		for (enum part part = 0; part < PARTS; part++)
			if (row_percent(&actions->items[i], part))
				print_histogram(out, &actions->items[i], part);
}
