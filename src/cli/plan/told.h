/* The variables that tell a handler what became of the actions in its "on_failure". */
#ifndef CLI_PLAN_TOLD_H
#define CLI_PLAN_TOLD_H

#include "cli/plan/step.h"

enum told { FAILED_ACTIONS, FAILED_ITEMS, CHANGED_ACTIONS, CHANGED_ITEMS, TOLD_COUNT };

extern const char *const told_names[TOLD_COUNT + 1];

/* Fills in handler->told, when it starts. Each value has one name to a line. */
void tell_handler(struct step *handler);

#endif
