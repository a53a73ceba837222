/*
 * A step is one action of one of the library's graphs: a plan's action, once for each time that its
 * file is included, or one item of a for_each. Steps form a tree, whose root stands for the plan.
 * The tree's depth is bounded by MAX_PLAN_DEPTH, and its memory lasts as long as the plan.
 */
#ifndef CLI_PLAN_STEP_H
#define CLI_PLAN_STEP_H

#include "cli/plan/fingerprint.h"
#include "cli/plan/selection.h"

/* What a step hands down to its children. */
struct inherited {
	const char *directory; /* the default for a file's actions; NULL: the file's own */
	bool journaled;
	struct fingerprint environment;
};

/* A parent's children, by the index of their action or item. */
struct family {
	struct dgr_graph *graph;
	struct step *children;
	uint32_t count;
	uint32_t leaves;	/* steps at or below the parent that are not parents */
	struct plan_file *file; /* of the children, unless they are items */
};

struct step {
	const struct action *action;  /* NULL for the root */
	const struct plan_file *file; /* that the action is written in */
	const char *item;	      /* NULL unless this is a child of a for_each */
	const char *label;	      /* its part of a path */
	const char *directory;	      /* absolute */
	struct step *parent;
	int id;		/* in the parent's graph, or UNSET if the selection leaves it out */
	enum role role; /* ROLE_NONE too where there is no selection */
	const char *const *named_items; /* NULL for all */
	struct inherited inherited;
	struct family family;

	/* Its progress in a run. */
	enum dgr_state state; /* DGR_STATE_WAITING until it has ended */
	uint32_t leaves_ended;
	bool some_restored, some_started; /* of the leaves */
	uint32_t failures;		  /* of its children */
	bool changed;
	char *rerun_reason; /* why the journal may not restore it, or NULL */
	char *output;	    /* the value of its "output", once there is one */
	char **handler_env; /* of a handler that has started: see handler_env.h */
	int pid;	    /* of its command while that runs, else 0 */
	struct dgr_exit exit;
	char *cause;   /* of its last failure, if the result does not say it all */
	GString *tail; /* of the output of an attempt that failed, or NULL */
	uint64_t backoff_since_ns, backoff_ns; /* the present wait to retry, and all earlier ones */
	struct activity *activity;
	size_t open_span; /* in the timeline, from 1; 0 for none */
};

static inline struct step *step_of(const struct dgr_record *record)
{
	return dgr_action_arg(record->graph, record->action);
}

/* A for_each only holds its children. What the action says to do, each of them does. */
static inline bool step_does_work(const struct step *step)
{
	return step->item || !action_has_items(step->action);
}

static inline bool step_is_parent(const struct step *step)
{
	return !step_does_work(step) || step->action->plan;
}

/* The step of another action in the same file, which must have one of that @name. */
static inline struct step *step_sibling(const struct step *step, const char *name)
{
	const struct action *action = g_hash_table_lookup(step->file->names, name);

	return &step->parent->family.children[action - step->file->actions];
}

/* Appends "parent/child". No two steps have the same. */
void step_add_path(const struct step *step, GString *out);

/* The same, for the caller to free. */
char *step_path(const struct step *step);

/* Returns false, for the caller to return in turn. */
PRINTF_LIKE(2) bool step_set_cause(struct step *step, const char *format, ...);

/* Updates a step and its ancestors. Call it from the run's observer. */
void steps_observe(enum dgr_moment moment, const struct dgr_record *record);

/* Frees what the steps of a family hold, at any depth. */
void family_fini(struct family *family);

#endif
