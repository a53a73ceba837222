/*
 * A journal's file: opening, locking, reading and repairing it. All of this blocks.
 *
 * The lock and the writes use one descriptor: on SMB a lock bars every other, its holder's too.
 * A killed process's ring can keep that open, and so locked, for a while after the process has been
 * reaped. So a holder also marks the folder, through a descriptor that no ring sees, and a lock
 * that has no mark is waited for.
 */
#ifndef JOURNAL_FILE_H
#define JOURNAL_FILE_H

#include "journal/format.h"
#include <sys/stat.h>

struct file {
	int fd, folder_fd, mark_fd; /* all -1 if it is read-only */
	char *name, *rewrite_name;  /* within the folder */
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
