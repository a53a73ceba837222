/*
 * Blocks of one size, kept for reuse by any thread: SPARE_BYTES of them, or two if they are larger.
 * Zeroed, it is empty.
 *
 * A thread that cannot get the lock by spinning uses malloc() or free(), and never sleeps on it. So
 * the list also works in a child that was forked while another thread had the lock.
 */
#ifndef BASE_FREE_LIST_H
#define BASE_FREE_LIST_H

#include "base/lock.h"
#include "base/tuning.h"
#include <stdlib.h>

struct free_list {
	struct lock lock;
	uint32_t count;
	void **first; /* each block begins with the address of the next */
};

/* Uninitialised memory, or NULL. */
static inline void *free_list_take(struct free_list *list, size_t size)
{
	void **block = NULL;

	if (likely(lock_try(&list->lock)) || lock_spin(&list->lock)) {
		if ((block = list->first)) {
			list->first = *block;
			list->count--;
		}
		lock_release(&list->lock);
	}
	return block ? block : malloc(size);
}

static inline void free_list_put(struct free_list *list, void *block, size_t size)
{
	if (likely(lock_try(&list->lock)) || lock_spin(&list->lock)) {
		bool kept = list->count < 2 || list->count * size < SPARE_BYTES;

		if (kept) {
			*(void **)block = list->first;
			list->first = block;
			list->count++;
		}
		lock_release(&list->lock);
		if (kept)
			return;
	}
	free(block);
}

static inline void free_list_fini(struct free_list *list)
{
	for (void **block; (block = list->first); free(block))
		list->first = *block;
}

#endif
