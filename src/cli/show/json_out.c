/* A thin layer on jansson. */
#include "cli/show/json_out.h"

#include "cli/base/text.h"

#include <string.h>

void json_write(FILE *file, const char *prefix, json_t *value)
{
	char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

	if (!text)
		out_of_memory();
	fputs(prefix, file);
	fputs(text, file);
	free(text);
	json_decref(value);
}

json_t *json_text(const char *text)
{
	struct buffer valid = { 0 };
	json_t *value = text ? json_string(text) : json_null();

	if (value || !text)
		return value;
	for (uint32_t character; *text;) {
		size_t length = text_decode(text, strnlen(text, 4), &character);

		buffer_add(&valid, length ? text : "\ufffd", length ?: strlen("\ufffd"));
		text += MAX(length, 1);
	}
	value = json_string(buffer_text(&valid));
	buffer_fini(&valid);
	return value;
}
