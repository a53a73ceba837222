/* Every way in which the actions of a file wait for each other, as one graph to walk. */
#ifndef CLI_PLAN_WAITS_H
#define CLI_PLAN_WAITS_H

#include "cli/plan/plan.h"

/* Whether the waiter is blocked unless this very target succeeds or is skipped. */
static inline bool wait_is_strict(const struct wait *wait)
{
	return wait->clause == REQUIRE || wait->clause == ON_CHANGE;
}

/* Fills in file->waits and marks the handlers, once. The links must have been resolved. */
const struct waits *waits_of(struct plan_file *file, GPtrArray *memory);

#endif
