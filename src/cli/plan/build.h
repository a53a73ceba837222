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

/*
 * Each gives a parent new children, in place of those that it has: @items, which must last as long
 * as the plan, or the actions of @file. They return false after reporting an error.
 */
bool rebuild_with_items(struct builder *builder, struct step *parent, const GPtrArray *items);
bool rebuild_with_file(struct builder *builder, struct step *parent, struct plan_file *file);

#endif
