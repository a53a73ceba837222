/*
 * Which outputs reach which actions. A producer is an action with an "output", or a nested plan
 * that has one. What it produces reaches all that waits for it, directly or not.
 */
#ifndef CLI_PLAN_OUTPUTS_H
#define CLI_PLAN_OUTPUTS_H

#include "cli/plan/plan.h"

/* Lists a file's producers, and finds those that each action waits for. */
void outputs_trace(struct plan_file *file, GPtrArray *memory);

/* Whether @action waits for file->producers[@producer]. */
bool outputs_reach(const struct plan_file *file, size_t producer, const struct action *action);

#endif
