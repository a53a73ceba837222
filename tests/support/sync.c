/* Time and rendezvous, by polling atomics: simple, and the thread sanitizer sees the ordering. */
#include "support/test.h"

#include <time.h>

/* Enough for the slowest test under emulation. */
#define HANG_SECONDS 300

void guard_against_hangs(void)
{
	alarm(HANG_SECONDS);
}

uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * DGR_SECOND + now.tv_nsec;
}

void nap(uint64_t duration_ns)
{
	uint64_t end_ns = monotonic_ns() + duration_ns;
	struct timespec end = { (time_t)(end_ns / DGR_SECOND), (long)(end_ns % DGR_SECOND) };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
		continue;
}

void spin_for(uint64_t duration_ns)
{
	for (uint64_t end_ns = monotonic_ns() + duration_ns; monotonic_ns() < end_ns;)
		continue;
}

void wait_for_count(atomic_int *counter, int value)
{
	while (*counter < value)
		nap(50 * DGR_US);
}

void meet(atomic_int *arrived, int parties)
{
	++*arrived;
	wait_for_count(arrived, parties);
}
