/* Turning a plan into steps, and into the library's sealed graphs. */
#ifndef CLI_PLAN_BUILD_H
#define CLI_PLAN_BUILD_H

#include "cli/plan/step.h"

/* The callbacks' argument is the step. */
struct builder {
	struct plan *plan;
	bool journaled;
	dgr_action_fn *run_command, *run_children;
	int err; /* the library's first refusal */
};

/*
 * Builds the root file, or a @selection of it. Returns the root, whose family the caller ends with
 * family_fini(), or NULL after reporting an error.
 */
struct step *build_plan(struct builder *builder, const struct selection *selection);

#endif
