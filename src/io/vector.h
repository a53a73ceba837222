/* An array of buffers: its size, and the part of it that a partial transfer has left. */
#ifndef IO_VECTOR_H
#define IO_VECTOR_H

#include "base/util.h"
#include <sys/uio.h>

/* The most that the kernel moves in one call. */
#define MAX_RW_COUNT 0x7ffff000UL
#define SLICE_BUFFERS 16

struct vector {
	struct iovec *buffers;
	size_t count;
};

static inline size_t vector_size(struct vector vector)
{
	size_t size = 0;

	for (size_t i = 0; i < vector.count; i++)
		size = add_saturating(size, vector.buffers[i].iov_len);
	return MIN(size, MAX_RW_COUNT);
}

/* At most @limit bytes after the first @skip, described in @slice. It may stop short of both. */
static inline struct vector vector_slice(struct vector vector, size_t skip, size_t limit,
					 struct iovec slice[static SLICE_BUFFERS])
{
	size_t count = 0;

	limit = MIN(limit, MAX_RW_COUNT - skip);
	for (size_t i = 0; i < vector.count && count < SLICE_BUFFERS && limit; i++) {
		size_t skipped = MIN(skip, vector.buffers[i].iov_len);
		size_t size = MIN(vector.buffers[i].iov_len - skipped, limit);

		if (size)
			slice[count++] =
				(struct iovec){ (char *)vector.buffers[i].iov_base + skipped,
						size };
		skip -= skipped;
		limit -= size;
	}
	return (struct vector){ slice, count };
}

#endif
