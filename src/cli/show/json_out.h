/* Writing JSON one value at a time, so that a long list is never all in memory. */
#ifndef CLI_SHOW_JSON_OUT_H
#define CLI_SHOW_JSON_OUT_H

#include <jansson.h>
#include <stdio.h>

/* Writes @prefix and @value, and gives up the reference. Errors show in ferror(). */
void json_write(FILE *file, const char *prefix, json_t *value);

/* A string with its secrets masked, and U+FFFD for what is not UTF-8. NULL becomes null. */
json_t *json_text(const char *text);

#endif
