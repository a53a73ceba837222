/* A plan: a file and all the files that it includes, read and with every name resolved. */
#ifndef CLI_PLAN_PLAN_H
#define CLI_PLAN_PLAN_H

#include "cli/base/table.h"
#include "cli/plan/action.h"

#define MAX_PLAN_DEPTH 64
/* Both count what for_each and nested plans expand to. */
#define MAX_ACTIONS 1000000
#define MAX_LINKS 10000000
#define MAX_OUTPUTS 1000 /* of a file and the files that it includes */

/* @action waits for @target. Both are indexes in a file, and REQUIRE_IN has become REQUIRE. */
struct link {
	int action;
	int target;
	enum clause clause;
	struct place at;
};

/* An edge of a file's graph. @in is the waiter's next edge, and @out the target's. */
struct wait {
	int waiter, target;
	enum clause clause;
	const struct wait *in, *out;
};

/* Adjacency lists. The nodes are a file's actions, then its events, then the ends of its waves. */
struct waits {
	int count;
	const struct wait **in, **out;
};

struct emitter {
	int action;
	struct emitter *next;
};

struct plan_file {
	struct source source;
	const char *directory; /* absolute */
	const struct node *env, *params, *secrets;
	uint64_t text_hash;	 /* of the file as it was read */
	struct plan_file *newer; /* what the file was found to hold later, if that differs */
	bool stop_on_error;
	int goal; /* or UNSET */
	const struct node *defaults;
	struct action *actions;
	int action_count;
	GHashTable *names;  /* to struct action */
	GHashTable *events; /* to struct emitter */
	GArray *links;	    /* of struct link */
	struct waits waits; /* see waits.h */
	int *producers;	    /* indexes of actions: see outputs.h */
	size_t producer_count;
	uint64_t *awaited; /* for each node of @waits, a bit for each producer that it waits for */
	bool checked;	   /* all of it has been built once, so it has no cycle */
	const struct selection *default_selection; /* once it is needed */
	/* Measures of the file with all that it includes. The depth is 0 while it is being read. */
	size_t depth, total_actions, total_links, total_outputs;
};

/* One name means one pool, in whichever files it appears. */
struct pool {
	const struct node *name;
	const struct source *source;
	int limit;
	bool added; /* to the executor */

	/* For sorting the pools: see pools.h. */
	struct pool_order *successors; /* those that are taken while this one is held */
	size_t predecessors;
};

struct plan {
	struct plan_file *root;
	GPtrArray *memory; /* owns what lasts as long as the plan */
	struct diagnostics diagnostics;
	GPtrArray *files; /* of struct plan_file */
	GHashTable *files_by_path;
	GPtrArray *pools; /* of struct pool */
	GHashTable *pools_by_name;
	GHashTable *secrets;	 /* the names that any file calls secret */
	GHashTable *assignments; /* from the command line: names to values, both owned */
};

static inline bool has_secret_output(const struct plan *plan, const struct action *action)
{
	return action->output && g_hash_table_contains(plan->secrets, action->output->text);
}

/* Returns false after writing errors to @errors. Either way, end with plan_fini(). */
bool plan_load(struct plan *plan, const char *path, FILE *errors);

/*
 * Reads @file again, which lies under @depth others. Returns it, or what has taken its place if its
 * text has changed, or NULL after reporting errors.
 */
struct plan_file *plan_reload(struct plan *plan, struct plan_file *file, size_t depth);

void plan_fini(struct plan *plan);

#endif
