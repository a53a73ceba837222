/* What the BPF programs and dagring-trace share: the maps' values and the histograms' scale. */
#ifndef BPF_TRACE_H
#define BPF_TRACE_H

#include "base/backend.h"
#include "base/probe_record.h"

/* How many general registers struct pt_regs begins with. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define REGISTERS 15
#else
#define REGISTERS 31
#endif

/* An action's time from ready to end. The parts after the first add up to it. */
enum part {
	PART_TOTAL,
	PART_QUEUE,
	PART_POOL,
	PART_BACKOFF,
	PART_JOURNAL,
	PART_CPU,
	PART_PREEMPTED,
	PART_BLOCKED,
	PART_IO,
	PART_LATE,
	PART_WAIT,
	PART_OTHER,
	PARTS,
};

/*
 * Octave 0 holds the durations 0 to 15, one to a bucket. Each later octave spans a doubling in 16
 * equal buckets, so that none is wider than 6.25% of what it holds.
 */
#define OCTAVE_BITS 4
#define OCTAVE_BUCKETS (1 << OCTAVE_BITS)
#define OCTAVES (64 - OCTAVE_BITS + 1)

/*
 * One octave of one part of one row (an action, or a graph's runs), as one thread saw it. So only
 * the octaves in use take memory, and counting needs no atomic and shares no cache line. A part
 * that took no time is not counted: the row's total tells how often that was.
 */
struct cell {
	__u64 row;
	__u64 key;  /* a hash of row, thread, part and octave */
	__u32 next; /* in its chain */
	__u16 part;
	__u16 octave;
	/* These four are for PART_TOTAL only. */
	__u64 errors;
	__u64 canceled;
	__u64 not_run; /* these are in no bucket */
	__s64 last_error;
	__u64 sum_ns;
	__u64 max_ns;
	__u64 counts[OCTAVE_BUCKETS];
};

#define NAME_SIZE 256

struct row_names {
	char graph[NAME_SIZE];
	char name[NAME_SIZE];
	__s32 action; /* PROBE_WHOLE_RUN, or an id */
};

#define NO_OPCODE (-1)

/* One task, or one run, that has ended. */
struct sample {
	__u64 row;
	__u64 tag;
	__s64 result;
	__u64 ready_ns;
	__u64 part_ns[PARTS];
	__u32 attempts;
	__u32 cpu;    /* where it ended */
	__s32 opcode; /* of its slowest operation */
	__u32 outcome;
};

/* Where a slot of one of the two lists of the slowest tasks is. */
#define SLOWEST_KEY(list, slot) (2 * (slot) + (list))

/* The quickest task in such a list, which is the next to go. Zeroed, it suits an empty list. */
struct floor {
	__u64 ns;
	__u32 slot;
	__u32 busy; /* a probe's program can be preempted by another on its CPU */
};

struct losses {
	__u64 dropped;	/* tasks and runs that are in no figure */
	__u64 unjoined; /* tasks whose time in the ring went to PART_OTHER */
	__u64 samples;	/* counted, but missing from the timeline or from the slowest */
};

#endif
