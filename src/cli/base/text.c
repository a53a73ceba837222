/* Making users' text safe and measurable for a terminal. */
#include "cli/base/text.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define ESCAPE '\033'

size_t text_decode(const char *bytes, size_t size, uint32_t *character)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint32_t value = (unsigned char)bytes[0];
	size_t length = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;

	*character = value;
	if (value < 0x80)
		return 1;
	if (value < 0xc0 || value > 0xf4 || length > size)
		return 0;
	value &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

/* Line separators and the marks that reorder text count too. */
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

void text_add_visible_bytes(struct buffer *out, const char *bytes, size_t size)
{
	size_t added = 0;

	for (size_t at = 0; at < size;) {
		uint32_t c;
		size_t length = text_decode(bytes + at, size - at, &c);

		if (length && !is_control(c)) {
			at += length;
			continue;
		}
		buffer_add(out, bytes + added, at - added);
		if (c == '\n' || c == '\t')
			buffer_puts(out, c == '\n' ? "\\n" : "\\t");
		else
			buffer_printf(out, length > 1 ? "\\u%04x" : "\\x%02x", c);
		at += MAX(length, 1);
		added = at;
	}
	buffer_add(out, bytes + added, size - added);
}

void text_add_visible(struct buffer *out, const char *text)
{
	text_add_visible_bytes(out, text, strlen(text));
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

void text_add_output(struct buffer *out, const char *line, size_t size, bool color)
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
				buffer_add(out, at, length);
				colored = true;
			}
		} else if (*at == '\t') {
			buffer_add(out, at, ++length);
		} else {
			do
				length++;
			while (at + length < end && at[length] != '\t' && at[length] != ESCAPE);
			text_add_visible_bytes(out, at, length);
		}
		at += length;
	}
	if (colored)
		buffer_puts(out, "\033[0m");
}

void text_add_painted(struct buffer *out, enum color color, const char *text)
{
	if (color == PLAIN)
		buffer_puts(out, text);
	else
		buffer_printf(out, "\033[%dm%s\033[0m", color, text);
}

/* Steps over one character, and returns its width. */
static size_t advance(const char **text)
{
	uint32_t c;
	size_t length = text_decode(*text, strnlen(*text, 4), &c);
	int width = wcwidth((wchar_t)c);

	*text += MAX(length, 1);
	return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += advance(&text);
	return width;
}

void text_add_fitted(struct buffer *out, const char *text, size_t columns)
{
	size_t left = text_width(text);

	if (left <= columns) {
		buffer_puts(out, text);
		return;
	}

	size_t dots = MIN(columns, 3), room = columns - dots, used = 0;
	const char *at = text;

	for (const char *next = text; (used += advance(&next)) <= room / 2;)
		at = next;
	buffer_add(out, text, (size_t)(at - text));
	buffer_repeat(out, '.', dots);
	while (left > room - room / 2)
		left -= advance(&text);
	buffer_puts(out, text);
}

const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

void complain(const char *format, ...)
{
	struct buffer raw = { 0 }, line = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&raw, format, arguments);
	va_end(arguments);
	text_add_visible(&line, raw.data);
	fprintf(stderr, "dagring: %s\n", line.data);
	buffer_fini(&raw);
	buffer_fini(&line);
}
