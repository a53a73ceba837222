/*
 * A contender's side of a case: waiting for its turn, timing its loop and recording figures.
 *
 * The process stops itself, and so all its threads, before each turn and after the last. The main
 * process sees it stop, and only then lets another contender go on.
 */
#include "harness.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const uint64_t turn_ns[] = {
	[PACE_BRIEF] = 5 * DGR_MS, [PACE_LONG] = 100 * DGR_MS, [PACE_SLOW] = 0
};

static struct trial *trial; /* NULL in the main process */
static int turns_taken;

/* A turn is a phase that warms caches and wakes threads, then a phase that is timed. */
static struct {
	enum { BEFORE_FIRST, WARMING, TIMING } kind;
	uint64_t passes;    /* begun or promised so far */
	uint64_t remaining; /* before the clock is next read */
	uint64_t start_ns, start_cpu_ns;
} phase;

void trial_begin(struct trial *shared)
{
	trial = shared;
}

bool trial_turn(void)
{
	/* Not kill(): another thread could take that, and this one would run on for a while. */
	raise(SIGSTOP);
	return turns_taken++ < trial->turns;
}

void trial_record(enum metric metric, double value)
{
	if (trial->counts[metric] < MAX_SAMPLES)
		trial->samples[metric][trial->counts[metric]++] = value;
}

static uint64_t family_cpu_ns(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return process_cpu_ns() +
	       (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * DGR_SECOND +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * DGR_US;
}

static bool begin_phase(bool warming)
{
	phase.kind = warming ? WARMING : TIMING;
	phase.passes = 1;
	phase.start_cpu_ns = family_cpu_ns();
	phase.start_ns = now_ns();
	return true;
}

bool trial_next(double units)
{
	if (phase.remaining > 0) {
		phase.remaining--;
		return true;
	}
	if (phase.kind == BEFORE_FIRST)
		return trial_turn() && begin_phase(trial->pace != PACE_SLOW);

	uint64_t elapsed_ns = now_ns() - phase.start_ns;
	uint64_t wanted_ns = turn_ns[trial->pace];

	if (elapsed_ns < (phase.kind == WARMING ? wanted_ns / 5 : wanted_ns)) {
		/* Growing batches keep the clock's own cost out of short passes. */
		phase.remaining = phase.passes / 4;
		phase.passes += phase.remaining + 1;
		return true;
	}
	if (phase.kind == WARMING)
		return begin_phase(false);

	units *= (double)phase.passes;
	trial_record(METRIC_TIME, (double)elapsed_ns / units);
	/* The kernel adds up the time of other running threads only once a tick. */
	if (trial->pace != PACE_BRIEF)
		trial_record(METRIC_CPU, (double)(family_cpu_ns() - phase.start_cpu_ns) / units);
	/* One pass that fills a turn is too long for a cold start to matter. */
	return trial_turn() && begin_phase(phase.passes > 1);
}

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double quantile(double *values, size_t count, double fraction)
{
	double position = fraction * (double)(count - 1);
	size_t below = (size_t)position;
	size_t above = below + 1 < count ? below + 1 : below;

	qsort(values, count, sizeof(*values), ascending);
	return values[below] + (values[above] - values[below]) * (position - (double)below);
}

void trial_record_latencies(double *latencies_ns, size_t count)
{
	trial_record(METRIC_P50, quantile(latencies_ns, count, 0.5));
	trial_record(METRIC_P99, quantile(latencies_ns, count, 0.99));
	trial_record(METRIC_P999, quantile(latencies_ns, count, 0.999));
}

#define FORMAT_INTO(buffer, format)                                                                \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		vsnprintf(buffer, sizeof(buffer), format, arguments);                              \
		va_end(arguments);                                                                 \
	} while (0)

void trial_note(const char *format, ...)
{
	FORMAT_INTO(trial->note, format);
}

void trial_missing(const char *format, ...)
{
	FORMAT_INTO(trial->note, format);
	trial->outcome = OUTCOME_MISSING;
	_exit(EXIT_SUCCESS);
}

void bench_fail(const char *format, ...)
{
	char text[1024];

	if (trial) {
		FORMAT_INTO(trial->note, format);
		trial->outcome = OUTCOME_FAILED;
		_exit(EXIT_FAILURE);
	}
	FORMAT_INTO(text, format);
	fflush(stdout);
	fprintf(stderr, "dagring-bench: %s\n", text);
	exit(EXIT_USAGE);
}
