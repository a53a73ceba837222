/*
 * The pipes that a command's descendants still hold after it has exited. They are read for as long
 * as they stay open, because a service whose reader had gone would die of SIGPIPE.
 */
#ifndef CLI_RUN_LEFTOVERS_H
#define CLI_RUN_LEFTOVERS_H

#include "cli/show/output.h"

struct leftovers {
	int fd;		   /* readable when some pipe is */
	GHashTable *pipes; /* from descriptors to their struct output, or to NULL */
	struct console *console;
};

/* Returns 0 or a negative errno. Either way, end with leftovers_fini(). */
int leftovers_init(struct leftovers *leftovers, struct console *console);

/* Takes @fd and @output. With no @output, what is read is dropped. */
void leftovers_add(struct leftovers *leftovers, int fd, struct output *output);

void leftovers_read(struct leftovers *leftovers);

/* Prints all that has been written so far. */
void leftovers_catch_up(struct leftovers *leftovers);

/* Leaves the pipes that are still open to a process of their own. The console must have ended. */
void leftovers_fini(struct leftovers *leftovers);

#endif
