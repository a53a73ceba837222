/* Affinity masks, and the CPU quotas of both versions of cgroups. */
#include "sched/cpus.h"
#include <dagring/executor.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cpus_current(struct cpus *cpus)
{
	return sched_getaffinity(0, sizeof(cpus->set), cpus->set) ? -errno : 0;
}

uint32_t cpus_count(const struct cpus *cpus)
{
	return (uint32_t)CPU_COUNT_S(sizeof(cpus->set), cpus->set);
}

int cpus_nth(const struct cpus *cpus, uint32_t index)
{
	index %= cpus_count(cpus);
	for (size_t cpu = 0;; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(cpus->set), cpus->set) && !index--)
			return (int)cpu;
}

void cpus_adopt(const struct cpus *cpus)
{
	sched_setaffinity(0, sizeof(cpus->set), cpus->set);
}

void cpus_pin(int cpu)
{
	struct cpus only = { 0 };

	CPU_SET_S((size_t)cpu, sizeof(only.set), only.set);
	cpus_adopt(&only);
}

/* The start of a file as a string, which is empty if the file cannot be read. */
static char *read_text(const char *folder, const char *name, char *text, size_t size)
{
	char path[PATH_MAX + 32];

	snprintf(path, sizeof(path), "%s/%s", folder, name);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(length, 0)] = '\0';
	return text;
}

/* One cgroup's own quota, in CPUs rounded up. */
static uint32_t quota_in(const char *folder, bool unified)
{
	char text[64], *rest;
	const char *file = unified ? "cpu.max" : "cpu.cfs_quota_us";
	long long quota = strtoll(read_text(folder, file, text, sizeof(text)), &rest, 10);

	if (quota <= 0)
		return MAX_CPUS;
	if (!unified)
		rest = read_text(folder, "cpu.cfs_period_us", text, sizeof(text));

	long long period = strtoll(rest, NULL, 10);

	return period > 0 ? (uint32_t)MIN((quota + period - 1) / period, MAX_CPUS) : MAX_CPUS;
}

/* The tightest quota from @group up to the mount, which in a container is all that shows. */
static uint32_t quota_above(const char *group, bool unified)
{
	const char *mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
	char folder[PATH_MAX];
	uint32_t least = MAX_CPUS;

	snprintf(folder, sizeof(folder), "%s%s", mount, group);
	for (; strlen(folder) >= strlen(mount); *strrchr(folder, '/') = '\0') {
		uint32_t quota = quota_in(folder, unified);

		least = MIN(least, quota);
	}
	return least;
}

static bool lists_cpu(char *controllers)
{
	for (const char *name; (name = strsep(&controllers, ","));)
		if (!strcmp(name, "cpu"))
			return true;
	return false;
}

uint32_t cpus_usable(const struct cpus *cpus)
{
	char text[8192], *lines = read_text("/proc/self", "cgroup", text, sizeof(text));
	uint32_t usable = cpus_count(cpus);

	/* Each line is "id:controllers:path". Version 2 lists no controllers. */
	for (char *line; (line = strsep(&lines, "\n"));) {
		strsep(&line, ":");

		char *controllers = strsep(&line, ":");
		bool unified = line && !*controllers;

		if (unified || (line && lists_cpu(controllers))) {
			uint32_t quota = quota_above(line, unified);

			usable = MIN(usable, quota);
		}
	}
	return usable;
}

int dgr_usable_cpus(void)
{
	struct cpus cpus;
	int err = cpus_current(&cpus);

	return err ? err : (int)cpus_usable(&cpus);
}
