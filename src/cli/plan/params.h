/* The names that a plan declares for variables, and the values that the command line gives them. */
#ifndef CLI_PLAN_PARAMS_H
#define CLI_PLAN_PARAMS_H

#include "cli/plan/plan.h"

/* Stores the "params" map. A parameter whose value is null has no default. */
field_reader read_params;

/*
 * Takes the names of a file's secrets from its top-level map, and masks the values that it gives
 * them. Call it before the map is checked, so that no error quotes one.
 */
void params_find_secrets(struct plan *plan, const struct node *root);

/* Reports each parameter or output whose name is taken. */
void params_check_names(const struct plan_file *file);

/* Whether a word of the command line is NAME=value. */
bool is_assignment(const char *word);

/* Records such a word in plan->assignments. */
void params_assign(struct plan *plan, const char *word);

/* Has the values of the secrets masked, from every place that they are known so far. */
void params_hide_secrets(const struct plan *plan);

/* Returns false after complaining of a secret's name that looks misspelt. */
bool params_check_secrets(const struct plan *plan);

#endif
