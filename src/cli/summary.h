/* The last lines of a run. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "console.h"
#include "outcome.h"

void summary_print(struct console *console, const struct dgr_report *report, enum ending ending);

#endif
