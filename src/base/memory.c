/* An executor's arena, aligned allocation, and the growth of arrays. */
#include "base/memory.h"
#include <stdio.h>
#include <string.h>

/* Weak references: linking jemalloc would replace the host's malloc() or break dlopen(). */
#define WEAK __attribute__((weak, visibility("default")))
WEAK void *mallocx(size_t size, int flags);
WEAK void dallocx(void *memory, int flags);
WEAK int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);

/* jemalloc's flags, so that building needs none of its headers. */
#define MALLOCX_ALIGN_64 6
#define MALLOCX_TCACHE_NONE (1 << 8)
#define MALLOCX_ARENA(index) ((int)((index) + 1) << 20)

void arena_init(struct arena *arena)
{
	size_t size = sizeof(arena->index);

	*arena = (struct arena){ 0 };
	/* No thread cache: an arena cannot be destroyed while one holds its memory. */
	if (mallocx && dallocx && mallctl &&
	    !mallctl("arenas.create", &arena->index, &size, NULL, 0))
		arena->flags = MALLOCX_ARENA(arena->index) | MALLOCX_TCACHE_NONE | MALLOCX_ALIGN_64;
}

static void control(const struct arena *arena, const char *verb)
{
	char name[40];

	if (!arena->flags)
		return;
	snprintf(name, sizeof(name), "arena.%u.%s", arena->index, verb);
	mallctl(name, NULL, NULL, NULL, 0);
}

void arena_fini(struct arena *arena)
{
	control(arena, "destroy");
}

void arena_purge(const struct arena *arena)
{
	control(arena, "purge");
}

void *arena_alloc(const struct arena *arena, size_t size)
{
	if (arena->flags)
		return mallocx(size, arena->flags);
	return aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
}

void arena_free(const struct arena *arena, void *memory)
{
	if (!arena->flags)
		free(memory);
	else if (memory)
		dallocx(memory, MALLOCX_TCACHE_NONE);
}

void *calloc_aligned(size_t size)
{
	void *memory = aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));

	return memory ? memset(memory, 0, size) : NULL;
}

bool array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = MAX(needed, MAX(*capacity * 2, 32));
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = realloc(items, grown * item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return true;
}
