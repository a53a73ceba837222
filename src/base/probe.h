/*
 * USDT probe sites, of the provider "dagring". A tracer raises a probe's semaphore for as long as
 * it is attached, and until then a site costs one test of it. DGR_NO_PROBES removes even that, so
 * that the benchmark has something to compare with.
 */
#ifndef BASE_PROBE_H
#define BASE_PROBE_H

#include <stdbool.h>

#define _SDT_HAS_SEMAPHORES 1
/* Keep operands in registers: libbpf cannot parse the other forms that gcc would choose. */
#define STAP_SDT_ARG_CONSTRAINT nr

/*
 * The kernel counts the attached tracers in the first two bytes of each semaphore. They are ints,
 * and not volatile, so that the compiler can OR one with other flags straight from memory. It must
 * still read them again after any callback.
 */
extern __attribute__((visibility("hidden"))) unsigned int dagring_action_semaphore,
	dagring_run_semaphore, dagring_worker_semaphore;

#ifdef DGR_NO_PROBES
#define probe_enabled(name) 0U
#else
#define probe_enabled(name) dagring_##name##_semaphore
#endif

/* Whether actions are to be timed. */
static inline unsigned int probe_attached(void)
{
	return probe_enabled(action);
}

#endif
