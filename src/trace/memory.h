/* Running out of memory ends the tracer, which costs the target nothing. */
#ifndef TRACE_MEMORY_H
#define TRACE_MEMORY_H

#include <err.h>
#include <stdlib.h>

static inline void *allocated(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

/* Zeroed, and never NULL, even for a count of 0. */
static inline void *array_new(size_t count, size_t size)
{
	return allocated(calloc(count + 1, size));
}

#endif
