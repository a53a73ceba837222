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

void trial_start(struct trial *trial, uint64_t *random, struct dgr_executor *executor,
		 atomic_int *slots);

/* Do the outside world's part: signal the external events, and perhaps stop the run. */
void trial_meddle(struct trial *trial, uint64_t *random, struct dgr_executor *executor);

void trial_fini(struct trial *trial);

/* How often each state has been checked, so that a generator that went stale would show. */
struct coverage {
	int states[DGR_STATE_CANCELED + 1];
};

/* check.c: fail the test unless the model allows all that happened. No orphan may be left. */
void trial_check(const struct trial *trial, struct coverage *coverage);

#endif
