/*
 * A lock-free stack of spare objects, for any number of threads.
 *
 * An object that has been on the shelf is freed only with the shelf itself, so a taker may read a
 * link that has just gone stale. The head holds a count of changes in the bits that an aligned
 * user address leaves free, which makes that taker's exchange fail.
 */
#ifndef BASE_SHELF_H
#define BASE_SHELF_H

#include "base/util.h"

/* The first member of an object that starts on a cache line. */
struct spare {
	_Atomic(struct spare *) next;
};

struct shelf {
	_Atomic uint64_t head;
};

#define SHELF_ADDRESS 0x0f00ffffffffffc0ULL /* the top nibble here is arm64's memory tag */

static inline struct spare *shelf_top(uint64_t head)
{
	return (struct spare *)(uintptr_t)(head & SHELF_ADDRESS);
}

static inline uint64_t shelf_next_head(uint64_t head, const struct spare *top)
{
	/* With the address bits all ones, the carry passes over them. */
	return (((head | SHELF_ADDRESS) + 1) & ~SHELF_ADDRESS) | (uintptr_t)top;
}

static inline void shelf_put(struct shelf *shelf, struct spare *spare)
{
	uint64_t head = load(&shelf->head, relaxed);

	/* Release: publishes the object and its link. Pairs with the acquires in shelf_take(). */
	do
		store(&spare->next, shelf_top(head), relaxed);
	while (!compare_exchange(&shelf->head, &head, shelf_next_head(head, spare), release,
				 relaxed));
}

static inline struct spare *shelf_take(struct shelf *shelf)
{
	uint64_t head = load(&shelf->head, acquire);

	while (shelf_top(head)) {
		uint64_t rest = shelf_next_head(head, load(&shelf_top(head)->next, relaxed));

		if (compare_exchange(&shelf->head, &head, rest, acquire, acquire))
			break;
	}
	return shelf_top(head);
}

#endif
