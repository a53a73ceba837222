/* Errors in a compiler's form. Control characters in them are escaped. */
#include "cli/plan/source.h"

#include "cli/base/secrets.h"
#include "cli/base/text.h"

#include <string.h>

#define MAX_ERRORS 20
#define MAX_MESSAGE 1000
#define EXCERPT_REACH 60 /* characters on either side of the caret */

bool source_gave_up(const struct source *source)
{
	return source->diagnostics->errors > MAX_ERRORS;
}

static bool ends_line(const char *at)
{
	return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

struct place source_place_of(const struct source *source, size_t offset)
{
	struct place place = { 1, 1 };

	for (size_t i = 0; i < MIN(offset, source->text->len); i++) {
		if (ends_line(source->text->str + i))
			place = (struct place){ place.line + 1, 1 };
		else
			place.column += starts_character(source->text->str[i]);
	}
	return place;
}

const char *source_line(const struct source *source, uint32_t line, size_t *size)
{
	const char *at = source->text->str, *end = at + source->text->len;

	for (; line > 1 && at < end; at++)
		line -= ends_line(at);
	*size = strcspn(at, "\r\n");
	return at;
}

static const char *skip_characters(const char *at, const char *end, size_t count)
{
	for (; count && at < end; count--)
		do
			at++;
		while (at < end && !starts_character(*at));
	return at;
}

static void show_excerpt(const struct source *source, struct place at)
{
	size_t size, before = MIN(at.column - 1, EXCERPT_REACH);
	const char *line = source_line(source, at.line, &size), *end = line + size;
	g_autofree char *whole = g_strndup(line, size);

	/* A file with NULs is UTF-16, or no text at all. */
	if (!size || memchr(source->text->str, '\0', source->text->len) || secrets_occur_in(whole))
		return;

	const char *first = skip_characters(line, end, at.column - 1 - before);
	const char *caret = skip_characters(first, end, before);
	const char *last = skip_characters(caret, end, EXCERPT_REACH);
	LOCAL_STRING(text);

	g_string_append(text, first > line ? "..." : "");
	text_add_visible_bytes(text, first, (size_t)(caret - first));

	int indent = (int)text_width(text->str);

	text_add_visible_bytes(text, caret, (size_t)(last - caret));
	fprintf(source->diagnostics->out, "%7u | %s%s\n        | %*s^\n", at.line, text->str,
		last < end ? "..." : "", indent, "");
	if (strstr(text->str, "\u00a0"))
		source_hint(source, "this line has a no-break space, which YAML takes for text");
}

static void show(const struct source *source, const struct place *at, const char *label,
		 const char *format, va_list arguments)
{
	LOCAL_STRING(raw);
	LOCAL_STRING(visible);
	LOCAL_STRING(line);

	if (source_gave_up(source))
		return;
	if (at)
		g_string_append_printf(raw, "%s:%u:%u: ", source->path, at->line, at->column);
	g_string_append(raw, label);
	g_string_append_vprintf(raw, format, arguments);
	text_add_visible(visible, raw->str);
	text_add_fitted(line, visible->str, MAX_MESSAGE);
	fprintf(source->diagnostics->out, "%s\n", line->str);
	if (at)
		show_excerpt(source, *at);
}

bool source_error(const struct source *source, struct place at, const char *format, ...)
{
	va_list arguments;

	if (source->diagnostics->errors++ == MAX_ERRORS)
		fputs("dagring: too many errors; the rest are not shown\n",
		      source->diagnostics->out);
	va_start(arguments, format);
	show(source, &at, "error: ", format, arguments);
	va_end(arguments);
	return false;
}

void source_note(const struct source *source, struct place at, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	show(source, &at, "note: ", format, arguments);
	va_end(arguments);
}

void source_hint(const struct source *source, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	show(source, NULL, "   hint: ", format, arguments);
	va_end(arguments);
}

void source_suggest(const struct source *source, const char *word)
{
	if (word)
		source_hint(source, "did you mean '%s'?", word);
}
