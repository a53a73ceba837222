/*
 * A clock for the library that moves only when it is read, or when a test moves it. So the time
 * that a worker spends off its CPU does not count. Kernel timers know nothing of it: do not sleep.
 *
 * One file of a program includes this, and the link wraps clock_gettime().
 */
#ifndef TESTS_SUPPORT_VIRTUAL_CLOCK_H
#define TESTS_SUPPORT_VIRTUAL_CLOCK_H

#include "support/test.h"

#include <time.h>

#define READ_NS 50

static _Atomic int64_t virtual_ns = DGR_SECOND;
static _Thread_local bool is_test_thread; /* which main() sets, to keep the real clock */

int __real_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	if (is_test_thread)
		return __real_clock_gettime(clock, now);

	int64_t now_ns = atomic_fetch_add(&virtual_ns, READ_NS);

	*now = (struct timespec){ now_ns / (int64_t)DGR_SECOND, now_ns % (int64_t)DGR_SECOND };
	return 0;
}

#endif
