/* The callback of the steps that run a command. */
#ifndef CLI_RUN_COMMAND_H
#define CLI_RUN_COMMAND_H

#include <dagring.h>

/* The data of the run. */
struct command_context {
	struct console *console;
	uint64_t grace_ns;
};

/* @arg is the struct step. */
int64_t command_run(struct dgr_task *task, void *arg);

#endif
