/* Pinning a contender's threads to the CPUs that the main process may use. */
#include "bench.h"

#include <dirent.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static cpu_set_t cpus_of(pid_t thread)
{
	cpu_set_t cpus;

	must_sys(sched_getaffinity(thread, sizeof(cpus), &cpus));
	return cpus;
}

void pin_thread(pid_t thread, int nth)
{
	cpu_set_t allowed = cpus_of(getppid()), one;

	nth %= CPU_COUNT(&allowed);
	CPU_ZERO(&one);
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && nth-- == 0)
			CPU_SET(cpu, &one);
	must_sys(sched_setaffinity(thread, sizeof(one), &one));
}

void pin_all_threads(void)
{
	cpu_set_t allowed = cpus_of(getppid());
	DIR *threads = opendir("/proc/self/task");
	int others = 0;

	if (!threads)
		bench_fail("cannot read /proc/self/task");
	for (struct dirent *entry; (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		/* A main thread that is not the caller only waits for it. */
		if (thread == 0 || thread == gettid() || thread == getpid())
			continue;
		cpu_set_t cpus = cpus_of(thread);

		others++;
		if (CPU_COUNT(&cpus) > 1)
			pin_thread(thread, others);
	}
	closedir(threads);
	if (others < CPU_COUNT(&allowed))
		pin_thread(0, 0);
	else
		must_sys(sched_setaffinity(0, sizeof(allowed), &allowed));
}
