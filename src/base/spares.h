/* Blocks of one size from malloc(), which one thread keeps for reuse. Zeroed, it is empty. */
#ifndef BASE_SPARES_H
#define BASE_SPARES_H

#include "base/tuning.h"
#include "base/util.h"
#include <stdlib.h>

struct spares {
	void **first; /* each block begins with the address of the next */
	size_t count;
};

/* A block as it was put there, but for its first word; or NULL if there is none. */
static inline void *spare_take(struct spares *spares)
{
	void **block = spares->first;

	if (unlikely(!block))
		return NULL;
	spares->first = *block;
	spares->count--;
	return block;
}

static inline void spare_put(struct spares *spares, void *block, size_t size)
{
	if (unlikely(spares->count >= SPARE_BYTES / size)) {
		free(block);
		return;
	}
	*(void **)block = spares->first;
	spares->first = block;
	spares->count++;
}

static inline void spares_fini(struct spares *spares)
{
	while (spares->first)
		free(spare_take(spares));
}

#endif
