/* The library's only source of time: CLOCK_MONOTONIC, in nanoseconds. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include "base/util.h"
#include <time.h>

static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * DGR_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* More than the coarse clock lags on any kernel. */
#define COARSE_LAG_NS (20 * DGR_MS)

/* Several times cheaper than clock_now(), and a kernel tick or two behind it. */
static inline uint64_t clock_coarse(void)
{
	return clock_read(CLOCK_MONOTONIC_COARSE);
}

/* The least time that can have passed since clock_coarse() gave @coarse_ns. */
static inline uint64_t clock_least_since(uint64_t coarse_ns)
{
	uint64_t passed_ns = clock_coarse() - coarse_ns;
	struct timespec tick;

	if (likely(!passed_ns) || clock_getres(CLOCK_MONOTONIC_COARSE, &tick))
		return 0;
	return subtract_saturating(passed_ns, (uint64_t)tick.tv_nsec);
}

static inline uint64_t clock_after(uint64_t duration_ns)
{
	return add_saturating(clock_now(), duration_ns);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / DGR_SECOND), (long)(ns % DGR_SECOND) };
}

#endif
