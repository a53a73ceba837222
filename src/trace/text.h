/* Words for what the maps hold, shared by every kind of output. */
#ifndef TRACE_TEXT_H
#define TRACE_TEXT_H

#include "kernel.h"

/* Both are valid UTF-8, and tell one row from another even where they had to be shortened. */
struct names {
	char *graph;
	char *name;
	char *label; /* "graph/name", with no control characters */
	bool is_run;
};

/* Return: false if the kernel has no such row. */
bool names_init(struct names *names, const struct trace_bpf *bpf, uint64_t row);
void names_fini(struct names *names);

extern const char *const part_names[PARTS];

/* Small enough to return, so that a call can stand among printf()'s arguments. */
struct word {
	char text[24];
};

/* Three digits and a unit, such as "1.25ms". */
struct word duration_word(uint64_t ns);
struct word opcode_word(int opcode);
/* An errno's name, such as "EIO", or else the number. */
struct word result_word(int64_t result);

/* The most columns of a terminal that @text can take. */
size_t columns_of(const char *text);
/* The length in bytes of as many whole words of @line as fit. A figure is one word. */
size_t words_that_fit(const char *line, size_t columns);

#endif
