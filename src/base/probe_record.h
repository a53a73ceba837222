/*
 * What a probe hands to a tracer. The library, the programs in bpf/ and dagring-trace all read this
 * file, so it uses the kernel's types alone.
 *
 * A tracer may meet any release of the library: append fields, and move none.
 */
#ifndef BASE_PROBE_RECORD_H
#define BASE_PROBE_RECORD_H

#include <linux/types.h>

/* What a task can be doing, as far as the process itself can tell. */
enum probe_phase {
	PROBE_QUEUE,	/* ready, with no worker yet */
	PROBE_POOL,	/* waiting for a slot */
	PROBE_BACKOFF,	/* between attempts */
	PROBE_JOURNAL,	/* waiting for a record to reach the disk */
	PROBE_CALLBACK, /* in the caller's code, on or off the CPU */
	PROBE_RING,	/* from handing over an io_uring entry to reaping its completion */
	PROBE_WAIT, /* any other wait: a sleep, a process, the blocking pool, a token, children */
	PROBE_LATE, /* such a wait is over, and the worker has yet to notice */
	PROBE_PHASES,
};

enum probe_outcome { PROBE_SUCCEEDED, PROBE_FAILED, PROBE_NOT_RUN };

/* The action of a record that describes a whole run. */
#define PROBE_WHOLE_RUN (-1)

/*
 * On x86-64 a site is a nop, and then one of ten bytes that begins with these eight. Recent kernels
 * can probe that one without a trap, and older ones not at all.
 */
#define PROBE_LONG_NOP 0x841f0f2e66

/* A task's operations on the epoll back end, each from its first try until it had its result. */
struct probe_io {
	__u64 spent_ns;
	__u64 began_ns;	 /* the sum of the instants at which they began, modulo 2^64 */
	__u64 latest_ns; /* the last of those */
	__u64 slowest_ns;
	__u32 slowest_opcode;
	__u32 operations;
};

/* An older library's records end before `backend`. This tells that field from stray bytes. */
#define PROBE_BACKEND_MARK 0x6b6361626e676400ULL

/* Instants are from the traced process's CLOCK_MONOTONIC. */
struct probe_record {
	__u64 key;     /* probe_key() of the two names */
	__u64 graph;   /* address of the graph's name, "" if it has none */
	__u64 name;    /* address of the action's name, "#" and its id if it has none */
	__u64 trail;   /* the user_data of its ring entries */
	__u64 calling; /* address of a word that holds that user_data during a callback */
	__u64 thread;  /* no two live threads have the same */
	__u64 tag;
	__s64 result;
	__u64 ready_ns;
	__u64 end_ns;
	__u64 spent_ns[PROBE_PHASES];
	__u64 ring_began_ns; /* the sum of the instants at which PROBE_RING began, modulo 2^64 */
	__u32 ring_entries;  /* how many times that was */
	__u32 attempts;
	__s32 action;
	__u32 outcome;
	__u64 backend; /* of an action: PROBE_BACKEND_MARK plus an enum backend_choice */
	struct probe_io io;
};

/* A key's upper bits depend only on the text "graph/name", wherever that is split. */
#define PROBE_PATH_OF(key) ((key) >> 8)

/*
 * Actions are known by name and not by address, so that a graph that is built afresh for every
 * request still adds up to one set of figures. Hashing the names also brings their pages in, which
 * a BPF program cannot do. With a NULL @name it is the key of the graph's runs.
 */
static inline __u64 probe_key(const char *graph, const char *name)
{
	const __u64 fnv_prime = 0x100000001b3;
	__u64 hash = 0xcbf29ce484222325;
	__u8 split = 0;

	for (; *graph; graph++, split++)
		hash = (hash ^ (__u8)*graph) * fnv_prime;
	hash = (hash ^ (name ? '/' : 0)) * fnv_prime;
	for (; name && *name; name++)
		hash = (hash ^ (__u8)*name) * fnv_prime;
	return hash << 8 | split;
}

#endif
