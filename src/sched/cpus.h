/* Which CPUs the process may use, and how much of them. */
#ifndef SCHED_CPUS_H
#define SCHED_CPUS_H

#include "base/util.h"
#include <sched.h>

#define MAX_CPUS 8192

struct cpus {
	cpu_set_t set[MAX_CPUS / CPU_SETSIZE];
};

/* The calling thread's affinity mask. */
int cpus_current(struct cpus *cpus);
uint32_t cpus_count(const struct cpus *cpus);
/* The CPU that is @index-th in the mask, counting round again past the last. */
int cpus_nth(const struct cpus *cpus, uint32_t index);
/* How many of @cpus the cgroup's quota can keep busy. */
uint32_t cpus_usable(const struct cpus *cpus);

/* Move the calling thread. A refusal leaves it where it was, which does no harm. */
void cpus_adopt(const struct cpus *cpus);
void cpus_pin(int cpu);

#endif
