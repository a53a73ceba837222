/* The probe that tells a tracer of each action's end. */
#include "base/probe.h"
#include "run/progress.h"
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short dagring_action_semaphore;

void probe_action_ended(const struct progress *progress, uint8_t state)
{
	STAP_PROBE3(dagring, action, progress->action, state,
		    progress->mark_ns - progress->ready_ns);
}
