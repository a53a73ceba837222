/*
 * A trial: one run of a random plan, and what its callbacks saw.
 *
 * Moments are ticks of the trial's own counter, so an order between two of them is one that really
 * held. 0 means never.
 */
#ifndef TESTS_MODEL_TRIAL_H
#define TESTS_MODEL_TRIAL_H

#include "model/plan.h"

/* What one action did in one run. */
struct act {
	int calls;
	int64_t results[MAX_ATTEMPTS]; /* as its callback or continuation returned them */
	int began, last_began, ended;
	int ends_observed;
	atomic_int turns[POOLS]; /* descendants that are using its slots */
	struct trace *children[MAX_ATTEMPTS];
};

/* The data of a run, or of a child run. */
struct trace {
	struct trial *trial;
	const struct plan *plan;
	struct act *lenders[POOLS]; /* the ancestors that hold each pool */
	struct act acts[MAX_STEPS];
};

struct trial {
	struct plan *plan;
	struct trace top;
	struct dgr_run_opts opts;
	struct dgr_run *run;
	atomic_int *slots; /* in use, by pool, across trials */
	bool serial;	   /* there is one worker */

	atomic_int clock;
	atomic_int canceled, aborted; /* by a callback: when the first such call had returned */
	enum stopper outside_stop;
	int signalled[EVENTS];		   /* just before a dgr_run_signal() that was accepted */
	_Atomic(const char *) broken_rule; /* as a callback saw it */
};

/* How often each state has been checked, so that a generator that went stale would show. */
struct coverage {
	int states[DGR_STATE_CANCELED + 1];
};

void coverage_check(const struct coverage *coverage);

void trials_add_pools(struct dgr_executor *executor);

/* Hold a few trials at once, and check them. @let_time_pass does as pump() does. */
void trials_hold(struct dgr_executor *executor, uint64_t random,
		 void (*let_time_pass)(struct dgr_executor *executor), struct coverage *coverage);

/* check.c: fail the test unless the model allows all that happened. No orphan may be left. */
void trial_check(const struct trial *trial, struct coverage *coverage);

#endif
