/* The subcommands that take a plan. Each first checks all of it. */
#ifndef CLI_RUN_SUBCOMMANDS_H
#define CLI_RUN_SUBCOMMANDS_H

#include "cli/run/options.h"

/* Returns the exit status. */
int plan_subcommand(const struct options *options);

#endif
