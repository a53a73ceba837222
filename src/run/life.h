/* A top-level run, from its start to its end. */
#ifndef RUN_LIFE_H
#define RUN_LIFE_H

#include "run/run.h"

/* Hand the run to the workers, with a reference for @out unless that is NULL. On error the caller
 * gives up its own. */
int run_launch(struct dgr_run *run, uint64_t timeout_ns, struct dgr_run **out);
/* It begins on @runner. */
void run_enlist(struct runner *runner, struct dgr_run *run);
/* All its actions have ended, and its journal has finished. */
void run_conclude(struct runner *runner, struct dgr_run *run, int status);
/* For the winner of PHASE_ENDING: tell the caller, and add @phase to PHASE_ENDED. */
void run_announce(struct dgr_run *run, int status, uint32_t phase);

#endif
