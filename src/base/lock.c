/* Waiting for a lock that is taken. */
#include "base/lock.h"

#define SPINS 100

bool lock_spin(struct lock *lock)
{
	for (int spins = 0; spins < SPINS; spins++) {
		if (load(&lock->state, relaxed) == LOCK_FREE && lock_try(lock))
			return true;
		cpu_relax();
	}
	return false;
}

void lock_wait(struct lock *lock)
{
	if (lock_spin(lock))
		return;
	while (exchange(&lock->state, LOCK_CONTENDED, acquire) != LOCK_FREE)
		futex_wait(&lock->state, LOCK_CONTENDED, DGR_FOREVER);
}
