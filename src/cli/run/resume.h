/*
 * The command's use of a journal. The library judges each step by its fingerprint. Notes in the
 * journal add what that cannot know: which plan and selection began the run, the values that each
 * command was given, outputs, and the changes that no handler has undone.
 */
#ifndef CLI_RUN_RESUME_H
#define CLI_RUN_RESUME_H

#include "cli/plan/step.h"
#include "cli/run/options.h"

/* A zeroed one has no journal, and every call on it does nothing. */
struct resume {
	struct dgr_journal *journal;
	const struct plan *plan;
	char *plan_name;
	char *selection_name; /* to be noted when the run begins, or NULL */
	bool begun;
	bool continuing; /* an unfinished run */
	bool afresh;	 /* a selection that has succeeded is asked for again: restore nothing */
};

/* Opens the journal that @options name, if any. Returns false after complaining. */
bool resume_open(struct resume *resume, const struct options *options, const struct plan *plan,
		 struct step *root);
void resume_close(struct resume *resume);

void resume_observe(struct resume *resume, enum dgr_moment moment, const struct dgr_record *record);

/* Whether a run that did all of the journal's work has left it unfinished. */
bool resume_is_left_open(const struct resume *resume);

/* Keeps the output of a step whose attempt is about to succeed. */
void resume_keep_output(const struct resume *resume, const struct dgr_run *run,
			const struct step *step);

#endif
