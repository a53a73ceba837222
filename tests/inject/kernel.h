/*
 * A simulated kernel for one embedded executor: its ring, its descriptors and its clock. It does
 * all that a real one may, only far more often, and a seed decides each choice.
 *
 * It fails the test if the library would sleep for ever, spins without end, reuses an operation
 * that is still in flight, or closes the ring with anything left in it.
 */
#ifndef TESTS_INJECT_KERNEL_H
#define TESTS_INJECT_KERNEL_H

#include "model/plan.h"

/* What the simulation can do to the library. */
enum mishap {
	REFUSED_ENTRY,
	SHORT_SUBMISSION,
	FULL_COMPLETION_QUEUE,
	REORDERED_COMPLETION,
	STALE_FLAG,
	INTERRUPTED_SLEEP,
	ENDED_MULTISHOT,
	CANCEL_HIT,
	CANCEL_MISSED,
	CANCEL_TOO_LATE,
	SHORT_TRANSFER,
	TRANSIENT_ERROR,
	HARD_ERROR,
	MISHAPS
};

/* How often each has happened since the program began. */
extern int mishaps[MISHAPS];

/* Start afresh. Every other call needs this first. */
void kernel_boot(uint64_t seed);

/* From 0 to @count - 1, by the seed. */
int choose(int count);

/* True as often as this seed has @mishap happen, and then it is counted. */
bool befalls(enum mishap mishap);

uint64_t kernel_now_ns(void);
void kernel_pass_time(uint64_t duration_ns);

/* As an event loop would: wait until the executor's descriptor is readable, and step once. */
void kernel_pump(struct dgr_executor *executor);

/* A hash of every entry and completion since the boot, and of when each came. */
uint64_t kernel_history(void);

#endif
