/* The places in a file at which the library's probes fire. */
#ifndef TRACE_SITES_H
#define TRACE_SITES_H

#include <stdint.h>

/* In the order of attaching. The action probe makes the library start timing, and so is last. */
enum probe { PROBE_WORKER, PROBE_RUN, PROBE_ACTION, PROBES };

/* A probe has one site, unless a compiler has made copies. */
#define MOST_SITES 16

struct sites {
	uint64_t offsets[MOST_SITES];	 /* in the file */
	uint64_t semaphores[MOST_SITES]; /* likewise */
	uint64_t registers[MOST_SITES];	 /* the first argument's index in struct pt_regs */
	uint32_t count;
};

/* Fill in each probe's sites. A file that is not ELF, or cannot be read, has none. */
void sites_find(struct sites sites[static PROBES], const char *path);

#endif
