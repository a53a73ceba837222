/* Telling a filter such as tee, which is about to end, from a service, which is not. */
#ifndef CLI_RUN_FILTERS_H
#define CLI_RUN_FILTERS_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether a process that writes to the pipe with @inode has come to the end of its own input. */
bool filter_is_finishing(ino_t inode);

#endif
