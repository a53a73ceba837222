/* dagring run. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "options.h"
#include "step.h"

/* Returns the exit status. */
int run_plan(const struct options *options, const struct plan *plan, struct step *root);

#endif
