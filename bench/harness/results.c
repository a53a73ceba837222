/* Adding the rows, cases, figures and targets of a live run to its document, and showing each. */
#include "harness.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

static const char *const role_names[] = { "dagring", "peer", "limit", "baseline" };
static const char *const outcome_names[] = { "measured", "missing", "failed" };

static json_t *document, *this_row, *this_case;
static bool peer_absent; /* from some case of this row */

static json_t *cpu_model(void)
{
	FILE *file = fopen("/proc/cpuinfo", "re");
	char line[256], model[128] = "unknown CPU";

	while (file && fgets(line, sizeof(line), file))
		if (sscanf(line, "model name : %127[^\n]", model) == 1)
			break;
	if (file)
		fclose(file);
	return printable(model);
}

json_t *results_begin(void)
{
	struct utsname host;
	double load = 0;

	must_sys(uname(&host));
	getloadavg(&load, 1);
	document = json_pack("{si ss so si so sf s[]}", "dagring_bench", FORMAT_VERSION, "version",
			     dgr_version(), "cpu", cpu_model(), "cpus", dgr_usable_cpus(), "kernel",
			     printable(host.release), "load", load, "rows");
	return document;
}

static json_t *append(json_t *object, const char *list, json_t *item)
{
	if (json_array_append_new(json_object_get(object, list), item) < 0)
		bench_fail("out of memory");
	return item;
}

void results_begin_row(const struct row *row)
{
	this_row =
		append(document, "rows",
		       json_pack("{ss ss s[]}", "name", row->name, "title", row->title, "cases"));
	peer_absent = settings.only != NULL;
	print_row_title(this_row);
}

const char *results_row_name(void)
{
	return text_at(this_row, "name");
}

void results_add_case(const struct bench_case *spec)
{
	this_case = append(this_row, "cases",
			   json_pack("{so ss* s[] s[]}", "name", printable(spec->name), "unit",
				     spec->unit, "contenders", "targets"));
}

void results_add_contender(const struct contender *contender, struct trial *trial)
{
	json_t *entry = append(this_case, "contenders",
			       json_pack("{ss ss ss so*}", "name", contender->name, "role",
					 role_names[contender->role], "outcome",
					 outcome_names[trial->outcome], "note",
					 trial->note[0] ? printable(trial->note) : NULL));

	if (trial->outcome != OUTCOME_MEASURED) {
		peer_absent |= contender->role == ROLE_PEER;
		return;
	}
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		double *samples = trial->samples[metric];
		size_t count = (size_t)trial->counts[metric];

		if (count)
			json_object_set_new(
				entry, metrics[metric].key,
				json_pack("{sf sf sf si}", "median", quantile(samples, count, 0.5),
					  "low", quantile(samples, count, 0.25), "high",
					  quantile(samples, count, 0.75), "samples", (int)count));
	}
}

void results_show_case(void)
{
	print_case(this_row, this_case);
}

double figure(const char *contender, enum metric metric)
{
	return number_at(figure_at(find_named(this_case, "contenders", contender), metric),
			 "median");
}

double best_figure(enum role role, enum metric metric)
{
	const json_t *contender;
	double best = NAN;

	for_each_in(contender, this_case, "contenders")
		if (strcmp(text_at(contender, "role"), role_names[role]) == 0)
			best = fmin(best, number_at(figure_at(contender, metric), "median"));
	return best;
}

double lead_over_peers(const char *contender, enum metric metric)
{
	return best_figure(ROLE_PEER, metric) / figure(contender, metric);
}

static void add_target(double value, const char *sense, double bound, bool met, const char *format,
		       va_list arguments)
{
	const char *verdict = !isfinite(value) ? "unjudged" : met ? "met" : "missed";
	json_t *target = json_pack("{so so* sf ss sb}", "text", json_vsprintf(format, arguments),
				   "value", json_real(value), sense, bound, "verdict", verdict,
				   "all_peers", !peer_absent);

	print_target(append(this_case, "targets", target));
}

void target_at_least(double value, double bound, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_target(value, "at_least", bound, value >= bound, format, arguments);
	va_end(arguments);
}

void target_at_most(double value, double bound, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_target(value, "at_most", bound, value <= bound, format, arguments);
	va_end(arguments);
}

void target_heading(const char *name)
{
	results_add_case(&(struct bench_case){ .name = name });
	results_show_case();
}
