/*
 * The files that --report, --dot and --timeline name. They are checked before the run, so that a
 * bad path costs no work. A regular file is then replaced whole, or not at all.
 */
#ifndef CLI_RUN_ARTIFACTS_H
#define CLI_RUN_ARTIFACTS_H

#include "cli/plan/plan.h"
#include "cli/run/options.h"

/* One that is asked for has either a stream or a target. */
struct artifact {
	const char *path; /* as it was typed */
	FILE *stream;	  /* for what cannot be replaced: a pipe, a device or a standard stream */
	char *target;	  /* absolute, with links followed */
};

/* A zeroed one has no files. */
struct artifacts {
	struct artifact of[ARTIFACT_COUNT];
	bool uses_stdout;
};

/* Returns false after complaining. */
bool artifacts_open(struct artifacts *artifacts, const struct options *options,
		    const struct plan *plan);
void artifacts_close(struct artifacts *artifacts);

/* It may be called twice. Errors show in ferror(). */
typedef void artifact_writer(FILE *file, enum artifact_kind kind, void *arg);

/* Writes those on standard output, or else all the others. Returns false after complaining. */
bool artifacts_write(struct artifacts *artifacts, bool on_stdout, artifact_writer *write,
		     void *arg);

#endif
