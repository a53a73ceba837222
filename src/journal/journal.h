/* A journal as the executor sees it: hooks that one run at a time may claim. */
#ifndef JOURNAL_JOURNAL_H
#define JOURNAL_JOURNAL_H

#include "journal/scope.h"
#include "journal/writer.h"
#include "task/journal_hooks.h"

struct dgr_journal {
	struct journal_hooks hooks;
	struct writer writer; /* whose lock also covers the scopes, and the fields below */
	uint64_t flags;
	char *identity;
	_Atomic uint32_t refs; /* the caller, and a run */
	bool claimed;
	uint64_t begun; /* once writer.batches reaches this, the run's first record is durable */
};

/* What a run, or a child run, has in its journal_data. */
struct journal_state {
	struct scope scope;
	bool stays_open; /* of a top-level run: its success is not to close the journal */
	/* Once it has finished. */
	struct dgr_run *run;
	int status;
	struct commit commit;
};

extern const struct journal_hooks journal_hooks;

static inline struct dgr_journal *journal_of(const struct dgr_run *run)
{
	return container_of(run_journal(run), struct dgr_journal, hooks);
}

/* NULL if the run has no journal, or there was no memory for this. */
static inline struct journal_state *journal_state(const struct dgr_run *run)
{
	return run->detail ? run->detail->journal_data : NULL;
}

static inline struct scope *scope_of(const struct dgr_run *run)
{
	return &journal_state(run)->scope;
}

static inline struct writer *lock_writer(const struct dgr_run *run)
{
	struct writer *writer = &journal_of(run)->writer;

	pthread_mutex_lock(&writer->lock);
	return writer;
}

/* Take a journal for a run with @run_flags. The run gives it up, unless it fails to start. */
int journal_claim(struct dgr_journal *journal, uint64_t run_flags);
void journal_unclaim(struct dgr_journal *journal);

#endif
