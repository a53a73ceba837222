/* A journal file in a scratch folder, for a test to run plays through, read and spoil. */
#ifndef TESTS_SUPPORT_JOURNALS_H
#define TESTS_SUPPORT_JOURNALS_H

#include "support/test.h"

/* A file's contents. The caller frees data. */
struct contents {
	char *data;
	size_t size;
};

struct contents contents_of(const char *path);
void write_contents(const char *path, const void *data, size_t size);
void assert_contents(const char *path, const void *data, size_t size);
size_t size_of(const char *path);

/* The path of a file that does not exist yet. journal_path_free() removes its whole folder. */
char *journal_path_new(void);
void journal_path_free(char *path);

struct dgr_journal *open_journal(const char *path, const struct dgr_journal_opts *opts);

int add_journaled(struct dgr_graph *graph, const char *name, dgr_action_fn *fn, void *arg);

/* A play whose actions are journaled, except those whose names begin with "_". */
struct play *journaled_play(const char *text);

/* Open @path, run @graph to its end, and free the journal. Return: the run's status. */
int run_journaled(struct dgr_executor *executor, struct dgr_graph *graph, const char *path);

#endif
