/* What is legal but may surprise, said on standard error before a run. */
#ifndef CLI_SHOW_NOTICES_H
#define CLI_SHOW_NOTICES_H

#include "cli/plan/step.h"

void notices_print(const struct plan *plan, const struct step *root, int jobs);

#endif
