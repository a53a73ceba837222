/* The results as text: a table for each case, its targets, and a closing summary. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_WIDTH = 26, CELL_WIDTH = 18, CHANGE_WIDTH = 8 };

/* A change that is smaller than this is not marked, however steady the samples were. */
static const double notable_change = 0.05;

static const json_t *baseline;
static int better, worse, alike;

void print_against(const json_t *saved)
{
	baseline = saved;
}

static const char *paint(const char *color)
{
	const char *plain = getenv("NO_COLOR");

	return isatty(STDOUT_FILENO) && !(plain && *plain) ? color : "";
}

#define BOLD paint("\033[1m")
#define RED paint("\033[31m")
#define GREEN paint("\033[32m")
#define PLAIN paint("\033[0m")

struct amount format_amount(double value, enum metric metric)
{
	static const char *const units[][4] = {
		[IN_NS] = { "ns", "us", "ms", "s" },
		[IN_PERCENT] = { "%" },
		[IN_BYTES] = { "B", "kB", "MB", "GB" },
	};
	const char *const *unit = units[metrics[metric].scale];
	struct amount amount;

	for (int step = 1; step < 4 && unit[1] && value >= 999.5; step++, unit++)
		value /= 1000;
	snprintf(amount.text, sizeof(amount.text), value < 999.5 ? "%.3g %s" : "%.0f %s", value,
		 *unit);
	return amount;
}

void print_host(const json_t *results)
{
	printf("dagring %s on %s, %.0f usable CPUs, Linux %s\n", text_at(results, "version"),
	       text_at(results, "cpu"), number_at(results, "cpus"), text_at(results, "kernel"));
	if (number_at(results, "load") >= number_at(results, "cpus") / 2)
		printf("%sThe load average was %.1f at the start.%s Other work makes figures "
		       "unreliable.\n",
		       RED, number_at(results, "load"), PLAIN);
	printf("Each figure is a median, with half the range between its quartiles. Less is "
	       "better.\n");
	if (baseline)
		printf("Then comes its change from the saved result; * marks one beyond the "
		       "spread.\n");
}

void print_row_title(const json_t *row)
{
	printf("\n%s%s%s: %s\n", BOLD, text_at(row, "name"), PLAIN, text_at(row, "title"));
}

static void print_change(const json_t *now, const json_t *before)
{
	double change = number_at(now, "median") / number_at(before, "median") - 1;
	bool apart = number_at(now, "low") > number_at(before, "high") ||
		     number_at(now, "high") < number_at(before, "low");

	if (!isfinite(change)) {
		printf("%*s", CHANGE_WIDTH, "");
	} else if (apart && fabs(change) >= notable_change) {
		printf("%s%+*.0f%%*%s", change < 0 ? GREEN : RED, CHANGE_WIDTH - 2, 100 * change,
		       PLAIN);
		++*(change < 0 ? &better : &worse);
	} else {
		printf("%+*.0f%% ", CHANGE_WIDTH - 2, 100 * change);
		alike++;
	}
}

static void print_figure(const json_t *cell, enum metric metric)
{
	double median = number_at(cell, "median");
	double spread = (number_at(cell, "high") - number_at(cell, "low")) / 2;

	if (number_at(cell, "samples") == 1)
		printf("%*s%6s", CELL_WIDTH - 6, format_amount(median, metric).text, "");
	else if (cell)
		printf("%*s ±%3.0f%%", CELL_WIDTH - 6, format_amount(median, metric).text,
		       median > 0 ? fmin(100 * spread / median, 999) : 0);
	else
		printf("%*s", CELL_WIDTH, "");
}

static void print_contender(const json_t *a_case, const json_t *contender, const json_t *saved)
{
	const char *outcome = text_at(contender, "outcome");
	const char *note = text_at(contender, "note");

	printf("    %-*s", NAME_WIDTH - 2, text_at(contender, "name"));
	if (strcmp(outcome, "measured") != 0) {
		bool failed = strcmp(outcome, "failed") == 0;

		printf("  %s%s%s: %s\n", failed ? RED : "", failed ? "FAILED" : outcome, PLAIN,
		       note);
		return;
	}
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (!case_has_metric(a_case, metric))
			continue;
		print_figure(figure_at(contender, metric), metric);
		if (baseline)
			print_change(figure_at(contender, metric), figure_at(saved, metric));
	}
	printf("%s%s\n", *note ? "  " : "", note);
}

