/* Attaching to the probes in a process. On failure, each function prints why and exits. */
#ifndef TRACE_PROBES_H
#define TRACE_PROBES_H

#include "kernel.h"
#include "target.h"

/* The caller sets the first three members, and zeroes the rest. */
struct probes {
	const struct target *target;
	struct trace_bpf *bpf;
	bool use_uprobe_multi;	   /* as the programs were loaded */
	pid_t thread;		   /* through which they were attached */
	struct mapped_file *files; /* all that have been looked into */
	bool attached;
	bool missed_a_file; /* one that is mapped to execute could not be opened */
};

/* Attach to the probes in every file that the target has mapped since the last call. */
void probes_attach(struct probes *probes);

/* No probe's program runs after this. */
void probes_detach(struct probes *probes);

#endif
