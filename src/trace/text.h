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

#endif
