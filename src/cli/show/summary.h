/* The last lines of a run. */
#ifndef CLI_SHOW_SUMMARY_H
#define CLI_SHOW_SUMMARY_H

#include "cli/show/console.h"
#include "cli/show/outcome.h"

void summary_print(struct console *console, const struct dgr_report *report, enum ending ending);

#endif
