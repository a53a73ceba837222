/*
 * Text for a person to read. It is taken as UTF-8, whatever the locale. "Visible" text has its
 * control characters escaped, as by vis(3), so it cannot act on a terminal.
 */
#ifndef CLI_BASE_TEXT_H
#define CLI_BASE_TEXT_H

#include "cli/base/common.h"

static inline bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

/* Reads one character. Returns how many bytes it takes, or 0 if they are not UTF-8. */
size_t text_decode(const char *bytes, size_t size, uint32_t *character);

/* Appends text with its control characters and stray bytes spelt out, as \x1b. */
void text_add_visible_bytes(GString *out, const char *bytes, size_t size);
/* Likewise, and with its secrets masked. */
void text_add_visible(GString *out, const char *text);

/* Appends a line of a command's output as a terminal should get it: tabs stay, colours stay if
 * @color, and nothing that could move the cursor or change a mode does. */
void text_add_output(GString *out, const char *line, size_t size, bool color);

/* How many columns visible text takes. */
size_t text_width(const char *text);

/* Appends visible text, with "..." in place of its middle if it is wider than @columns. */
void text_add_fitted(GString *out, const char *text, size_t columns);

/* "s" unless @count is one. */
const char *plural(size_t count);

/* Prints "dagring: " and a visible line on standard error. */
PRINTF_LIKE(1) void complain(const char *format, ...);

#endif
