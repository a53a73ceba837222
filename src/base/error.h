/* Reporting errors to the caller. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <dagring/base.h>
#include <stdio.h>

/* Write a sentence to @error, which may be NULL, and return @code. */
__attribute__((format(printf, 3, 4))) int error_set(struct dgr_error *error, int code,
						    const char *format, ...);

/*
 * Flush @file, and return the error of any write to it, even one that left nothing to flush. The
 * caller clears errno before it writes.
 */
static inline int error_flush(FILE *file)
{
	return fflush(file) || ferror(file) ? -(errno ?: EIO) : 0;
}

#endif
