/* Turns names and results into text. The target's names are bytes, and never trusted. */
#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "memory.h"

const char *const part_names[PARTS] = {
	[PART_TOTAL] = "total",		[PART_QUEUE] = "queue",	    [PART_POOL] = "pool",
	[PART_BACKOFF] = "backoff",	[PART_JOURNAL] = "journal", [PART_CPU] = "cpu",
	[PART_PREEMPTED] = "preempted", [PART_BLOCKED] = "blocked", [PART_IO] = "io",
	[PART_LATE] = "late",		[PART_WAIT] = "wait",	    [PART_OTHER] = "other",
};

/* JSON and Prometheus text have escapes of their own for ASCII's controls, so those may stay. */
static char *escape(const char *text, bool keeps_ascii)
{
	char *escaped = array_new(strlen(text), sizeof("\\xff")), *end = escaped;

	for (int length; *text; text += length ?: 1) {
		length = printable_length(text) ?: keeps_ascii && !(*text & 0x80);
		end = length ? mempcpy(end, text, (size_t)length)
			     : end + sprintf(end, "\\x%02x", (unsigned char)*text);
	}
	return escaped;
}

static char *name_text(char raw[static NAME_SIZE], uint64_t row)
{
	size_t end = NAME_SIZE - sizeof("...12345678");

	if (strnlen(raw, NAME_SIZE) >= NAME_SIZE - 1) {
		while (end && is_continuation(raw[end]))
			end--;
		sprintf(raw + end, "...%08" PRIx32, (uint32_t)PROBE_PATH_OF(row));
	}
	return escape(raw, true);
}

bool row_text_init(struct row_text *names, const struct trace_bpf *bpf, uint64_t row)
{
	struct row_names raw;
	char *path;

	if (bpf_map__lookup_elem(bpf->maps.rows, &row, sizeof(row), &raw, sizeof(raw), 0))
		return false;
	names->is_run = raw.action == PROBE_WHOLE_RUN;
	names->graph = name_text(raw.graph, row);
	names->name = name_text(raw.name, row);
	path = array_new(strlen(names->graph) + strlen(names->name), sizeof("(unnamed)"));
	if (names->is_run)
		sprintf(path, "%s", *names->graph ? names->graph : "(unnamed)");
	else if (*names->graph || strchr(names->name, '/'))
		sprintf(path, "%s/%s", names->graph, names->name);
	else
		sprintf(path, "%s", names->name);
	names->label = escape(path, false);
	free(path);
	return true;
}

void row_text_fini(struct row_text *names)
{
	free(names->graph);
	free(names->name);
	free(names->label);
}

struct word result_word(int64_t result)
{
	const char *name = result < 0 && result > INT32_MIN ? strerrorname_np((int)-result) : NULL;
	struct word word;

	if (name)
		snprintf(word.text, sizeof(word.text), "%s", name);
	else
		snprintf(word.text, sizeof(word.text), "%" PRId64, result);
	return word;
}

/* By its first byte in UTF-8. No character below U+1000 is wide, and most from there on are. */
static size_t columns_of_byte(char byte)
{
	return is_continuation(byte) ? 0 : (unsigned char)byte > 0xe0 ? 2 : 1;
}

size_t columns_of(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += columns_of_byte(*text);
	return columns;
}

size_t words_that_fit(const char *line, size_t columns)
{
	size_t length = 0, used = 0;

	for (size_t i = 0; used <= columns; used += columns_of_byte(line[i++])) {
		if (!line[i])
			return i;
		if (line[i] == ' ')
			length = i;
	}
	return length;
}
