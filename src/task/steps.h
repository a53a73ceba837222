/* What happens to a run as a whole: its beginning, news from outside, and its end. */
#ifndef TASK_STEPS_H
#define TASK_STEPS_H

#include "run/edges.h"

void batch_begin(struct batch *batch);
/* The half of a notice that calls no callback: pass a stop on to all that waits. */
void run_spread_stop(struct runner *runner, struct dgr_run *run);
/* The other half. */
void batch_notice(struct batch *batch);
/* Nothing of the run remains. */
void run_finish(struct runner *runner, struct dgr_run *run);
/* Its journal has finished too. */
void run_detach_journal(struct runner *runner, struct dgr_run *run);

#endif
