/* Words for figures and operations, which the library and dagring-trace share. */
#ifndef INSPECT_WORDS_H
#define INSPECT_WORDS_H

#include <stdint.h>
#include <stdio.h>

/* Small enough to return, so that a call can stand among printf()'s arguments. */
struct word {
	char text[24];
};

/* Three digits and a unit, such as "1.25ms". */
struct word duration_word(uint64_t ns);
/* An io_uring opcode's name, or its number if it has none. A negative one is "-". */
struct word opcode_word(int opcode);

struct word count_word(uint64_t count);
/* Exact, and with no needless zero. */
struct word seconds_word(uint64_t ns);

/* Prometheus text. A label's value is valid UTF-8, or NULL to leave the label out. */
void write_family(FILE *file, const char *name, const char *type, const char *help);
void write_sample(FILE *file, const char *name, const char *const *labels, struct word value);

/* The names and values of a sample's labels, in turn. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

#endif
