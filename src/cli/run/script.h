/* The program that an action's "run" stands for. */
#ifndef CLI_RUN_SCRIPT_H
#define CLI_RUN_SCRIPT_H

#include "cli/plan/step.h"

/*
 * Returns the arguments, which @memory owns, or NULL after setting the step's cause. If the text
 * had to go in a file, *@file is its path, to be given to script_remove().
 */
const char *const *script_arguments(struct step *step, GPtrArray *memory, char **file);
void script_remove(char **file);

/* If @program exists but its interpreter does not, says so, for the caller to free; else NULL. */
char *script_explain_absence(const char *program, const char *directory, const char *search_path);

#endif
