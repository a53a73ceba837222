/* What a test observes of its own process, and scratch space. Any error fails the test. */
#ifndef TESTS_SUPPORT_HOST_H
#define TESTS_SUPPORT_HOST_H

#include <stdbool.h>
#include <sys/types.h>

#define MAX_LISTED 4096

/* Each fills an array of MAX_LISTED, unless that is NULL, and returns how many there are. */
int list_descriptors(int *descriptors);
int list_threads(pid_t *threads);	  /* all but the back end's helpers */
int list_io_threads(pid_t *threads);	  /* only those */
int list_library_threads(pid_t *threads); /* workers and the blocking pool */

int count_descriptors(void);

/* The number after "@field:" in a thread's /proc status, read in @base. */
unsigned long long thread_status(pid_t thread, const char *field, int base);

/* A new empty folder under TMPDIR. temp_folder_free() removes it, with all that it holds. */
char *temp_folder_new(void);
void temp_folder_free(char *path);

/*
 * Call @fn in a forked child, under the hang guard, where a failed assertion aborts.
 * Return: what @fn returned, or 128 plus the signal that ended the child.
 */
int in_child(int (*fn)(void *arg), void *arg);

#endif
