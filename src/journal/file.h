/*
 * A journal's file: opening, locking, reading and repairing it. All of this blocks.
 *
 * The lock has a descriptor of its own, which no ring ever sees. A killed process's ring can keep
 * its files open for a while after the process has been reaped, and must not keep the lock.
 */
#ifndef JOURNAL_FILE_H
#define JOURNAL_FILE_H

#include "journal/format.h"
#include <sys/stat.h>

struct file {
	int folder_fd, lock_fd, write_fd; /* all -1 if it is read-only */
	char *name, *rewrite_name;	  /* within the folder */
	pid_t locker;
	struct stat status;
	struct file_header header;
	uint64_t size; /* all of which is durable */
};

/* Fills the empty @ledger. Errors are dgr_journal_open()'s; file_close() follows in any case. */
int file_open(struct file *file, const char *path, const char *identity, bool read_only,
	      struct ledger *ledger, struct dgr_error *error);
void file_close(struct file *file);
/* Closes *@fd unless it is negative, and makes it so. */
void file_close_descriptor(int *fd);

#endif
