/* --log-dir: a file for each step, in which every line has its time. */
#ifndef CLI_SHOW_LOGS_H
#define CLI_SHOW_LOGS_H

#include "cli/plan/step.h"

/* A zeroed one has no folder, and every call on it does nothing. */
struct logs {
	char *folder;	     /* absolute */
	GHashTable *pending; /* from steps to what is yet to be written */
	char *failure;	     /* about the first write that failed, or NULL */
};

/* Makes @folder if need be. Returns false after complaining. */
bool logs_open(struct logs *logs, const char *folder);

/* Adds a line: the time, @lead, and @text, which has been masked. */
void logs_add(struct logs *logs, const struct step *step, const char *lead, const char *text,
	      size_t size);

void logs_flush(struct logs *logs);

/* Writes the rest. Returns false after complaining that something was not written. */
bool logs_finish(struct logs *logs);

void logs_close(struct logs *logs);

#endif
