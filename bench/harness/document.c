/*
 * Reading results. They are held as the JSON document that is saved, so that a saved run can be
 * shown, compared and drawn by the same code as a live one. No string in a document has a control
 * character.
 */
#include "harness.h"

#include <math.h>
#include <string.h>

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

/* File and action names are arbitrary bytes. */
json_t *printable(const char *text)
{
	char copy[512];

	snprintf(copy, sizeof(copy), "%s", text);
	json_t *string = json_string(copy);

	for (char *at = copy; *at; at++)
		memset(at, '?', !string && (*at & 0x80) ? 1 : control_length(at));
	json_decref(string);
	return json_string(copy);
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