void print_case(const json_t *row, const json_t *a_case)
{
	const json_t *saved_row = find_named(baseline, "rows", text_at(row, "name"));
	const json_t *saved = find_named(saved_row, "cases", text_at(a_case, "name"));
	const json_t *item;

	printf("  %s%-*s%s", BOLD, NAME_WIDTH, text_at(a_case, "name"), PLAIN);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		char heading[64];

		if (!case_has_metric(a_case, metric))
			continue;
		snprintf(heading, sizeof(heading), metrics[metric].per_unit ? "%s/%s" : "%s",
			 metrics[metric].label, text_at(a_case, "unit"));
		printf("%*s%*s", CELL_WIDTH, heading, baseline ? CHANGE_WIDTH : 0, "");
	}
	putchar('\n');
	for_each_in(item, a_case, "contenders")
		print_contender(a_case, item,
				find_named(saved, "contenders", text_at(item, "name")));
	for_each_in(item, a_case, "targets")
		print_target(item);
}

static void print_claim(const json_t *target)
{
	bool at_least = json_object_get(target, "at_least");
	double value = number_at(target, "value");

	printf("%s: ", text_at(target, "text"));
	if (isfinite(value))
		printf(value < 1000 ? "%.3g, " : "%.0f, ", value);
	printf("wanted at %s %.3g%s\n", at_least ? "least" : "most",
	       number_at(target, at_least ? "at_least" : "at_most"),
	       json_is_false(json_object_get(target, "all_peers")) ? " (not all peers ran)" : "");
}

static bool has_verdict(const json_t *target, const char *verdict)
{
	return strcmp(text_at(target, "verdict"), verdict) == 0;
}

void print_target(const json_t *target)
{
	if (has_verdict(target, "met"))
		printf("    %smet%s       ", GREEN, PLAIN);
	else if (has_verdict(target, "missed"))
		printf("    %sMISSED%s    ", RED, PLAIN);
	else
		printf("    unjudged  ");
	print_claim(target);
}

void print_results(const json_t *results)
{
	const json_t *row, *a_case;

	for_each_in(row, results, "rows") {
		print_row_title(row);
		for_each_in(a_case, row, "cases")
			print_case(row, a_case);
	}
}

void print_progress(const char *row, int turn, int turns)
{
	if (!isatty(STDERR_FILENO))
		return;
	fputs("\r\033[K", stderr);
	if (row)
		fprintf(stderr, "  %s: round %d of %d", row, turn, turns);
}

static void tally_case(struct tally *tally, const char *row, const json_t *a_case)
{
	const char *name = text_at(a_case, "name");
	const json_t *item;

	for_each_in(item, a_case, "contenders") {
		tally->contenders++;
		if (strcmp(text_at(item, "outcome"), "failed") != 0)
			continue;
		printf("  %sFAILED%s  %s/%s: %s: %s\n", RED, PLAIN, row, name,
		       text_at(item, "name"), text_at(item, "note"));
		tally->failed++;
	}
	for_each_in(item, a_case, "targets") {
		if (!has_verdict(item, "missed")) {
			++*(has_verdict(item, "met") ? &tally->met : &tally->unjudged);
			continue;
		}
		printf("  %sMISSED%s  %s/%s: ", RED, PLAIN, row, name);
		print_claim(item);
		tally->missed++;
	}
}

struct tally print_summary(const json_t *results)
{
	struct tally tally = { 0 };
	const json_t *row, *a_case;

	printf("\n%sSummary%s\n", BOLD, PLAIN);
	for_each_in(row, results, "rows")
		for_each_in(a_case, row, "cases")
			tally_case(&tally, text_at(row, "name"), a_case);
	printf("  Targets: %d met, %d missed, %d unjudged. Contenders that failed: %d.\n",
	       tally.met, tally.missed, tally.unjudged, tally.failed);
	if (baseline)
		printf("  Figures beside the saved result: %d better, %d worse, %d alike.\n",
		       better, worse, alike);
	return tally;
}
