/* The BPF programs, fitted to the running kernel. */
#ifndef TRACE_KERNEL_H
#define TRACE_KERNEL_H

#include "options.h"
#include "trace.h"
#include "trace.skel.h"

/*
 * Load the programs and attach those that follow the kernel; the probes are the target's business.
 * Exits with a sentence on failure. Free the result with trace_bpf__destroy().
 */
struct trace_bpf *kernel_load(const struct options *options, int64_t clock_offset_ns,
			      bool by_shortcut);

/* Exit with a sentence on why @what failed with the negative errno @error. */
_Noreturn void kernel_refused(const char *what, int error);

#endif
