/* What to measure: the list of rows, the ROW or ROW/CASE patterns, and the other settings. */
#include "harness.h"

#include <fnmatch.h>
#include <string.h>

struct pattern {
	const char *whole;
	char *row;
	const char *a_case;
	bool matched_row, matched_case;
};

struct settings settings;

static struct row *rows;
static struct pattern *patterns;
static int pattern_count;

void row_register(struct row *row)
{
	struct row **link = &rows;

	while (*link && (*link)->rank <= row->rank)
		link = &(*link)->next;
	row->next = *link;
	*link = row;
}

const struct row *first_row(void)
{
	return rows;
}

void choose(char **texts, int count)
{
	patterns = bench_alloc((size_t)count, sizeof(*patterns));
	pattern_count = count;
	for (int i = 0; i < count; i++) {
		size_t length = strcspn(texts[i], "/");

		patterns[i].whole = texts[i];
		patterns[i].row = memcpy(bench_alloc(length + 1, 1), texts[i], length);
		patterns[i].a_case = texts[i][length] ? texts[i] + length + 1 : "*";
	}
}

bool case_chosen(const char *row, const char *name)
{
	bool chosen = pattern_count == 0;

	for (int i = 0; i < pattern_count; i++) {
		struct pattern *pattern = &patterns[i];

		if (fnmatch(pattern->row, row, 0) || (name && fnmatch(pattern->a_case, name, 0)))
			continue;
		pattern->matched_row = chosen = true;
		pattern->matched_case |= name != NULL;
	}
	return chosen;
}

bool row_chosen(const char *row)
{
	return case_chosen(row, NULL);
}

const char *unmatched_pattern(bool cases)
{
	for (int i = 0; i < pattern_count; i++)
		if (!(cases ? patterns[i].matched_case : patterns[i].matched_row))
			return patterns[i].whole;
	return NULL;
}
