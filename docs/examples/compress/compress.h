/* Compressing a stream on all of an executor's workers. */
#ifndef COMPRESS_H
#define COMPRESS_H

#include <dagring.h>

/*
 * Read @input to its end, and write it to @output as one zstd frame for each @block_size bytes,
 * which must not be 0. Returns 0 or a negative errno.
 */
int compress_stream(struct dgr_executor *executor, int input, int output, size_t block_size,
		    int level);

#endif
