/* The probes' semaphores. Without "used", link-time optimisation would see that nothing writes
 * them. */
#include "base/probe.h"

__attribute__((section(".probes"), used)) unsigned int dagring_action_semaphore,
	dagring_run_semaphore, dagring_worker_semaphore;
