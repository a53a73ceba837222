/*
 * Graphviz gives meaning to quotes, backslashes and entities in a label, refuses a very long one,
 * and copies into SVG whatever bytes it is given. So only printable UTF-8 passes as it is.
 */
#include "report/label.h"
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LONGEST_WHOLE 100 /* bytes */
#define KEPT_AT_EACH_END 40

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The length of the character at @text, or 0 unless it is valid and printable. */
static int printable_length(const char *text)
{
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	uint32_t code = (unsigned char)*text;

	if (code < 0xc0 || code >= 0xf8)
		return code >= ' ' && code <= '~';

	int length = 2 + (code >= 0xe0) + (code >= 0xf0);

	code &= 0x7fU >> length;
	for (int i = 1; i < length; i++) {
		if (!is_continuation(text[i]))
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}

	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool barred_from_xml = code == 0xfffe || code == 0xffff || code > 0x10ffff;

	return code < least[length] || surrogate || barred_from_xml ? 0 : length;
}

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
