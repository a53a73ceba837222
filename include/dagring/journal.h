/*
 * A journal: a file through which a run continues where a crash, a cancel or a failure left it.
 *
 * Mark actions with dgr_action_set_journaled(), and pass the journal in dgr_run_opts. It serves one
 * run at a time, and any number in turn. A run that succeeds closes it, so the next starts afresh.
 * With a journal, dgr_run_start() may also return:
 *   -EBUSY  another run, or an orphan of one, is using the journal
 *   -EROFS  the journal is read-only, and the run is not dry
 *   other   the error that kept it from being written in an earlier run; open it again
 *
 * Thread safety: any thread.
 */
#ifndef DAGRING_JOURNAL_H
#define DAGRING_JOURNAL_H

#include <dagring/base.h>

/* For dry runs: create, lock and change nothing. A file that does not exist counts as empty. */
#define DGR_JOURNAL_READ_ONLY (1U << 0)
/* The runs cover only a part of the work, so their success does not close the journal. */
#define DGR_JOURNAL_PARTIAL (1U << 1)

struct dgr_journal_opts {
	size_t sz;
	uint64_t flags;		 /* DGR_JOURNAL_* */
	const char *identity;	 /* says which work this is: a release, say; NULL is "" */
	struct dgr_error *error; /* receives the cause of a refusal, without the path */
};

/**
 * dgr_journal_open() - Lock and read the journal at @path, or create it.
 * @out: receives the journal, which the caller frees with dgr_journal_free().
 *
 * It blocks on the disk, so a callback should call it through dgr_task_blocking().
 *
 * Return: 0, or an error explained in @opts->error. A file that is refused is left as it was.
 *   -EBUSY            another writer has it open
 *   -EMEDIUMTYPE      the file is not a journal
 *   -EPROTONOSUPPORT  its format is of a later version
 *   -EBADMSG          it is damaged, other than by a torn last write
 *   -ESTALE           it holds an unfinished run with another identity
 *   other             from the file system
 */
DGR_API int dgr_journal_open(const char *path, const struct dgr_journal_opts *opts,
			     struct dgr_journal **out);

/**
 * dgr_journal_free() - Give up a journal. A run keeps it, locked, until its last orphan has ended.
 */
DGR_API void dgr_journal_free(struct dgr_journal *journal);

/**
 * dgr_journal_unfinished() - Whether a journal holds a run that has not succeeded.
 *
 * If so, the next run resumes it.
 */
DGR_API bool dgr_journal_unfinished(struct dgr_journal *journal);

/* What a journal made of an action. All but the first are reasons to run it. */
enum dgr_verdict {
	DGR_VERDICT_RESTORED,	 /* its earlier success stands */
	DGR_VERDICT_NEW,	 /* it has not run before */
	DGR_VERDICT_UNJOURNALED, /* it is not journaled */
	DGR_VERDICT_ALWAYS,	 /* it is resume-only, a cleanup action or the child of one */
	DGR_VERDICT_FAILED,	 /* its last attempt failed */
	DGR_VERDICT_INTERRUPTED, /* a crash or a cancel cut its last attempt short */
	DGR_VERDICT_EDITED,	 /* its fingerprint has changed */
	DGR_VERDICT_OUTDATED,	 /* an action that it waits for has run since */
	DGR_VERDICT_UNDONE,	 /* a cleanup action has started since */
};

/**
 * dgr_journal_explain() - Why an action was restored, or why it runs.
 * @run:    a run or a child run, as from a dgr_record or dgr_task_run().
 * @buffer: receives a phrase such as "install/db2 has run since", cut to fit @size, which may be 0.
 *
 * Thread safety: the run's observer and its actions' callbacks. The answer is there from the
 * action's DGR_MOMENT_STARTED, or its DGR_MOMENT_ENDED if it is restored, in dry runs too.
 *
 * Return: an enum dgr_verdict, or -ENODATA if the run has no journal or the action's turn has not
 * come, as when it is skipped, blocked or canceled.
 */
DGR_API int dgr_journal_explain(const struct dgr_run *run, int action, char *buffer, size_t size);

/**
 * dgr_journal_invalidate() - Treat an action as if its fingerprint had changed.
 *
 * This is for inputs that are known only once the run is under way.
 *
 * Thread safety: the run's observer and its actions' callbacks, up to and including the action's
 * DGR_MOMENT_READY.
 *
 * Return: 0, or -ENODATA if the run has no journal.
 */
DGR_API int dgr_journal_invalidate(const struct dgr_run *run, int action);

/**
 * dgr_journal_set_note() - Keep @text under @key in a run's journal, until that is closed.
 * @text: copied. NULL removes the note.
 *
 * A note is durable no later than the next start or end that is recorded. So one that an action's
 * callback sets is there whenever that success is restored. A dry run sets none.
 *
 * Thread safety: the run's observer and its actions' callbacks.
 *
 * Return: 0, -ENODATA if the run has no journal, or -ENOMEM, which also counts as a failed write.
 */
DGR_API int dgr_journal_set_note(const struct dgr_run *run, const char *key, const char *text);

/**
 * dgr_journal_note() - Read the note under @key, in the manner of snprintf().
 *
 * Return: the length of the whole note, even if @size was too small for it; or -ENODATA.
 */
DGR_API int dgr_journal_note(struct dgr_journal *journal, const char *key, char *buffer,
			     size_t size);

#endif
