/* Reading names out of a process, as texts of a census. A failure is left in the peek's error. */
#ifndef INSPECT_NAMING_H
#define INSPECT_NAMING_H

#include "inspect/census.h"
#include "inspect/peek.h"

struct naming {
	struct peek *peek;
	struct census *census;
};

/* These return the number of a text. */
uint32_t name_text(const struct naming *naming, const char *text);
/* The string at @address, which may be 0. */
uint32_t name_at(const struct naming *naming, uint64_t address, bool is_constant);
/* One of the struct names at @names. */
uint32_t name_among(const struct naming *naming, uint64_t names, uint64_t number);
uint32_t name_graph_of(const struct naming *naming, uint64_t run);

/* Fill in a sighting's path, graph, action and tag. */
void name_task(const struct naming *naming, uint64_t task, struct sighting *sighting);
/* The same, for a top-level run as a whole. */
void name_run(const struct naming *naming, uint64_t run, struct sighting *sighting);

#endif
