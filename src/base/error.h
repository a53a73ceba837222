/* Sentences for refusals. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <dagring/base.h>

/* Write a sentence to @error, which may be NULL, and return @code. */
__attribute__((format(printf, 3, 4))) int error_set(struct dgr_error *error, int code,
						    const char *format, ...);

#endif
