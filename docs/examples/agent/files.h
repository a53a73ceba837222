/* Files in a folder. Results are 0 or a negative errno. */
#ifndef AGENT_FILES_H
#define AGENT_FILES_H

#include <dagring.h>

/* What a crash in file_replace() may leave behind. */
#define PARTIAL_SUFFIX ".partial"

/*
 * For an action to return. They work through the ring, and the change is on disk when the action
 * ends. @name and @text must last until then. After a crash a file is the old one or the new one.
 */
int64_t file_replace(struct dgr_task *task, int folder, const char *name, const char *text);
int64_t file_remove(struct dgr_task *task, int folder, const char *name);

/* Read a text file into memory that the caller frees. It blocks. -EILSEQ: it has a zero byte. */
int file_read(int folder, const char *name, char **text);

/* Call @fn for each file whose name is a stem and @suffix, up to the first error. It blocks. */
typedef int folder_fn(int folder, const char *file, const char *stem, void *arg);
int folder_each(int folder, const char *suffix, folder_fn *fn, void *arg);

#endif
