/* All numbers are decimal: 010 is ten. dagring-trace has this file too, and has no GLib. */
#include "cli/base/number.h"

#include <dagring/base.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
#define LONGEST_NS (100.0 * 365 * 86400 * DGR_SECOND)

bool parse_integer(const char *text, int least, int most, int *out)
{
	long long value = strtoll(text, NULL, 10);
	const char *end = text + strspn(text, DIGITS);

	/* Some JSON writers have only floating-point numbers. */
	if (end == text || (*end && strcmp(end, ".0") != 0) || value < least || value > most)
		return false;
	*out = (int)value;
	return true;
}

/* Reads a leading number, and returns what follows it, or NULL. */
static const char *scan_real(const char *text, double *out)
{
	char *end;

	*out = strtod(text, &end);
	/* strtod() also takes signs, hexadecimal, "inf" and "nan". */
	if (end == text || !strchr(DIGITS ".", *text) ||
	    strspn(text, DIGITS ".eE+-") < (size_t)(end - text) || *out > LONGEST_NS)
		return NULL;
	return end;
}

bool parse_real(const char *text, double *out)
{
	const char *end = scan_real(text, out);

	return end && !*end;
}

/* Reads a leading unit, and returns what follows it, or NULL. */
static const char *scan_unit(const char *text, double *out_ns)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 },   { "us", 1e3 },   { "ms", 1e6 },   { "s", 1e9 },
		      { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		size_t length = strlen(units[i].name);

		if (strncmp(text, units[i].name, length) == 0) {
			*out_ns = units[i].ns;
			return text + length;
		}
	}
	return NULL;
}

bool parse_duration(const char *text, uint64_t *out_ns)
{
	double total = 0, count, unit;

	if (parse_real(text, &count)) {
		total = count * DGR_SECOND;
	} else {
		do {
			text = scan_real(text, &count);
			text = text ? scan_unit(text + strspn(text, " "), &unit) : NULL;
			if (!text)
				return false;
			total += count * unit;
			text += strspn(text, " ");
		} while (*text);
	}
	if (total > LONGEST_NS)
		return false;
	*out_ns = (uint64_t)(total + 0.5);
	return true;
}

struct duration_text format_duration(uint64_t duration_ns)
{
	struct duration_text out;
	uint64_t ms = duration_ns / DGR_MS, s = ms / 1000;

	if (s == 0)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "ms", ms);
	else if (s < 60)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 ".%" PRIu64 "s", s, ms / 100 % 10);
	else if (s < 3600)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "m%02" PRIu64 "s", s / 60, s % 60);
	else
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "h%02" PRIu64 "m", s / 3600,
			 s / 60 % 60);
	return out;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * DGR_SECOND + (uint64_t)now.tv_nsec;
}
