/* A journal's handle: opening it, lending it to a run, and freeing it after the last use. */
#include "journal/journal.h"
#include "base/error.h"
#include "base/opts.h"

#define KNOWN_FLAGS (DGR_JOURNAL_READ_ONLY | DGR_JOURNAL_PARTIAL)

int dgr_journal_open(const char *path, const struct dgr_journal_opts *callers_opts,
		     struct dgr_journal **out)
{
	struct dgr_journal_opts opts;
	int err = opts_import(&opts, sizeof(opts), callers_opts);

	if (!err && (!path || !out || opts.flags & ~(uint64_t)KNOWN_FLAGS))
		err = -EINVAL;
	if (err)
		return error_set(opts.error, err, "an argument or an option is not valid");

	const char *identity = opts.identity ? opts.identity : "";
	size_t identity_size = strlen(identity) + 1;
	struct dgr_journal *journal = calloc(1, sizeof(*journal) + identity_size);

	if (!journal)
		return error_set(opts.error, -ENOMEM, "there is no memory for a journal");
	journal->hooks = journal_hooks;
	journal->flags = opts.flags;
	journal->identity = memcpy(journal + 1, identity, identity_size);
	atomic_init(&journal->refs, 1);
	pthread_mutex_init(&journal->writer.lock, NULL);
	err = file_open(&journal->writer.file, path, identity, opts.flags & DGR_JOURNAL_READ_ONLY,
			&journal->writer.ledger, opts.error);
	if (err)
		dgr_journal_free(journal);
	else
		*out = journal;
	return err;
}

void dgr_journal_free(struct dgr_journal *journal)
{
	/* Acquire and release: the last to let go sees all that the other did. */
	if (!journal || fetch(sub, &journal->refs, 1, acq_rel) > 1)
		return;
	file_close(&journal->writer.file);
	ledger_clear(&journal->writer.ledger);
	free(journal->writer.gathering.items);
	free(journal->writer.batch.items);
	pthread_mutex_destroy(&journal->writer.lock);
	free(journal);
}

bool dgr_journal_unfinished(struct dgr_journal *journal)
{
	if (!journal)
		return false;
	pthread_mutex_lock(&journal->writer.lock);

	bool unfinished = journal->writer.ledger.identity || journal->writer.error;

	pthread_mutex_unlock(&journal->writer.lock);
	return unfinished;
}

int journal_claim(struct dgr_journal *journal, uint64_t run_flags)
{
	if (journal->flags & DGR_JOURNAL_READ_ONLY && !(run_flags & DGR_RUN_DRY))
		return -EROFS;
	pthread_mutex_lock(&journal->writer.lock);

	int err = journal->claimed ? -EBUSY : journal->writer.error;

	if (!err) {
		journal->claimed = true;
		/* Relaxed: the caller's own reference keeps the journal alive. */
		fetch(add, &journal->refs, 1, relaxed);
	}
	pthread_mutex_unlock(&journal->writer.lock);
	return err;
}

void journal_unclaim(struct dgr_journal *journal)
{
	pthread_mutex_lock(&journal->writer.lock);
	journal->claimed = false;
	pthread_mutex_unlock(&journal->writer.lock);
	dgr_journal_free(journal);
}
