/* Within the subject: what its scenes share. */
#ifndef TESTS_TRACE_SCENE_H
#define TESTS_TRACE_SCENE_H

#include "subject.h"

#include <dagring.h>
#include <stdatomic.h>

struct scene {
	const char *name;
	dgr_action_fn *victim;
	dgr_action_fn *culprit; /* in a graph of its own, which the victim starts, or the reverse */
	bool culprit_first;
	void (*shape)(struct dgr_graph *graph);
	void (*play)(struct scene *scene);
	struct dgr_graph *victims, *culprits;
};

/* The scenes that plant a delay, up to one that has no name. */
extern struct scene plants[];

/* The scenes that leave tasks hanging. */
extern struct scene hangs[];

extern struct dgr_executor *executor; /* one worker, pinned */
extern struct dgr_run *second_run;
extern atomic_int ran, failed, planted;
extern int pipes[2][2];

/* Exits unless @done. */
#define must(done, what) ((done) ? (void)0 : give_up(what))
_Noreturn void give_up(const char *what);

/* Victims, each of which counts itself. */
dgr_action_fn count, block, sleep_by_tag;
dgr_then_fn count_completion;

#endif
