/*
 * Standard output and error. Whoever shares them may have made them non-blocking, and then stdio
 * would drop what does not fit. These wait for room.
 */
#ifndef CLI_BASE_STREAMS_H
#define CLI_BASE_STREAMS_H

#include <stdio.h>

FILE *standard_output(void);
FILE *standard_error(void);

/* Flushes standard output. Returns the errno of its first failed write, or 0. */
int standard_output_error(void);

#endif
