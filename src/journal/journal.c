/* A journal's handle: lending it to a run, and freeing it after the last use. */
#include "journal/journal.h"

void dgr_journal_free(struct dgr_journal *journal)
{
	/* Acquire and release: whoever drops the last reference sees the other's writes. */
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
