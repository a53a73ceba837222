/*
 * The results, held as the JSON document that is saved, so that a saved run can be shown, compared
 * and drawn by the same code as a live one. No string in a document has a control character.
 */
#include "harness.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum { FORMAT_VERSION = 1 };

const struct metric_info metrics[METRIC_COUNT] = {
	[METRIC_TIME] = { "time_ns", "time", IN_NS, true },
	[METRIC_P50] = { "p50_ns", "p50", IN_NS, false },
	[METRIC_P99] = { "p99_ns", "p99", IN_NS, false },
	[METRIC_P999] = { "p999_ns", "p99.9", IN_NS, false },
	[METRIC_CPU] = { "cpu_ns", "CPU", IN_NS, true },
	[METRIC_LOAD] = { "cpu_percent", "CPU use", IN_PERCENT, false },
	[METRIC_MEMORY] = { "memory_bytes", "memory", IN_BYTES, true },
	[METRIC_PEAK] = { "peak_bytes", "peak memory", IN_BYTES, false },
};

static const char *const role_names[] = { "dagring", "peer", "limit" };
static const char *const outcome_names[] = { "measured", "missing", "failed" };

static json_t *document, *this_row, *this_case;
static bool peer_absent; /* from some case of this row */

const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

double number_at(const json_t *object, const char *key)
{
	const json_t *number = json_object_get(object, key);

	return json_is_number(number) ? json_number_value(number) : NAN;
}

json_t *find_named(const json_t *object, const char *list, const char *name)
{
	json_t *item;

	for_each_in(item, object, list)
		if (strcmp(text_at(item, "name"), name) == 0)
			break;
	return item;
}

json_t *figure_at(const json_t *contender, enum metric metric)
{
	return json_object_get(contender, metrics[metric].key);
}

bool case_has_metric(const json_t *a_case, enum metric metric)
{
	const json_t *contender;

	for_each_in(contender, a_case, "contenders")
		if (figure_at(contender, metric))
			return true;
	return false;
}

static size_t control_length(const char *text)
{
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0)
		return 2;
	return bytes[0] < ' ' || bytes[0] == 0x7f;
}

/* File and action names are arbitrary bytes; what JSON or a terminal cannot take becomes "?". */
static json_t *printable(const char *text)
{
	char copy[512];

	snprintf(copy, sizeof(copy), "%s", text);
	json_t *string = json_string(copy);

	for (char *at = copy; *at; at++)
		memset(at, '?', !string && (*at & 0x80) ? 1 : control_length(at));
	json_decref(string);
	return json_string(copy);
}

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

/* The parser bounds the depth of this. */
static void make_printable(json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;

	if (json_is_string(value)) {
		item = printable(json_string_value(value));
		json_string_set(value, json_string_value(item));
		json_decref(item);
	}
	json_array_foreach(value, index, item)
	{
		make_printable(item);
	}
	json_object_foreach(value, key, item)
	{
		make_printable(item);
	}
}

json_t *results_load(const char *path)
{
	json_error_t error;
	json_t *results = json_load_file(path, 0, &error);

	if (!results && error.line < 0)
		bench_fail("%s", error.text);
	if (!results)
		bench_fail("%s:%d: not valid JSON, at column %d", path, error.line, error.column);
	if (number_at(results, "dagring_bench") != FORMAT_VERSION)
		bench_fail("%s: not a result that this version of dagring-bench saved", path);
	make_printable(results);
	return results;
}

void results_keep_chosen(json_t *results)
{
	json_t *rows = json_object_get(results, "rows");

	for (size_t r = json_array_size(rows); r-- > 0;) {
		const json_t *row = json_array_get(rows, r);
		json_t *cases = json_object_get(row, "cases");

		for (size_t c = json_array_size(cases); c-- > 0;)
			if (!case_chosen(text_at(row, "name"),
					 text_at(json_array_get(cases, c), "name")))
				json_array_remove(cases, c);
		if (json_array_size(cases) == 0)
			json_array_remove(rows, r);
	}
}
