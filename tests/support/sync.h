/* Time and rendezvous. No wait here has a limit of its own: the hang guard ends a stuck test. */
#ifndef TESTS_SUPPORT_SYNC_H
#define TESTS_SUPPORT_SYNC_H

#include <stdatomic.h>
#include <stdint.h>

/* Longer than any test: for a sleep or a timeout that must not pass. */
#define HOUR_NS (3600 * 1000000000ULL)

/* Kill the process with SIGALRM unless it ends, or calls this again, within minutes. */
void guard_against_hangs(void);

uint64_t monotonic_ns(void);
void nap(uint64_t duration_ns);
void spin_for(uint64_t duration_ns);

/* Block until @counter is at least @value. */
void wait_for_count(atomic_int *counter, int value);

/* Arrive, and block until @parties have: proof that they all overlap. */
void meet(atomic_int *arrived, int parties);

#endif
