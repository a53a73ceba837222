/* The BPF programs, fitted to the running kernel. */
#ifndef TRACE_KERNEL_H
#define TRACE_KERNEL_H

#include "options.h"
#include "trace.h"
#include "trace.skel.h"

/*
 * Load the programs and attach those that hook the kernel; probes.h attaches the others.
 * On failure, prints why and exits. Free the result with trace_bpf__destroy().
 */
struct trace_bpf *kernel_load(const struct options *options, int64_t clock_offset_ns,
			      bool use_uprobe_multi);

/* Print why @what failed with the negative errno @error, and exit. */
_Noreturn void kernel_refused(const char *what, int error);

#endif
