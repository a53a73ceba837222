/* Firing the probes that carry a record. */
#ifndef RUN_PROBE_H
#define RUN_PROBE_H

#include "base/probe_record.h"
#include "run/run.h"

/* @record is filled in but for what names the action and its run. */
void probe_action_ended(const struct dgr_run *run, uint32_t action, struct probe_record *record);
void probe_run_ended(const struct dgr_run *run);

#endif
