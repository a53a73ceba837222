/*
 * Stopping a run. Any thread sets the bits, which keep new actions from starting at once. A job,
 * the notice, then interrupts the waiting tasks and gives up on the external events.
 */
#ifndef RUN_STOP_H
#define RUN_STOP_H

#include "run/run.h"

/* How far a run has been stopped. Bits are only ever added. */
#define STOP_STARTS 1U	   /* nothing new starts */
#define STOP_INTERRUPTS 2U /* what is running is interrupted */
#define STOP_CLEANUPS 4U   /* those two hold for cleanup actions as well */
#define STOP_FROZEN 8U	   /* the orphan timeout passed: nothing starts, and nothing is recorded */
#define STOP_CANCEL (STOP_STARTS | STOP_INTERRUPTS)
#define STOP_ABORT (STOP_CANCEL | STOP_CLEANUPS)

/* Waiting tasks are told of this in the same way as of a stop, though it stops nothing. */
#define NEWS_SHUTDOWN 16U

/* The cause of a stop is the run's status, or this. */
#define CAUSE_GOAL 1

/*
 * Any thread may call these on a run whose memory it keeps. They take no lock. @here is the calling
 * worker, if that is about to look up and so can spare another the wake-up; or else NULL.
 */
void run_stop(struct dgr_run *run, uint32_t stop, int cause, struct worker *here);
/* Unless the run has finished, see that the notice job runs, with a count in `remaining`. */
void run_notify(struct dgr_run *run, struct worker *here);
/* @action is ending in @state. A stop that follows from it comes before any dependent can start. */
void run_judge(struct dgr_run *run, uint32_t action, int state, struct worker *here);
/* @action has failed for good. Saying so again does nothing. */
void run_stop_on_error(struct dgr_run *run, uint32_t action, struct worker *here);
/* For a run whose actions have all ended. */
int run_status(const struct dgr_run *run);

static inline void run_check_timeout(struct dgr_run *root, uint64_t now_ns, struct worker *here)
{
	if (unlikely(now_ns >= root->top.deadline_ns))
		run_stop(root, STOP_CANCEL, -ETIMEDOUT, here);
}

static inline uint8_t run_news(const struct dgr_run *run, uint32_t stop)
{
	return (uint8_t)(stop | (engine_is_closing(run->engine) ? NEWS_SHUTDOWN : 0));
}

/* Whether any action of @run may have to stop. Relaxed: for those who will ask again. */
static inline bool run_is_stopping(const struct dgr_run *run)
{
	return unlikely(load(&run->stop, relaxed) | load(&run->root->stop, relaxed));
}

static inline uint32_t stop_for_cleanup(uint32_t stop)
{
	return stop & STOP_CLEANUPS ? stop : stop & STOP_FROZEN;
}

/* The stop bits for @action. Sequentially consistent: pairs with run_stop() and freeze(). */
static inline uint32_t action_stop(const struct dgr_run *run, uint32_t action)
{
	uint32_t inherited = load(&run->root->stop, seq_cst), stop = load(&run->stop, seq_cst);

	if (likely(!(inherited | stop)))
		return 0;
	stop |= run->shielded ? stop_for_cleanup(inherited) : inherited;
	return action_is_cleanup(run, action) ? stop_for_cleanup(stop) : stop;
}

static inline void run_end_record(struct dgr_run *run)
{
	if (run_may_freeze(run))
		fetch(sub, &run->root->detail->recorders, 1, seq_cst);
}

/*
 * These two bracket a change that a frozen report must not see half made. On false it is frozen:
 * skip the change. A recorder writes the count and then reads the stop; freezing does the reverse.
 */
static inline bool run_begin_record(struct dgr_run *run)
{
	if (!run_may_freeze(run))
		return true;
	fetch(add, &run->root->detail->recorders, 1, seq_cst);
	if (!(load(&run->root->stop, seq_cst) & STOP_FROZEN))
		return true;
	run_end_record(run);
	return false;
}

#endif
