/*
 * Checks, before anything runs, that the steps will have the variables that they cannot do without.
 * Each returns false after reporting errors.
 */
#ifndef CLI_PLAN_INPUTS_H
#define CLI_PLAN_INPUTS_H

#include "cli/plan/step.h"

/* Checks the steps below @parent. Values from the command line are demanded only if @to_run. */
bool inputs_check(const struct plan *plan, const struct step *parent, bool to_run);

/* Checks that each NAME=value on the command line will be read. */
bool inputs_check_assignments(const struct plan *plan, const struct step *root);

#endif
