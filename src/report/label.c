/*
 * Graphviz gives meaning to quotes, backslashes and entities in a label, refuses a very long one,
 * and copies into SVG whatever bytes it is given. So only printable UTF-8 passes as it is.
 */
#include "report/label.h"
#include "base/printable.h"
#include <string.h>

#define LONGEST_WHOLE 100 /* bytes */
#define KEPT_AT_EACH_END 40

/* Writes the characters that begin before @end. */
static void write_span(FILE *file, const char *text, const char *end)
{
	while (text < end) {
		int length = printable_length(text);

		if (!length)
			fprintf(file, "\\\\x%02x", (unsigned char)*text);
		else if (*text == '"' || *text == '\\')
			fprintf(file, "\\%c", *text);
		else if (*text == '&')
			fputs("&amp;", file);
		else
			fwrite(text, 1, (size_t)length, file);
		text += length ? length : 1;
	}
}

void label_write(FILE *file, const char *text)
{
	const char *end = text + strlen(text);

	if (end - text > LONGEST_WHOLE) {
		write_span(file, text, text + KEPT_AT_EACH_END);
		fputs("…", file);
		for (text = end - KEPT_AT_EACH_END; is_continuation(*text);)
			text++;
	}
	write_span(file, text, end);
}
