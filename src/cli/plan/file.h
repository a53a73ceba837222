/* All that the plan reader asks of the file system, so that the fuzzer can replace it. */
#ifndef CLI_PLAN_FILE_H
#define CLI_PLAN_FILE_H

#include "cli/base/common.h"

#define MAX_FILE_SIZE (64 * MIB)

/* Whether @path is a pipe or the like. Such a plan's paths start from the current directory. */
bool file_is_stream(const char *path);

/* The absolute directory that the paths in the plan at @path start from, or NULL with errno set. */
const char *file_directory(GPtrArray *memory, const char *path);

/* Reads a file, or standard input for "-". Returns 0, -EFBIG past MAX_FILE_SIZE, or an errno. */
int file_read(const char *path, GString *out);

#endif
