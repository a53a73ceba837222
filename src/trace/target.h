/* The traced process, and the probes in it. Every function exits with a sentence on failure. */
#ifndef TRACE_TARGET_H
#define TRACE_TARGET_H

#include "kernel.h"

struct target {
	pid_t pid;
	int exit_fd;		   /* readable once the process has exited */
	struct mapped_file *files; /* all that have been looked into */
	bool attached;
};

void target_open(struct target *target, pid_t pid);

/* The target's monotonic clock minus the kernel's. */
int64_t target_clock_offset_ns(const struct target *target);

/* Attach to the probes in every file that the target has mapped since the last call. */
void target_attach(struct target *target, struct trace_bpf *bpf);

/* Detach. No probe's program runs after this. */
void target_close(struct target *target);

#endif
