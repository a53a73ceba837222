/* What the caller may see of a run's actions. */
#ifndef RUN_RECORD_H
#define RUN_RECORD_H

#include "run/run.h"

/* An action's state byte as the caller is to see it. It also works for an event or a barrier. */
uint8_t run_shown_state(const struct dgr_run *run, uint32_t node);
void run_fill_record(const struct dgr_run *run, uint32_t action, struct dgr_record *record);
void run_call_observer(struct worker *worker, struct dgr_run *run, uint32_t action,
		       enum dgr_moment moment);

static inline bool run_is_observed(const struct dgr_run *run)
{
	return run->detail && run->root->detail->observer;
}

/* For DGR_MOMENT_RETRYING, the error is in the action's result slot. */
static inline void run_observe(struct worker *worker, struct dgr_run *run, uint32_t action,
			       enum dgr_moment moment)
{
	if (unlikely(run_is_observed(run)))
		run_call_observer(worker, run, action, moment);
}

#endif
