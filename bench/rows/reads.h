/*
 * The work of the rows that read a cached file. Reads go in lanes: read i + lanes follows read i,
 * into the same buffer.
 */
#ifndef BENCH_READS_H
#define BENCH_READS_H

#include "bench.h"

enum { READ_SIZE = 4096, READ_COUNT = 4096, MAX_LANES = 32 };

struct reads {
	int fd, lanes;
	char *buffers;
};

static inline char *read_buffer(const struct reads *reads, int index)
{
	return reads->buffers + (size_t)(index & (reads->lanes - 1)) * READ_SIZE;
}

/* Call this just before each read, for its offset. */
uint64_t read_begin(const struct reads *reads, int index);
/* Make the file, check one pass of read_all(), and then time it. */
void measure_reads(const void *lanes, void (*read_all)(const struct reads *reads));

contender_fn libuv_reads OPTIONAL;

/* A ring set up as for the fastest single-threaded loop. */
void fast_ring_init(struct io_uring *ring, unsigned entries);

#endif
