/* Making users' text safe and measurable for a terminal. */
#include "cli/base/text.h"

#include "cli/base/secrets.h"
#include "cli/base/streams.h"

#include <stdio.h>
#include <string.h>

#define ESCAPE '\033'

size_t text_decode(const char *bytes, size_t size, uint32_t *character)
{
	*character = (unsigned char)*bytes;
	if (*character < 0x80)
		return 1;

	gunichar decoded = g_utf8_get_char_validated(bytes, (gssize)size);

	if (!g_unichar_validate(decoded))
		return 0;
	*character = decoded;
	return (size_t)g_unichar_to_utf8(decoded, NULL);
}

/* Line separators and the marks that reorder text count too. */
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

void text_add_visible_bytes(GString *out, const char *bytes, size_t size)
{
	size_t added = 0;

	for (size_t at = 0; at < size;) {
		uint32_t c;
		size_t length = text_decode(bytes + at, size - at, &c);

		if (length && !is_control(c)) {
			at += length;
			continue;
		}
		add_bytes(out, bytes + added, at - added);
		if (c == '\n' || c == '\t')
			g_string_append(out, c == '\n' ? "\\n" : "\\t");
		else
			g_string_append_printf(out, length > 1 ? "\\u%04x" : "\\x%02x", c);
		at += MAX(length, 1);
		added = at;
	}
	add_bytes(out, bytes + added, size - added);
}

void text_add_visible(GString *out, const char *text)
{
	g_autofree char *masked = secrets_masked(text);

	text_add_visible_bytes(out, masked, strlen(masked));
}

/* The length of the control sequence at @bytes, "ESC [ parameters letter", or 0. */
static size_t sequence_length(const char *bytes, size_t size)
{
	size_t at = 2;

	if (size < 3 || bytes[0] != ESCAPE || bytes[1] != '[')
		return 0;
	while (at < size && bytes[at] >= ' ' && bytes[at] < '@')
		at++;
	return at < size && bytes[at] >= '@' && bytes[at] <= '~' ? at + 1 : 0;
}

void text_add_output(GString *out, const char *line, size_t size, bool color)
{
	bool colored = false;

	while (size && line[size - 1] == '\r')
		size--;

	/* A progress meter redraws its line after each carriage return: the last one stands. */
	const char *redrawn = memrchr(line, '\r', size);
	const char *at = redrawn ? redrawn + 1 : line, *end = line + size;

	while (at < end) {
		size_t length = sequence_length(at, (size_t)(end - at));

		if (length) {
			if (color && strspn(at + 2, "0123456789;:") == length - 3 &&
			    at[length - 1] == 'm') {
				add_bytes(out, at, length);
				colored = true;
			}
		} else if (*at == '\t') {
			add_bytes(out, at, ++length);
		} else {
			do
				length++;
			while (at + length < end && at[length] != '\t' && at[length] != ESCAPE);
			text_add_visible_bytes(out, at, length);
		}
		at += length;
	}
	if (colored)
		g_string_append(out, "\033[0m");
}

/* Steps over one character, and returns its width. */
static size_t advance(const char **text)
{
	uint32_t c;
	size_t length = text_decode(*text, strnlen(*text, 4), &c);

	*text += MAX(length, 1);
	return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += advance(&text);
	return width;
}

void text_add_fitted(GString *out, const char *text, size_t columns)
{
	size_t left = text_width(text);

	if (left <= columns) {
		g_string_append(out, text);
		return;
	}

	size_t dots = MIN(columns, 3), room = columns - dots, used = 0;
	const char *at = text;

	for (const char *next = text; (used += advance(&next)) <= room / 2;)
		at = next;
	add_bytes(out, text, (size_t)(at - text));
	add_repeated(out, '.', dots);
	while (left > room - room / 2)
		left -= advance(&text);
	g_string_append(out, text);
}

const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

void complain(const char *format, ...)
{
	LOCAL_STRING(raw);
	LOCAL_STRING(line);
	va_list arguments;

	va_start(arguments, format);
	g_string_append_vprintf(raw, format, arguments);
	va_end(arguments);
	text_add_visible(line, raw->str);
	fprintf(standard_error(), "dagring: %s\n", line->str);
}
