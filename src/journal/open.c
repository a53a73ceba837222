/* Opening a journal. */
#include "base/error.h"
#include "base/opts.h"
#include "journal/journal.h"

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
