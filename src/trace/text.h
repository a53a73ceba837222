/* Words for what the maps hold, shared by every kind of output. */
#ifndef TRACE_TEXT_H
#define TRACE_TEXT_H

#include "base/printable.h"
#include "inspect/words.h"
#include "kernel.h"

/* Both are valid UTF-8, and tell one row from another even where they had to be shortened. */
struct row_text {
	char *graph;
	char *name;
	char *label; /* "graph/name", with no control characters */
	bool is_run;
};

/* Return: false if the kernel has no such row. */
bool row_text_init(struct row_text *names, const struct trace_bpf *bpf, uint64_t row);
void row_text_fini(struct row_text *names);

extern const char *const part_names[PARTS];

/* An errno's name, such as "EIO", or else the number. */
struct word result_word(int64_t result);

/* The most columns of a terminal that @text can take. */
size_t columns_of(const char *text);
/* The length in bytes of as many whole words of @line as fit. A figure is one word. */
size_t words_that_fit(const char *line, size_t columns);

#endif
