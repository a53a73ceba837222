/* A thin layer on jansson. */
#include "cli/show/json_out.h"

#include "cli/base/secrets.h"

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
	g_autofree char *masked = text ? secrets_masked(text) : NULL;
	g_autofree char *valid = text ? g_utf8_make_valid(masked, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}
