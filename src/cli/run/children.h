/* The callback of the steps that are parents. */
#ifndef CLI_RUN_CHILDREN_H
#define CLI_RUN_CHILDREN_H

#include <dagring.h>

/* @arg is the struct step. It serves for a dry run too. */
int64_t children_run(struct dgr_task *task, void *arg);

#endif
