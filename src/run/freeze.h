/* The orphan timeout, past which a run ends for its caller with its report frozen. */
#ifndef RUN_FREEZE_H
#define RUN_FREEZE_H

#include "run/run.h"

/* A top-level run that may freeze has stopped: have its notice job run again at the deadline. */
void run_arm_orphan_timer(struct runner *runner, struct dgr_run *run);
/*
 * Stop a top-level run if its timeout has passed, and freeze it if its orphan timeout has, which
 * calls its done callback. Returns when next to call. Any thread that keeps its memory may.
 */
uint64_t run_expire(struct dgr_run *run, uint64_t now_ns);

#endif
