/*
 * The values that must not be shown. There is one set for the whole program, so that no way of
 * printing can be left out of it.
 */
#ifndef CLI_BASE_SECRETS_H
#define CLI_BASE_SECRETS_H

#include "cli/base/common.h"

/* Each line of a value is a secret too, since programs print lines apart. */
void secrets_add(const char *value);

bool secrets_occur_in(const char *text);

/* A copy of @text with "***" for each secret, for the caller to free. */
char *secrets_masked(const char *text);

/* Masks a stream that comes in pieces. Start with a zeroed one. */
struct mask {
	GString *pending; /* the end of the stream so far, which may begin a secret */
	size_t covered;	  /* how much of that is within a secret that has been masked */
};

/* Appends to @out what is known to be safe. */
void mask_add(struct mask *mask, const char *bytes, size_t size, GString *out);

/* Appends the rest, and frees the mask's memory. */
void mask_end(struct mask *mask, GString *out);

#endif
