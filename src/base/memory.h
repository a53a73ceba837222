/*
 * Allocation. An executor's workers and their queues come from its arena, and all else from
 * malloc().
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include "base/util.h"
#include <stdlib.h>

/* A private jemalloc arena if the process has jemalloc, else malloc(). Any thread may use it. */
struct arena {
	unsigned int index;
	int flags; /* for mallocx(); 0 without jemalloc */
};

void arena_init(struct arena *arena);
void arena_fini(struct arena *arena);
/* Give freed pages back to the kernel, which an arena that is seldom used would not do itself. */
void arena_purge(const struct arena *arena);
/* Uninitialised memory that starts on a cache line, or NULL. */
void *arena_alloc(const struct arena *arena, size_t size);
void arena_free(const struct arena *arena, void *memory);

/* Zeroed memory that starts on a cache line, for free(); or NULL. */
void *calloc_aligned(size_t size);

/* Give back all but the first @size bytes, which is not 0. If that fails, they merely stay. */
static inline void *shrink(void *memory, size_t size)
{
	return realloc(memory, size) ?: memory;
}

/* A growable array. Zeroed, it is empty; free(items) ends it. */
#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* Make room for @extra more items. Returns false, and changes nothing, if there is no memory. */
#define array_reserve(array, extra)                                                                \
	(likely((array)->count + (extra) <= (array)->capacity) ||                                  \
	 array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra),                 \
		    sizeof(*(array)->items)))

/* The next item, for which there must be room. */
#define array_push(array) (&(array)->items[(array)->count++])

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

#endif
