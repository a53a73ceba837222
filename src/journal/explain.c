/* The public calls that explain a verdict, overrule one, and keep a caller's notes. */
#include "journal/journal.h"
#include <stdio.h>
#include <string.h>

/* Room for a path; a longer one loses its beginning. */
#define PATH_SIZE 1024

/* Write an action's path, as dgr_run_path() would, at the end of @path. Returns its start. */
static const char *path_of(const struct entry *entry, char path[static PATH_SIZE])
{
	char *start = path + PATH_SIZE;

	/* Every other level is a child graph, which has no name. */
	for (char after = '\0'; entry && start > path; after = '/') {
		struct label_room room;
		const char *name = !*entry->name && entry->number
					   ? label_of_id(entry->number - 1, &room)
					   : entry->name;

		*--start = after;

		size_t length = strlen(name), shown = MIN(length, (size_t)(start - path));

		start -= shown;
		memcpy(start, name + length - shown, shown);
		entry = entry->parent ? entry->parent->parent : NULL;
	}
	return start;
}

static void describe(const struct scope_node *node, char *buffer, size_t size)
{
	static const char *const phrases[] = {
		[DGR_VERDICT_RESTORED] = "it succeeded before",
		[DGR_VERDICT_NEW] = "it has not run before",
		[DGR_VERDICT_UNJOURNALED] = "it is not journaled",
		[DGR_VERDICT_ALWAYS] = "it is never restored",
		[DGR_VERDICT_FAILED] = "it failed before",
		[DGR_VERDICT_INTERRUPTED] = "it was interrupted",
		[DGR_VERDICT_EDITED] = "its fingerprint has changed",
	};
	char path[PATH_SIZE];

	if (node->verdict < ARRAY_SIZE(phrases))
		snprintf(buffer, size, "%s", phrases[node->verdict]);
	else if (!node->cause)
		snprintf(buffer, size,
			 "a cleanup action ran while the journal could not be written");
	else if (node->verdict == DGR_VERDICT_UNDONE)
		snprintf(buffer, size, "cleanup %s has started since", path_of(node->cause, path));
	else
		snprintf(buffer, size, "%s has run since", path_of(node->cause, path));
}

int dgr_journal_explain(const struct dgr_run *run, int action, char *buffer, size_t size)
{
	if (!run || !graph_has_action(run->graph, action) || (size && !buffer))
		return -EINVAL;
	if (!journal_state(run))
		return -ENODATA;

	struct writer *writer = lock_writer(run);
	const struct scope_node *node = &scope_of(run)->nodes[action];
	int verdict = node->judged ? node->verdict : -ENODATA;

	if (verdict >= 0)
		describe(node, buffer, size);
	pthread_mutex_unlock(&writer->lock);
	return verdict;
}

int dgr_journal_invalidate(const struct dgr_run *run, int action)
{
	if (!run || !graph_has_action(run->graph, action))
		return -EINVAL;
	if (!journal_state(run))
		return -ENODATA;

	struct writer *writer = lock_writer(run);

	scope_of(run)->nodes[action].overruled = true;
	pthread_mutex_unlock(&writer->lock);
	return 0;
}

static int record_note(struct scope *scope, const char *key, const char *text)
{
	struct entry *note = ledger_note(scope->ledger, key);
	size_t size = text ? strlen(text) + 1 : 0;

	if (!note)
		return -ENOMEM;
	if (note->events_size == size && (!text || memcmp(note->events, text, size) == 0))
		return 0;
	return ledger_set_events(scope->ledger, note, text, size)
		       ?: format_add_entry(scope->batch, scope->ledger, note);
}

int dgr_journal_set_note(const struct dgr_run *run, const char *key, const char *text)
{
	if (!run || !key || (text && strlen(text) >= INT32_MAX))
		return -EINVAL;
	if (!journal_state(run))
		return -ENODATA;

	struct writer *writer = lock_writer(run);
	struct scope *scope = scope_of(run);
	int err = scope->batch ? record_note(scope, key, text) : 0;

	/* A success must not be written without the note that goes with it. */
	writer_keep_error(writer, err);
	pthread_mutex_unlock(&writer->lock);
	return err;
}

int dgr_journal_note(struct dgr_journal *journal, const char *key, char *buffer, size_t size)
{
	if (!journal || !key || (size && !buffer))
		return -EINVAL;
	pthread_mutex_lock(&journal->writer.lock);

	const char *text = ledger_note_text(&journal->writer.ledger, key);
	int length = text ? snprintf(buffer, size, "%s", text) : -ENODATA;

	pthread_mutex_unlock(&journal->writer.lock);
	return length;
}
