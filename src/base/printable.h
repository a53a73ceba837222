/* Printable text is valid UTF-8 with no control characters. */
#ifndef BASE_PRINTABLE_H
#define BASE_PRINTABLE_H

#include <stdbool.h>

static inline bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The length of the character at @text, or 0 unless it is printable. */
int printable_length(const char *text);

/* The bytes of a name that are shown. A longer one ends in "...". */
#define LONGEST_NAME 255
/* Holds enough of any name to show it: to finish a character, and to tell that it is too long. */
#define NAME_ROOM (LONGEST_NAME + 5)

/* A name in which other bytes appear as \xNN. */
struct printable {
	char text[sizeof("\\xff") * LONGEST_NAME];
};

void printable_init(struct printable *printable, const char *name);

#endif
