/* The traced process, as /proc shows it. On failure, each function prints why and exits. */
#ifndef TRACE_TARGET_H
#define TRACE_TARGET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct target {
	pid_t pid;
	/* The main thread; or if that has exited, and so has no memory, the oldest other. */
	pid_t thread;
	int exit_fd; /* readable once the process has exited */
};

struct mapping {
	uint64_t from, to, inode;
	char mode[5];	  /* such as "r-xp" */
	const char *path; /* "" for anonymous memory */
};

typedef void mapping_fn(const struct mapping *mapping, void *arg);

void target_open(struct target *target, pid_t pid);

/* A thread's monotonic clock minus the kernel's: not 0 in a time namespace. */
int64_t clock_offset_ns_of(pid_t thread);

/* Bring target->thread up to date. */
void target_find_thread(struct target *target);

/* Call @fn for each mapping. A process that has gone has none. */
void target_visit_mappings(const struct target *target, mapping_fn *fn, void *arg);

/* Return: an O_PATH descriptor of the very file that is mapped, or -1. */
int target_open_mapped(const struct target *target, const struct mapping *mapping);

#endif
