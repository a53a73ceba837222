/* --timeline: every attempt of a run, in the trace-event format that Perfetto reads. */
#ifndef CLI_SHOW_TIMELINE_H
#define CLI_SHOW_TIMELINE_H

#include "cli/plan/step.h"

struct timeline {
	GArray *spans;
	/* Parents and leaves are kept apart. A track holds one attempt at a time. */
	struct tracks {
		size_t count;
		GArray *vacant;
	} tracks[2];
};

void timeline_init(struct timeline *timeline);
void timeline_observe(struct timeline *timeline, enum dgr_moment moment,
		      const struct dgr_record *record);
void timeline_write(const struct timeline *timeline, const struct dgr_totals *totals, FILE *file);
void timeline_fini(struct timeline *timeline);

#endif
