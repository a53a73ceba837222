/* One action of a plan file, as it was written. */
#ifndef CLI_PLAN_ACTION_H
#define CLI_PLAN_ACTION_H

#include "cli/plan/fields.h"

#include <dagring.h>

enum clause {
	REQUIRE,
	REQUIRE_ANY,
	REQUIRE_IN,
	AFTER,
	ON_CHANGE,
	ON_FAILURE,
	CLAUSE_COUNT,
	/* Edges of waits.h that come from "wants" and "wave", and so have no clause. */
	BY_EVENT = CLAUSE_COUNT,
	BY_WAVE,
};
enum resume_mode { RESUME_SKIP, RESUME_RERUN, RESUME_ONLY };

#define UNSET (-1)

struct retry {
	struct dgr_retry_opts opts;
	uint64_t permanent_exits[256 / 64]; /* one bit for each code */
};

/* A number of items: "N", or "N%" of them. */
struct amount {
	bool given, percent;
	double number;
};

/* A percentage is rounded down. */
uint32_t amount_of(struct amount amount, size_t items);

/* A node is NULL where its key is absent. */
struct action {
	const struct node *name;
	const struct node *run, *sleep, *plan;
	const struct node *for_each, *for_each_line;
	const struct node *output;
	const struct node *clauses[CLAUSE_COUNT];
	const struct node *wants, *emits;
	const struct node *env, *dir, *summary, *pool;
	const struct retry *retry;
	uint64_t sleep_ns, timeout_ns, cost_ns;
	struct amount batch, max_failures;
	int wave;	    /* or UNSET */
	int unchanged_exit; /* likewise */
	enum resume_mode resume;
	bool cleanup, interactive, allow_failure;
	bool handler;		  /* it has "on_failure", or requires an action that is a handler */
	struct plan_file *nested; /* what @plan names, once it is loaded */
};

/* Reads a pair of the "actions" map. Returns false after reporting errors. */
bool action_read(const struct pair *pair, GPtrArray *memory, struct action *action);

static inline bool action_has_items(const struct action *action)
{
	return action->for_each || action->for_each_line;
}

static inline bool action_is_parent(const struct action *action)
{
	return action_has_items(action) || action->plan;
}

bool action_may_have_item(const struct action *action, const char *item);
bool action_exit_is_permanent(const struct action *action, int code);

/* The wait after so many failed attempts, before jitter shortens it. */
uint64_t action_backoff_ns(const struct action *action, uint32_t attempts);

/* Appends the action's command or sleep, with no escaping or masking. */
void action_describe(const struct action *action, GString *out);

#endif
