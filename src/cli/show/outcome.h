/* What became of a step, in the words that the lines, the summary and the JSON report share. */
#ifndef CLI_SHOW_OUTCOME_H
#define CLI_SHOW_OUTCOME_H

#include "cli/plan/step.h"

/* How a run ended, as a whole. */
enum ending { ENDING_SUCCEEDED, ENDING_FAILED, ENDING_CANCELED, ENDING_TIMEOUT };

/* A parent counts as restored when something below it was, and nothing ran. */
bool outcome_was_restored(const struct dgr_record *record);

/* Whether it failed, and "allow_failure" or the budget of a parent that has ended covers that. */
bool outcome_is_allowed(const struct dgr_record *record);

/* The path of an entry's step, for the caller to free. NULL if @index is negative. */
char *outcome_path(const struct dgr_report *report, int index);

/* An action that was still running counts until the end of the run. */
uint64_t outcome_duration_ns(const struct dgr_report *report, int index);

/* The rest append text that is neither escaped nor masked. */

/* Which of a parent's children failed. */
void outcome_add_failed_children(GString *out, const struct step *step);

/* Why an attempt failed. */
void outcome_add_error(GString *out, const struct dgr_record *record);

/* Why an entry did not succeed, or nothing if it did. */
void outcome_add_cause(GString *out, const struct dgr_report *report, int index);

#endif
