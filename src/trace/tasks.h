/* The target's tasks in flight, read from its memory. That takes no probe, and never stops it. */
#ifndef TRACE_TASKS_H
#define TRACE_TASKS_H

#include "base/printable.h"
#include "inspect/census.h"
#include "options.h"
#include "target.h"

struct tasks {
	const struct target *target;
	struct census census;
	uint64_t count;	     /* before they were merged */
	const char *trouble; /* why the list is empty or not whole, or NULL */
};

/* Those that the options choose by age and by action, of all the target's executors. */
void tasks_init(struct tasks *tasks, const struct target *target, const struct options *options,
		enum likeness likeness);
void tasks_fini(struct tasks *tasks);

/* What the descriptor that @task waits on is open to, such as "socket:[4711]"; or "". */
void tasks_name_file(const struct tasks *tasks, const struct sighting *task,
		     struct printable *name);

#endif
