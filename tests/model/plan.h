/* A random graph, as plain data that says what each action waits for and how it behaves. */
#ifndef TESTS_MODEL_PLAN_H
#define TESTS_MODEL_PLAN_H

#include "support/test.h"

#define MAX_STEPS 12
#define MAX_ATTEMPTS 3
#define EVENTS 4
/* Pool N admits N + 1 actions. */
#define POOLS 3

/* Ids, events and pools are kept as sets of bits. */
#define has(set, member) ((set) >> (member)&1)

/* How an attempt spends its time. */
enum way { NO_CALLBACK, AT_ONCE, RING, SLEEP, SIDE_POOL, TOKEN, TIMES_OUT, PARENT, BARE_PARENT };

enum stopper { STOPS_NOTHING, CANCELS, ABORTS };

struct step {
	unsigned require, after, on_change, on_failure;
	unsigned wants, emits, may_emit, does_emit;
	unsigned pools;
	int wave; /* or -1 */
	bool cleanup, resume_only, unchanged, permanent;
	int attempts; /* that it is allowed */
	int failures; /* how many of the first of them fail */
	enum way way; /* a bare parent has no continuation */
	enum stopper stopper;
	struct plan *child;
};

struct plan {
	int count;
	int order[MAX_STEPS]; /* each id after all that it waits for */
	struct step steps[MAX_STEPS];
	unsigned external;
	int goal; /* or -1 */
	struct dgr_graph *graph;
};

extern const char *const event_names[EVENTS], *const pool_names[POOLS];

/* From 0 to @count - 1. */
int random_below(uint64_t *random, int count);

static inline bool one_in(uint64_t *random, int count)
{
	return random_below(random, count) == 0;
}

/* A sealed plan whose actions call @fn with their struct step. */
struct plan *plan_new(uint64_t *random, dgr_action_fn *fn, bool with_external_events);
void plan_free(struct plan *plan);
void plan_print(const struct plan *plan, int indent);

#endif
