/*
 * The probes that end an action or a run. A hit costs as much as dozens of actions, so an action
 * keeps its own times and fires once. Each has one site, as a tracer is slow to detach from each.
 */
#include "run/probe.h"
#include "base/clock.h"
#include "base/probe.h"
#include <string.h>
#include <sys/sdt.h>

#ifdef __x86_64__
/* The long nop must not cross a page. <sys/sdt.h> takes the last label 990 for the site. */
#undef _SDT_NOP
/* clang-format off */
#define _SDT_NOP .balign 16; 990: nop; .quad PROBE_LONG_NOP; .short 0
/* clang-format on */
#define RECORD_REGISTER __asm__("rdi")
#else
#define RECORD_REGISTER
#endif

/*
 * The compiler must be told that a tracer reads the record, and the names that it points to. The
 * register is filled last, since a sanitizer makes a call of each load.
 */
#define FIRE(probe, record)                                                                        \
	do {                                                                                       \
		uint64_t graph_name = (record)->graph, action_name = (record)->name;               \
		uint64_t total_ns = (record)->end_ns - (record)->ready_ns, tag = (record)->tag;    \
		int64_t result = (record)->result;                                                 \
		register const void *address RECORD_REGISTER = (record);                           \
                                                                                                   \
		__asm__ volatile("" : : "r"(address) : "memory");                                  \
		STAP_PROBE6(dagring, probe, address, graph_name, action_name, total_ns, result,    \
			    tag);                                                                  \
		__asm__ volatile("" : : "r"(address) : "memory");                                  \
	} while (0)

/* @name is NULL for a run. */
static void identify(struct probe_record *record, const struct dgr_run *run, const char *name)
{
	const char *graph = run->graph->name ? run->graph->name : "";

	record->key = probe_key(graph, name);
	record->graph = (uintptr_t)graph;
	record->name = (uintptr_t)(name ? name : graph + strlen(graph));
	record->tag = run->root->top.tag;
	record->thread = (uintptr_t)pthread_self();
}

void probe_action_ended(const struct dgr_run *run, uint32_t action, const char *subtask,
			struct probe_record *record)
{
	struct label_room room;
	const char *name = graph_label(run->graph, action, &room);
	char path[256];

	if (subtask) {
		char *end = mempcpy(path, name, strnlen(name, sizeof(path) / 2 - 1));

		*end++ = '/';
		*(char *)mempcpy(end, subtask, strnlen(subtask, sizeof(path) / 2 - 1)) = '\0';
		name = path;
	}
	identify(record, run, name);
	record->action = (int32_t)action;
	FIRE(action, record);
}

void probe_run_ended(const struct dgr_run *run)
{
	struct probe_record record = {
		.result = run->status,
		.ready_ns = run->top.start_ns,
		.end_ns = run->detail ? run->detail->end_ns : clock_now(),
		.action = PROBE_WHOLE_RUN,
		.outcome = run->status ? PROBE_FAILED : PROBE_SUCCEEDED,
	};

	identify(&record, run, NULL);
	FIRE(run, &record);
}
