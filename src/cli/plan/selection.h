/* The part of a file that runs when actions are named, on the command line or under "default". */
#ifndef CLI_PLAN_SELECTION_H
#define CLI_PLAN_SELECTION_H

#include "cli/plan/plan.h"

/* Why an action is in a selection. */
enum role { ROLE_NONE, ROLE_CLEANUP, ROLE_REQUIRED, ROLE_NAMED };

/* It lasts as long as the plan. Its arrays go by the index of an action. */
struct selection {
	enum role *roles;
	const char ***items; /* those that were named, then NULL; or NULL for all */
	bool by_request;     /* a person named them, so they run whatever their conditions say */
	bool has_goal;
	struct link *links; /* in place of the file's */
	size_t link_count;
};

/*
 * Selects from the root file what @names name, each "action" or "action/item"; what they require,
 * unless @only; and the cleanup actions that go with those. Returns NULL after complaining.
 */
const struct selection *selection_by_request(struct plan *plan, char *const *names, bool only);

/* Likewise for the "default" of a file. Returns NULL if it has none. */
const struct selection *selection_by_default(struct plan *plan, struct plan_file *file, bool only);

#endif
