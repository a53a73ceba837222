/* USDT probe sites. A tracer raises a probe's semaphore for as long as it is attached. */
#ifndef BASE_PROBE_H
#define BASE_PROBE_H

#include <stdbool.h>

#define _SDT_HAS_SEMAPHORES 1
/* Keep operands in registers: libbpf cannot parse the other forms that gcc would choose. */
#define STAP_SDT_ARG_CONSTRAINT nr

extern __attribute__((visibility("hidden"))) volatile unsigned short dagring_action_semaphore;

static inline bool probe_attached(void)
{
	return dagring_action_semaphore;
}

#endif
