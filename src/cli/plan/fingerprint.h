/* What the journal compares to tell whether an action is still the one that it remembers. */
#ifndef CLI_PLAN_FINGERPRINT_H
#define CLI_PLAN_FINGERPRINT_H

#include "cli/plan/action.h"

/* Starts as zero. The same additions in the same order give the same value, on any host. */
struct fingerprint {
	unsigned char bytes[16];
};

/* Adds one layer of variables: an "env" map, in whatever order it is written, or else an item. */
void fingerprint_add_variables(struct fingerprint *print, const struct node *env, const char *item);

void fingerprint_add_work(struct fingerprint *print, const struct action *action,
			  const char *directory);

#endif
