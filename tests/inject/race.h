/* Runs of transfers, in which completions race with timeouts, retries, stops and frees. */
#ifndef TESTS_INJECT_RACE_H
#define TESTS_INJECT_RACE_H

#include <dagring.h>

/* How attempts have ended since the program began. */
enum finish { COMPLETED, BEAT_A_STOP, CANCELED, TIMED_OUT, BROKEN, RETRIED, FINISHES };

extern int finishes[FINISHES];

/* Hold a few on @executor, which runs on the simulated kernel, check them and free it. */
void races_hold(struct dgr_executor *executor);

#endif
