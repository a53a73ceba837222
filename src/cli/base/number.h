/* Numbers and durations, as people type them and as they are shown. */
#ifndef CLI_BASE_NUMBER_H
#define CLI_BASE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

#define DURATION_EXAMPLES "250ms, 1.5s, 2m or 1h30m"

/* Each returns whether the whole of @text was understood. None takes a sign. */
bool parse_integer(const char *text, int least, int most, int *out);
bool parse_real(const char *text, double *out);
bool parse_duration(const char *text, uint64_t *out_ns);

struct duration_text {
	char text[32];
};

struct duration_text format_duration(uint64_t duration_ns);

/* The library's clock. */
uint64_t now_ns(void);

#endif
