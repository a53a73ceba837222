/* dagring list. */
#ifndef CLI_SHOW_LIST_H
#define CLI_SHOW_LIST_H

#include "cli/plan/plan.h"

void list_print(const struct plan *plan, FILE *file);

#endif
