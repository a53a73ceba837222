/* Computing for a given time. It is real work, since a clock would count time off the CPU too. */
#include "engine.h"

#include <math.h>

static uint64_t body_rounds;

/*
 * Each call continues its thread's last sum, or else the CPU would overlap the short calls of a
 * fast contender.
 */
__attribute__((noinline)) void compute(uint64_t rounds)
{
	static __thread uint64_t sum;
	uint64_t value = sum;

	for (uint64_t round = rounds; round > 0; round--)
		value = value * value + rounds;
	sum = value;
	__asm__ volatile("" : : "r"(value) : "memory");
}

uint64_t rounds_for(double duration_ns)
{
	enum { TRIAL_ROUNDS = 100000 };
	static double round_ns = INFINITY;

	for (int tries = isinf(round_ns) ? 50 : 0; tries > 0; tries--) {
		uint64_t start_ns = now_ns();

		compute(TRIAL_ROUNDS);
		round_ns = fmin(round_ns, (double)(now_ns() - start_ns) / TRIAL_ROUNDS);
	}
	return (uint64_t)(duration_ns / round_ns);
}

void set_busy_ns(uint64_t duration_ns)
{
	body_rounds = rounds_for((double)duration_ns);
}

void busy_body(int node)
{
	(void)node;
	compute(body_rounds);
}
