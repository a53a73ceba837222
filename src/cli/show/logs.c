/* A file is open only while it is appended to, so that logs take no descriptors from commands. */
#include "cli/show/logs.h"

#include "cli/base/secrets.h"
#include "cli/base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

/* With a hash and the suffix, this stays within NAME_MAX. */
#define LONGEST_NAME 200

static void free_text(void *text)
{
	g_string_free(text, true);
}

bool logs_open(struct logs *logs, const char *folder)
{
	if (g_mkdir_with_parents(folder, 0777) < 0 || access(folder, W_OK | X_OK) < 0) {
		complain("cannot write logs in '%s': %s", folder, strerror(errno));
		return false;
	}
	logs->folder = realpath(folder, NULL);
	if (!logs->folder)
		out_of_memory();
	logs->pending = g_hash_table_new_full(NULL, NULL, NULL, free_text);
	return true;
}

void logs_add(struct logs *logs, const struct step *step, const char *lead, const char *text,
	      size_t size)
{
	if (!logs->folder)
		return;

	GString *lines = g_hash_table_lookup(logs->pending, step);
	struct timespec now;
	struct tm parts;
	char second[32];

	if (!lines)
		g_hash_table_insert(logs->pending, (void *)step, lines = g_string_new(NULL));
	clock_gettime(CLOCK_REALTIME, &now);
	strftime(second, sizeof(second), "%FT%T", gmtime_r(&now.tv_sec, &parts));
	g_string_append_printf(lines, "%s.%03ldZ %s", second, now.tv_nsec / 1000000, lead);
	add_bytes(lines, text, size);
	add_bytes(lines, "\n", 1);
}

/* The parts are escaped as in a URL, so that none can hold a '/' or the '@' that joins them. */
static void add_file_name(GString *out, const struct step *step)
{
	g_autofree char *name = secrets_masked(step->item ?: step->action->name->text);

	if (step->parent->action) {
		add_file_name(out, step->parent);
		g_string_append_c(out, '@');
	}
	g_string_append_uri_escaped(out, name, NULL, true);
}

static char *path_of(const struct logs *logs, const struct step *step)
{
	LOCAL_STRING(name);

	add_file_name(name, step);
	if (name->len > LONGEST_NAME) {
		uint64_t hash = XXH3_64bits(name->str, name->len);
		const char *cut = g_utf8_find_prev_char(name->str, name->str + LONGEST_NAME);

		g_string_truncate(name, (size_t)(cut - name->str));
		g_string_append_printf(name, "+%016" PRIx64, hash);
	}
	return g_strdup_printf("%s/%s.log", logs->folder, name->str);
}

/* Returns false to keep the lines for the next flush, if no descriptor is free. */
static gboolean write_lines(void *step, void *text, void *arg)
{
	struct logs *logs = arg;
	const GString *lines = text;
	g_autofree char *path = path_of(logs, step);
	FILE *file = fopen(path, "ae");

	if (!file && errno == EMFILE)
		return false;

	bool written = file && fwrite(lines->str, 1, lines->len, file) == lines->len;

	if (file && fclose(file) != 0)
		written = false;
	if (!written && !logs->failure)
		logs->failure = g_strdup_printf("cannot write '%s': %s", path, strerror(errno));
	return true;
}

void logs_flush(struct logs *logs)
{
	if (logs->folder)
		g_hash_table_foreach_remove(logs->pending, write_lines, logs);
}

bool logs_finish(struct logs *logs)
{
	logs_flush(logs);
	if (logs->failure)
		complain("%s", logs->failure);
	return !logs->failure;
}

void logs_close(struct logs *logs)
{
	g_clear_pointer(&logs->pending, g_hash_table_unref);
	g_clear_pointer(&logs->folder, free);
	g_clear_pointer(&logs->failure, g_free);
}
