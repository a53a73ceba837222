/* --report. */
#ifndef CLI_REPORT_JSON_H
#define CLI_REPORT_JSON_H

#include "outcome.h"

void report_write_json(const struct dgr_report *report, enum ending ending, bool dry_run,
		       FILE *file);

#endif
