/*
 * The pools of a plan.
 *
 * A nested plan runs while its parent holds slots, and the library rules out deadlock by letting it
 * take only pools that were added later than those. So the pools are added in an order that suits
 * every nesting, and a plan that has no such order is refused.
 */
#ifndef CLI_PLAN_POOLS_H
#define CLI_PLAN_POOLS_H

#include "cli/plan/plan.h"

/* These bound the commands, and the interactive ones, that run at once. No plan can name them. */
#define JOBS_POOL "--jobs"
#define TERMINAL_POOL "--terminal"

/* Reads a file's "pools" map, which may be NULL. */
void pools_declare(struct plan *plan, const struct source *source, const struct node *map);

/* Reports each use of a pool that no file declares, in plan->files from @first_file on. */
void pools_check_uses(struct plan *plan, size_t first_file);

/* Orders plan->pools. Returns false after reporting an error. */
bool pools_sort(struct plan *plan);

/* Adds to an executor those of the plan's pools that it lacks, in their order. */
int pools_add(const struct plan *plan, struct dgr_executor *executor);

#endif
