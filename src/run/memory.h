/* Making runs, and counting references to them. */
#ifndef RUN_MEMORY_H
#define RUN_MEMORY_H

#include "run/run.h"

/* These make a run with one reference, not yet started. @journal may be NULL. */
int run_new(struct engine *engine, const struct dgr_graph *graph, const struct dgr_run_opts *opts,
	    struct journal_hooks *journal, struct dgr_run **out);
/* A subtask's child is not journaled, and is never adopted. */
int run_new_child(struct dgr_run *parent, uint32_t action, bool of_subtask,
		  const struct dgr_graph *graph, void *data, struct dgr_run **out);
/* Give the reference to @child to its parent, in place of any that the action ran before. */
int run_adopt(struct dgr_run *child);
/* @run may be NULL. */
void run_unref(struct dgr_run *run);

static inline void run_ref(struct dgr_run *run)
{
	/* Relaxed: the caller has a reference of some kind already. */
	fetch(add, &run->refs, 1, relaxed);
}

/* The last graph that @action ran, or NULL. For a run that is reportable, or under a record. */
static inline struct dgr_run *run_child(const struct dgr_run *run, uint32_t action)
{
	/* Acquire: pairs with the release that installs the array. */
	struct dgr_run **children = load(&run->children, acquire);

	return children ? children[action] : NULL;
}

#endif
