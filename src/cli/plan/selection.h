/* The part of a plan that runs when actions are named on the command line. */
#ifndef CLI_PLAN_SELECTION_H
#define CLI_PLAN_SELECTION_H

#include "cli/plan/plan.h"

/*
 * Marks the actions in @names, all that they wait for, and the cleanup actions that name any of
 * those. Returns one flag for each action of the root file, or NULL after reporting an error.
 */
const bool *selection_make(struct plan *plan, char *const *names, size_t count);

#endif
