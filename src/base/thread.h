/* Starting the library's threads, and sleeping on a word of memory. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include "base/util.h"
#include <pthread.h>

/* Start a thread that blocks, from its first instruction, all signals but those of a fault. */
int thread_start(pthread_t *thread, void *(*main)(void *), void *arg);

/* Sleep while *@word is @expected, until woken or @deadline_ns. It may return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline_ns);
void futex_wake(_Atomic uint32_t *word, int threads);

#endif
