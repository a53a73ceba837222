/* --report. */
#ifndef CLI_SHOW_REPORT_JSON_H
#define CLI_SHOW_REPORT_JSON_H

#include "cli/show/outcome.h"

void report_write_json(const struct dgr_report *report, enum ending ending, bool dry_run,
		       FILE *file);

#endif
