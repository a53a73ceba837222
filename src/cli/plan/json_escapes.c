/*
 * JSON is YAML, with exceptions. Within strings they are surrogate pairs, and a few raw characters
 * that YAML forbids or takes for line ends: a YAML escape replaces those. Between strings they are
 * tabs, and a line end before a colon. Every token stays on its line, the colon apart.
 */
#include "cli/plan/json_escapes.h"

#include "cli/base/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define SPACE " \t\r\n"
#define UNIT_LENGTH strlen("\\ud83d")

/* The value of a \uXXXX escape at @at, or 0. */
static uint32_t escaped_unit(const char *at)
{
	char digits[5] = "";

	if (at[0] != '\\' || at[1] != 'u' || strnlen(at, UNIT_LENGTH) < UNIT_LENGTH)
		return 0;
	memcpy(digits, at + 2, 4);
	return (uint32_t)strtoul(digits, NULL, 16);
}

/* Measures the character or escape at @at. If YAML cannot take it, also gives its value. */
static size_t scan(const char *at, size_t size, uint32_t *to_escape)
{
	uint32_t c = escaped_unit(at);

	if (c >> 10 == 0xd800 >> 10 && escaped_unit(at + UNIT_LENGTH) >> 10 == 0xdc00 >> 10) {
		*to_escape =
			0x10000 + ((c & 0x3ff) << 10) + (escaped_unit(at + UNIT_LENGTH) & 0x3ff);
		return 2 * UNIT_LENGTH;
	}
	if (at[0] == '\\')
		return 2;

	size_t length = text_decode(at, size, &c);

	if ((c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff)
		*to_escape = c;
	return MAX(length, 1);
}

static bool is_json(const GString *text)
{
	json_t *json = text->str[strspn(text->str, SPACE)] == '{'
			       ? json_loadb(text->str, text->len, JSON_DECODE_INT_AS_REAL, NULL)
			       : NULL;

	json_decref(json);
	return json != NULL;
}

bool json_respell_for_yaml(GString *text)
{
	if (!is_json(text))
		return false;

	LOCAL_STRING(respelt);
	bool in_string = false;

	for (size_t at = 0, length; at < text->len; at += length) {
		char *here = text->str + at;
		uint32_t to_escape = 0;

		length = scan(here, text->len - at, &to_escape);
		in_string ^= *here == '"';
		if (*here == '"' && !in_string && here[1 + strspn(here + 1, SPACE)] == ':') {
			memmove(here + 2, here + 1, strspn(here + 1, SPACE));
			here[1] = ':';
		}
		if (to_escape)
			g_string_append_printf(respelt, "\\U%08x", to_escape);
		else
			add_bytes(respelt, *here == '\t' ? " " : here, length);
	}
	g_string_assign(text, respelt->str);
	return true;
}
