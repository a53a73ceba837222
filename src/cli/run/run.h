/* dagring run. */
#ifndef CLI_RUN_RUN_H
#define CLI_RUN_RUN_H

#include "cli/plan/build.h"
#include "cli/run/options.h"

/* Returns the exit status. */
int run_plan(const struct options *options, struct builder *builder, struct step *root);

#endif
