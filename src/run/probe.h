/* Firing the probes that carry a record. */
#ifndef RUN_PROBE_H
#define RUN_PROBE_H

#include "base/probe_record.h"
#include "run/run.h"

/*
 * @record is filled in but for what names the action and its run. @subtask is the name of a subtask
 * of the action, or NULL for the action itself.
 */
void probe_action_ended(const struct dgr_run *run, uint32_t action, const char *subtask,
			struct probe_record *record);
void probe_run_ended(const struct dgr_run *run);

#endif
