/*
 * The figures as Prometheus text, for a node exporter's textfile collector. All are counters or
 * histograms since the tracer attached, so that a server can take rates over any window.
 */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"
#include "output.h"

/* The bounds are every second octave's, from about a microsecond to about a minute. */
#define FIRST_BOUND (7 * OCTAVE_BUCKETS)
#define LAST_BOUND (33 * OCTAVE_BUCKETS)
#define BOUND_STEP (2 * OCTAVE_BUCKETS)

typedef void samples_fn(FILE *out, const char *family, const struct row *row);

static void print_label(FILE *out, const char *opening, const char *value)
{
	fprintf(out, "%s=\"", opening);
	for (; *value; value++) {
		if (strchr("\\\"\n", *value))
			fputc('\\', out);
		fputc(*value == '\n' ? 'n' : *value, out);
	}
	fputc('"', out);
}

/* Leaves the labels open. */
static void begin_sample(FILE *out, const char *family, const char *suffix, const struct row *row)
{
	fprintf(out, "%s%s", family, suffix);
	print_label(out, "{graph", row->names.graph);
	if (!row->names.is_run)
		print_label(out, ",action", row->names.name);
}

static double seconds(uint64_t ns)
{
	return (double)ns / 1e9;
}

static void print_durations(FILE *out, const char *family, const struct row *row)
{
	uint64_t counts[BUCKETS], below = 0;
	uint32_t bucket = 0;

	row_histogram(row, PART_TOTAL, counts);
	for (uint32_t bound = FIRST_BOUND; bound <= LAST_BOUND; bound += BOUND_STEP) {
		while (bucket < bound)
			below += counts[bucket++];
		begin_sample(out, family, "_bucket", row);
		fprintf(out, ",le=\"%.11g\"} %" PRIu64 "\n", seconds(bucket_floor_ns(bound)),
			below);
	}
	begin_sample(out, family, "_bucket", row);
	fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", row->count);
	begin_sample(out, family, "_count", row);
	fprintf(out, "} %" PRIu64 "\n", row->count);
	begin_sample(out, family, "_sum", row);
	fprintf(out, "} %.9f\n", seconds(row->parts[PART_TOTAL].sum_ns));
}

static void print_errors(FILE *out, const char *family, const struct row *row)
{
	begin_sample(out, family, "", row);
	fprintf(out, "} %" PRIu64 "\n", row->errors);
}

static void print_canceled(FILE *out, const char *family, const struct row *row)
{
	begin_sample(out, family, "", row);
	fprintf(out, "} %" PRIu64 "\n", row->canceled);
}

static void print_parts(FILE *out, const char *family, const struct row *row)
{
	for (enum part part = PART_TOTAL + 1; part < PARTS; part++) {
		begin_sample(out, family, "", row);
		fprintf(out, ",part=\"%s\"} %.9f\n", part_names[part],
			seconds(row->parts[part].sum_ns));
	}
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

	for (size_t i = 0; i < sizeof(families) / sizeof(*families); i++) {
		const char *name = families[i].name;

		fprintf(out, "# TYPE %s %s\n# HELP %s %s\n", name, families[i].type, name,
			families[i].help);
		for (size_t row = 0; row < families[i].rows->count; row++)
			families[i].print(out, name, &families[i].rows->items[row]);
	}
	fprintf(out,
		"# TYPE dagring_trace_dropped_total counter\n"
		"# HELP dagring_trace_dropped_total Tasks and runs for which the tracer had no "
		"room.\n"
		"dagring_trace_dropped_total %" PRIu64 "\n",
		(uint64_t)snapshot->losses.dropped);
}

void metrics_write(const char *path, const struct snapshot *snapshot)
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
