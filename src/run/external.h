/* Events that are signalled from outside. */
#ifndef RUN_EXTERNAL_H
#define RUN_EXTERNAL_H

#include "run/edges.h"

/* A shutdown signals this in each top-level run that has it. It is for the library's own runs. */
#define SHUTDOWN_EVENT "dagring: shutdown"

/* Settle every external event that is still open. */
void run_close_externals(struct dgr_run *run, bool signalled);
/* Pass on what has been decided, if the run has begun. */
void batch_take_signals(struct batch *batch);
/* As dgr_task_emit(). */
int run_emit(struct dgr_run *run, uint32_t action, const char *name);

#endif
