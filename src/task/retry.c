/* Retry policies: exponential backoff, with a cap and jitter. */
#include "task/retry.h"

static const struct dgr_retry_opts *policy_of(const struct dgr_task *task)
{
	uint32_t retry = task_traits(task)->retry;

	return retry ? &task->run->graph->retries.items[retry - 1] : NULL;
}

bool retry_is_left(const struct dgr_task *task)
{
	const struct dgr_retry_opts *policy = policy_of(task);

	return policy && task->attempts < policy->attempts;
}

/* From 0 up to 1. */
static double random_fraction(struct runner *runner)
{
	runner->random = runner->random * 6364136223846793005U + 1442695040888963407U;
	return (double)(runner->random >> 11) * 0x1p-53;
}

uint64_t retry_delay(const struct dgr_task *task)
{
	const struct dgr_retry_opts *policy = policy_of(task);
	double most = MIN((double)policy->max_delay_ns, 0x1p63), delay = (double)policy->delay_ns;
	double power = policy->factor;

	for (uint32_t times = task->attempts - 1; times; times /= 2) {
		delay = MIN(times % 2 ? delay * power : delay, most);
		power = MIN(power * power, 0x1p63);
	}
	return (uint64_t)(MIN(delay, most) * (1 - policy->jitter * random_fraction(task->runner)));
}
