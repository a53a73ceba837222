/* A plan file's text, and errors that point into it. */
#ifndef CLI_PLAN_SOURCE_H
#define CLI_PLAN_SOURCE_H

#include "cli/base/common.h"

#include <stdio.h>

/* Shared by all the files of a plan. */
struct diagnostics {
	FILE *out;
	size_t errors;
};

struct source {
	const char *path; /* as the user would type it */
	GString *text;
	struct diagnostics *diagnostics;
	bool is_json;
};

/* Both count from 1, and columns count characters. */
struct place {
	uint32_t line;
	uint32_t column;
};

/* Reports an error and shows its line. Returns false, for the caller to return in turn. */
PRINTF_LIKE(3)
bool source_error(const struct source *source, struct place at, const char *format, ...);

/* Adds to the last error: a second place that it concerns. */
PRINTF_LIKE(3)
void source_note(const struct source *source, struct place at, const char *format, ...);

/* Adds to the last error: what to do about it. */
PRINTF_LIKE(2) void source_hint(const struct source *source, const char *format, ...);

/* Hints "did you mean", unless @word is NULL. */
void source_suggest(const struct source *source, const char *word);

/* Whether further errors go unshown. Check this before working out a suggestion. */
bool source_gave_up(const struct source *source);

struct place source_place_of(const struct source *source, size_t offset);

/* The text of a line, without its end. */
const char *source_line(const struct source *source, uint32_t line, size_t *size);

#endif
