/*
 * A step is one action of one of the library's graphs: a plan's action, once for each time that its
 * file is included, or one item of a for_each. Steps form a tree, whose root stands for the plan.
 */
#ifndef CLI_PLAN_STEP_H
#define CLI_PLAN_STEP_H

#include "cli/plan/plan.h"

struct step {
	const struct action *action;  /* NULL for the root */
	const struct plan_file *file; /* that the action is written in */
	const char *item;	      /* NULL unless this is a child of a for_each */
	const char *directory;	      /* absolute */
	struct step *parent;
	/* These are set for a parent, even one with no children. */
	struct dgr_graph *graph;
	struct step *children;
	uint32_t child_count;
	uint32_t leaves; /* steps at or below this one that are not parents */
	int id;		 /* in the parent's graph, or UNSET if the selection leaves it out */

	/* What a run has made of it. */
	uint32_t leaves_ended;
	bool some_restored, some_started; /* of the leaves */
	bool failed;
	struct dgr_exit exit;
	char *cause;   /* of the command's last failure */
	GString *tail; /* of the output of a command that failed, or NULL */
	struct activity *activity;
	size_t open_span; /* in the timeline, from 1; 0 for none */
};

struct build_opts {
	const bool *selected; /* by the index of a top-level action; NULL for all */
	bool journaled;
	dgr_action_fn *run_command; /* its argument is the step */
};

/* Expands a loaded plan into sealed graphs. Returns NULL after reporting an error. */
struct step *steps_build(struct plan *plan, const struct build_opts *opts);
void steps_free(struct step *root);

static inline struct step *step_of(const struct dgr_record *record)
{
	return dgr_action_arg(record->graph, record->action);
}

/* A for_each only holds its children. What the action says to do, each of them does. */
static inline bool step_does_work(const struct step *step)
{
	return step->item || !step->action->for_each;
}

#endif
