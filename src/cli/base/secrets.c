/* Every byte that lies within a secret is hidden, so secrets may overlap or contain each other. */
#include "cli/base/secrets.h"

#include <string.h>

#define STARS "***"
/* A shorter line of a multi-line secret, such as a lone brace, is not masked on its own. */
#define SHORTEST_LINE 4

static GPtrArray *secrets;

static void add_one(const char *value)
{
	secrets = secrets ?: g_ptr_array_new_with_free_func(g_free);
	if (!g_ptr_array_find_with_equal_func(secrets, value, g_str_equal, NULL))
		g_ptr_array_add(secrets, g_strdup(value));
}

void secrets_add(const char *value)
{
	g_autofree char *whole = g_strstrip(g_strdup(value ?: ""));
	g_auto(GStrv) lines = g_strsplit(whole, "\n", -1);

	if (*whole)
		add_one(whole);
	for (char **line = lines; *line; line++)
		if (strlen(g_strstrip(*line)) >= SHORTEST_LINE)
			add_one(*line);
}

bool secrets_occur_in(const char *text)
{
	for (size_t i = 0; secrets && i < secrets->len; i++)
		if (strstr(text, secrets->pdata[i]))
			return true;
	return false;
}

/* Where the longest end of @text begins that more bytes could make into a secret. */
static size_t undecided_from(const GString *text)
{
	size_t from = text->len;

	for (size_t i = 0; i < secrets->len; i++) {
		const char *secret = secrets->pdata[i];

		for (size_t at = text->len - MIN(text->len, strlen(secret) - 1); at < from; at++)
			if (memcmp(text->str + at, secret, text->len - at) == 0)
				from = at;
	}
	return from;
}

/* Moves the first @size pending bytes to @out, masked. */
static void release(struct mask *mask, size_t size, GString *out)
{
	const char *text = mask->pending->str, *end = text + mask->pending->len;
	g_autofree size_t *lengths = g_new0(size_t, size); /* of the longest secret at each byte */

	for (size_t i = 0; i < secrets->len; i++) {
		size_t length = strlen(secrets->pdata[i]);

		for (const char *at = text;
		     (at = memmem(at, (size_t)(end - at), secrets->pdata[i], length)) &&
		     at < text + size;
		     at++)
			lengths[at - text] = MAX(lengths[at - text], length);
	}
	for (size_t at = 0; at < size; at++) {
		if (at >= mask->covered && lengths[at])
			g_string_append(out, STARS);
		else if (at >= mask->covered)
			g_string_append_c(out, text[at]);
		mask->covered = MAX(mask->covered, at + lengths[at]);
	}
	mask->covered -= MIN(mask->covered, size);
	drop_front(mask->pending, size);
}

void mask_add(struct mask *mask, const char *bytes, size_t size, GString *out)
{
	if (!secrets) {
		add_bytes(out, bytes, size);
		return;
	}
	mask->pending = mask->pending ?: g_string_new(NULL);
	add_bytes(mask->pending, bytes, size);
	release(mask, undecided_from(mask->pending), out);
}

void mask_end(struct mask *mask, GString *out)
{
	if (mask->pending)
		release(mask, mask->pending->len, out);
	string_clear(&mask->pending);
}

char *secrets_masked(const char *text)
{
	GString *out = g_string_new(NULL);
	struct mask mask = { 0 };

	mask_add(&mask, text, strlen(text), out);
	mask_end(&mask, out);
	return g_string_free(out, false);
}
