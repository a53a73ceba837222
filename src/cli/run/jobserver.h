/* The jobserver of a make that has started us, which commands inherit. */
#ifndef CLI_RUN_JOBSERVER_H
#define CLI_RUN_JOBSERVER_H

#include <stddef.h>

/* Returns how many of @fds it has filled in. Call it before any pipe is made. */
size_t jobserver_find(int fds[2]);

#endif
