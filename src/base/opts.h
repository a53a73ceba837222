/* Option structs that begin with their own size, so that later versions can append fields. */
#ifndef BASE_OPTS_H
#define BASE_OPTS_H

#include "base/util.h"
#include <string.h>

/* Fill @size bytes at @ours from the caller's struct, which may be NULL, older or newer. */
static inline int opts_import(void *ours, size_t size, const void *theirs)
{
	size_t their_size = theirs ? *(const size_t *)theirs : 0;

	if (likely(their_size == size)) {
		memcpy(ours, theirs, size);
		return 0;
	}
	zero_bytes(ours, size);
	if (!theirs)
		return 0;
	if (their_size < sizeof(size_t))
		return -EINVAL;
	memcpy(ours, theirs, MIN(size, their_size));
	for (size_t i = size; i < their_size; i++)
		if (((const unsigned char *)theirs)[i])
			return -E2BIG;
	return 0;
}

#endif
