/* The callback of the steps that run a command. */
#ifndef CLI_RUN_COMMAND_H
#define CLI_RUN_COMMAND_H

#include <dagring.h>

/* @arg is the struct step. */
int64_t command_run(struct dgr_task *task, void *arg);

#endif
