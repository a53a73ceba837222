/*
 * The files that --report, --dot and --timeline name. They are opened before the run, so that a bad
 * path costs no work, and are emptied only once it is certain that none is a plan or the journal.
 */
#ifndef CLI_RUN_ARTIFACTS_H
#define CLI_RUN_ARTIFACTS_H

#include "cli/plan/plan.h"
#include "cli/run/options.h"

/* Zero is none. */
struct artifacts {
	FILE *files[ARTIFACT_COUNT];
	bool uses_stdout;
};

/* Returns false after complaining. */
bool artifacts_open(struct artifacts *artifacts, const struct options *options,
		    const struct plan *plan);

/* Closes the file if it is open. Returns false after complaining that it was not all written. */
bool artifact_close(struct artifacts *artifacts, enum artifact_kind kind, const char *path);

#endif
