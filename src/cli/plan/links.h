/* How the actions of one file refer to each other. */
#ifndef CLI_PLAN_LINKS_H
#define CLI_PLAN_LINKS_H

#include "cli/plan/plan.h"

/* Fills in a file's links, events and goal, and reports the names that match nothing. */
void links_resolve(struct plan_file *file, const struct node *goal, GPtrArray *memory);

/* Reports a cycle: each of @actions waits for the one before, and the first for the last. */
void links_report_cycle(const struct plan_file *file, const int *actions, size_t count);

#endif
