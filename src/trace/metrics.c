/*
 * The figures as Prometheus text, for a node exporter's textfile collector. Counters and
 * histograms are since the tracer attached, so that a server can take rates over any window.
 */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"
#include "output.h"

/* The bounds are every second octave's, from about a microsecond to about a minute. */
#define FIRST_BOUND (7 * OCTAVE_BUCKETS)
#define LAST_BOUND (33 * OCTAVE_BUCKETS)
#define BOUND_STEP (2 * OCTAVE_BUCKETS)

typedef void samples_fn(FILE *out, const char *family, const struct row *row);

/* A sample of @row, with one more label unless @text is NULL. */
static void print_sample(FILE *out, const char *family, const char *suffix, const struct row *row,
			 const char *label, const char *text, struct word value)
{
	char name[64];

	snprintf(name, sizeof(name), "%s%s", family, suffix);
	write_sample(out, name,
		     LABELS("graph", row->names.graph, "action",
			    row->names.is_run ? NULL : row->names.name, label, text),
		     value);
}

static void print_durations(FILE *out, const char *family, const struct row *row)
{
	uint64_t counts[BUCKETS], below = 0;
	uint32_t bucket = 0;
	char text[24];

	row_histogram(row, PART_TOTAL, counts);
	for (uint32_t bound = FIRST_BOUND; bound <= LAST_BOUND; bound += BOUND_STEP) {
		while (bucket < bound)
			below += counts[bucket++];
		snprintf(text, sizeof(text), "%.11g", (double)bucket_floor_ns(bound) / 1e9);
		print_sample(out, family, "_bucket", row, "le", text, count_word(below));
	}
	print_sample(out, family, "_bucket", row, "le", "+Inf", count_word(row->count));
	print_sample(out, family, "_count", row, NULL, NULL, count_word(row->count));
	print_sample(out, family, "_sum", row, NULL, NULL,
		     seconds_word(row->parts[PART_TOTAL].sum_ns));
}

static void print_errors(FILE *out, const char *family, const struct row *row)
{
	print_sample(out, family, "", row, NULL, NULL, count_word(row->errors));
}

static void print_canceled(FILE *out, const char *family, const struct row *row)
{
	print_sample(out, family, "", row, NULL, NULL, count_word(row->canceled));
}

static void print_parts(FILE *out, const char *family, const struct row *row)
{
	for (enum part part = PART_TOTAL + 1; part < PARTS; part++)
		print_sample(out, family, "", row, "part", part_names[part],
			     seconds_word(row->parts[part].sum_ns));
}

static void print_families(FILE *out, const struct snapshot *snapshot)
{
	const struct {
		const char *name, *type, *help;
		const struct rows *rows;
		samples_fn *print;
	} families[] = {
		{ "dagring_action_duration_seconds", "histogram", "Time from ready to end.",
		  &snapshot->actions, print_durations },
		{ "dagring_action_part_seconds_total", "counter", "Where that time went.",
		  &snapshot->actions, print_parts },
		{ "dagring_action_errors_total", "counter", "Tasks that failed.",
		  &snapshot->actions, print_errors },
		{ "dagring_action_canceled_total", "counter",
		  "Tasks that were interrupted by a stop.", &snapshot->actions, print_canceled },
		{ "dagring_run_duration_seconds", "histogram", "Time from start to end.",
		  &snapshot->runs, print_durations },
		{ "dagring_run_errors_total", "counter", "Runs that failed.", &snapshot->runs,
		  print_errors },
		{ "dagring_run_canceled_total", "counter", "Runs that were canceled.",
		  &snapshot->runs, print_canceled },
	};

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		const char *name = families[i].name;

		write_family(out, name, families[i].type, families[i].help);
		for (size_t row = 0; row < families[i].rows->count; row++)
			families[i].print(out, name, &families[i].rows->items[row]);
	}
	census_write_metrics(&snapshot->in_flight->census, out);
	write_family(out, "dagring_trace_dropped_total", "counter",
		     "Tasks and runs for which the tracer had no room.");
	fprintf(out, "dagring_trace_dropped_total %llu\n", snapshot->losses.dropped);
}

void metrics_replace(const char *path, const struct snapshot *snapshot)
{
	char draft[PATH_MAX + 32];
	struct stat status;
	/* A rename would replace a device, a pipe or a link such as /dev/stdout. */
	bool in_place = !lstat(path, &status) && !S_ISREG(status.st_mode);
	FILE *out;

	snprintf(draft, sizeof(draft), "%s.%d.tmp", path, getpid());
	out = in_place ? fopen(path, "we") : fopen(draft, "wxe");
	if (!out)
		err(EXIT_FAILURE, "cannot write %s", path);
	print_families(out, snapshot);
	if (ferror(out) | fclose(out) || (!in_place && rename(draft, path))) {
		warn("cannot write %s", path);
		unlink(draft);
		exit(EXIT_FAILURE);
	}
}
