/* The tasks that were seen in flight, and the forms in which they are shown. */
#ifndef INSPECT_CENSUS_H
#define INSPECT_CENSUS_H

#include "base/names.h"
#include <stdio.h>

/* Each uint32_t is the number of a text in its census. */
struct sighting {
	uint64_t address; /* in the process that has the task */
	uint64_t age_ns;
	uint64_t tag;
	uint64_t count; /* of the tasks merged into this; the other members are the oldest one's */
	uint32_t path;
	uint32_t graph, action; /* as the probes name it */

	/* What it waits for, as in a struct wait_label. The number counts only with a unit. */
	uint32_t kind, name, unit;
	int number;
	bool is_calling;  /* its callback has not returned */
	uint64_t call_ns; /* how long that call has lasted */
	struct holders {
		uint64_t count;
		uint64_t age_ns, tag; /* these and the path are of the oldest */
		uint32_t path;
	} holders; /* of its pool */
};

/* Zeroed, it is empty. */
struct census {
	ARRAY(struct sighting) tasks;
	struct names texts; /* printable; number 0 is "" */
};

void census_fini(struct census *census);

static inline const char *census_text(const struct census *census, uint32_t number)
{
	return names_get(&census->texts, number);
}

enum likeness {
	SAME_TASK,
	SAME_ACTION,
	SAME_PATH_AND_WAIT, /* but for the descriptor, the process's id or the worker */
};

/* Make one sighting of all that are alike, and put the oldest first. */
void census_merge(struct census *census, enum likeness likeness);

/* A phrase such as "pool db, held by order/save (tag 7)". It is cut short if need be. */
struct phrase {
	char text[1024];
};

void phrase_init(struct phrase *phrase, const struct census *census, const struct sighting *task);

/* Prometheus text, for a census that has been merged by action. */
void census_write_metrics(const struct census *census, FILE *file);

#endif
