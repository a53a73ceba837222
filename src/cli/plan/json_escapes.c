/*
 * JSON is YAML, except for surrogate pairs and a few raw characters that YAML forbids or takes for
 * line ends. In valid JSON those stand only within strings, where a YAML escape can replace them.
 */
#include "cli/plan/json_escapes.h"

#include "cli/base/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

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
static size_t scan(const char *at, size_t size, uint32_t *awkward)
{
	uint32_t c = escaped_unit(at);

	if (c >> 10 == 0xd800 >> 10 && escaped_unit(at + UNIT_LENGTH) >> 10 == 0xdc00 >> 10) {
		*awkward = 0x10000 + ((c & 0x3ff) << 10) + (escaped_unit(at + UNIT_LENGTH) & 0x3ff);
		return 2 * UNIT_LENGTH;
	}
	if (at[0] == '\\' && at[1] == '\\')
		return 2;

	size_t length = text_decode(at, size, &c);

	if ((c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff)
		*awkward = c;
	return MAX(length, 1);
}

void json_respell_for_yaml(GString *text)
{
	const char *data = text->str;
	LOCAL_STRING(respelt);
	size_t copied = 0;

	if (data[strspn(data, " \t\r\n")] != '{')
		return;
	for (size_t at = 0, length; at < text->len; at += length) {
		uint32_t awkward = 0;

		length = scan(data + at, text->len - at, &awkward);
		if (awkward) {
			add_bytes(respelt, data + copied, at - copied);
			g_string_append_printf(respelt, "\\U%08x", awkward);
			copied = at + length;
		}
	}

	json_t *json = copied ? json_loadb(data, text->len, JSON_DECODE_INT_AS_REAL, NULL) : NULL;

	if (json) {
		add_bytes(respelt, data + copied, text->len - copied);
		g_string_assign(text, respelt->str);
	}
	json_decref(json);
}
