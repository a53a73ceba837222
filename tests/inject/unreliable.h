/*
 * The simulated kernel's mishaps, laid over real rings, so that threads, processes and files can
 * take part. A seed decides the choices, but not which thread meets which, so it may not replay.
 */
#ifndef TESTS_INJECT_UNRELIABLE_H
#define TESTS_INJECT_UNRELIABLE_H

#include <stdatomic.h>
#include <stdint.h>

enum upset {
	UPSET_REFUSED_ENTRY,
	UPSET_SHORT_SUBMISSION,
	UPSET_SHORT_TRANSFER,
	UPSET_INTERRUPTED_OPERATION,
	UPSET_MISSED_CANCEL,
	UPSET_REORDERED_COMPLETION,
	UPSET_FAILED_FOR_GOOD,
	UPSETS
};

/* How often each has happened since the program began. */
extern atomic_int upsets[UPSETS];

/* While no executor exists: start afresh, with rings that last. */
void unreliable_boot(uint64_t seed);
/* After @entries more, every entry to any ring gives -EPERM. */
void unreliable_fail_after(int entries);
/* How many entries have been tried since then. */
int unreliable_failed_entries(void);

#endif
