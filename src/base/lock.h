/*
 * A mutex of four bytes, for sections that call no callback. It is the three-state futex lock of
 * Drepper's "Futexes Are Tricky". Zeroed, it is free.
 */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include "base/thread.h"

enum { LOCK_FREE, LOCK_TAKEN, LOCK_CONTENDED };

struct lock {
	_Atomic uint32_t state;
};

/* Spin for about as long as a section lasts. Returns whether the lock was taken. */
bool lock_spin(struct lock *lock);
void lock_wait(struct lock *lock);

/* Acquire: pairs with the release in lock_release(). */
static inline bool lock_try(struct lock *lock)
{
	uint32_t state = LOCK_FREE;

	return compare_exchange(&lock->state, &state, LOCK_TAKEN, acquire, relaxed);
}

static inline void lock_acquire(struct lock *lock)
{
	if (unlikely(!lock_try(lock)))
		lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
	if (unlikely(exchange(&lock->state, LOCK_FREE, release) == LOCK_CONTENDED))
		futex_wake(&lock->state, 1);
}

#endif
