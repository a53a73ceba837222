/* The variables that tell a handler what became of the actions in its "on_failure". */
#ifndef CLI_PLAN_HANDLER_ENV_H
#define CLI_PLAN_HANDLER_ENV_H

#include "cli/plan/step.h"

enum handler_env {
	FAILED_ACTIONS,
	FAILED_ITEMS,
	CHANGED_ACTIONS,
	CHANGED_ITEMS,
	HANDLER_ENV_COUNT
};

extern const char *const handler_env_names[HANDLER_ENV_COUNT + 1];

/* Fills in handler->handler_env, when it starts. Each value has one name to a line. */
void handler_env_fill(struct step *handler);

#endif
