/*
 * Group commit. Records gather in one batch while the one before is written, through the I/O of
 * the worker that found the writer idle. The caller holds the lock; completions take it themselves.
 *
 * Every operation in flight has a waiter, whose run keeps the writer alive. After an error no batch
 * is written again, because what a failed sync has left on the disk is unknown.
 */
#ifndef JOURNAL_WRITER_H
#define JOURNAL_WRITER_H

#include "io/transfer.h"
#include "journal/file.h"
#include <pthread.h>

struct commit {
	struct commit *next;
	/* Called without the lock, on the worker that owns @io. */
	void (*done)(struct commit *commit, struct io *io);
	/*
	 * It is for a cleanup action. After an error that may start unrecorded, if the journal has
	 * been voided: its header overwritten to say that no earlier success stands.
	 */
	bool cleanup;
	int error;
	bool voided;
};

struct writer {
	pthread_mutex_t lock;
	struct file file;
	struct ledger ledger;
	struct bytes gathering;
	int error;
	uint64_t batches; /* made durable so far */

	/* The rest is writer.c's. */
	struct commit *waiting, *in_flight; /* for the batch that gathers, and the one in flight */
	struct io *io;			    /* NULL while idle */
	struct io_op op;
	unsigned int step;
	size_t gathered; /* the size of `gathering` when the last STEP_GATHER began */
	size_t rounds;	 /* how many of those steps in a row have found it larger */
	struct bytes batch;
	struct io_transfer write; /* the step's, if it is one */
	bool void_tried, voided;

	struct bytes snapshot;
	struct file_header next_header;
	int next_fd;
	uint64_t rewrite_floor; /* after a rewrite has failed, the size at which to try again */
};

/*
 * Keep the first error, if @err is one. That ends all writing: the ledger may now have a change
 * that no record has.
 */
static inline void writer_keep_error(struct writer *writer, int err)
{
	if (err < 0 && !writer->error)
		writer->error = err;
}

/*
 * Wait until all that has been gathered is durable, or cannot be. Returns false if that is so
 * already; @commit's error and voided are then set, and its callback is not called.
 */
bool writer_commit(struct writer *writer, struct io *io, struct commit *commit);

#endif
