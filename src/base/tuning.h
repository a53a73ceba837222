/* Every number that trades one of the scheduler's costs against another, with its reason. */
#ifndef BASE_TUNING_H
#define BASE_TUNING_H

#include <dagring/base.h>

/*
 * About what it takes to wake a parked thread. Spinning for that long before parking is never more
 * than twice as costly as the better choice. An entry waits no longer to be sent in a batch.
 */
#define WAKE_UP_NS (20 * DGR_US)

/*
 * The time slice: how long one queue keeps a worker while others wait, and how long completions and
 * timers wait for a busy one. It makes the system call for either a few percent of the worker's
 * time.
 */
#define SLICE_NS (100 * DGR_US)

/* How many actions a chain runs while another run waits in its queue. Timing it would cost more. */
#define MOST_PER_TURN 4

/* The longest gap between an idle worker's samples of the others' progress: see sched/steal.c. */
#define SAMPLE_NS (2 * DGR_US)

/* Moving an action to another core costs about this, so quicker ones are not stolen. */
#define STEAL_COST_NS 80
/* The shortest gap between samples must be long enough for a few quick ones. */
#define LEAST_SAMPLE_NS (4ULL * STEAL_COST_NS)

/* The most items in one theft, which must be copied before the victim has run them. */
#define MOST_STOLEN 256

/*
 * A recursion that is two to this power wide goes straight to the largest class. Each step through
 * the classes between would run one more level of it breadth first.
 */
#define RECURSION_LOG_SIZE 5

/* After this many joins a subtask is taken for a loop, which must not go ahead of older work. */
#define MOST_NESTED_JOINS 16

/* How overdue a timer is when a parked worker wakes to fire it for its owner. Less is more
 * wake-ups. */
#define WATCHDOG_NS DGR_MS

/* What sending an entry in a batch saves, and the size at which a larger batch saves no more. */
#define SYSTEM_CALL_NS 200
#define MOST_UNSENT 32

/*
 * The coarse clock lags by a few milliseconds. That is too much for a timeout shorter than this,
 * whose attempts pay for the precise clock.
 */
#define PRECISE_TIMEOUT_NS (20 * DGR_MS)

/* What each free list and ready queue keeps for reuse. A burst's memory beyond it is given back. */
#define SPARE_BYTES (256UL << 10)

#endif
