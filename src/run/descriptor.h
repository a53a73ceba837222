/* A top-level run's phase, and the descriptor that shows its end. */
#ifndef RUN_DESCRIPTOR_H
#define RUN_DESCRIPTOR_H

#include "run/run.h"

/* The phase is also a futex. */
#define PHASE_ENDING 1U	  /* the last action, or the orphan timeout, has won the right to end it */
#define PHASE_ENDED 2U	  /* the done callback has returned */
#define PHASE_FINISHED 4U /* not even an orphan is left */
#define PHASE_FREED 8U
#define PHASE_STOPPED 16U /* tells waiters that there is now an orphan deadline */
#define PHASE_HAS_WAITER 32U
#define PHASE_HAS_FD 64U
#define PHASE_FD_WRITTEN 128U

/* Whether @run is one that a caller may wait for: 0, -EINVAL or -ECHILD. */
static inline int run_check_handle(const struct dgr_run *run)
{
	if (!run || run->parent)
		return -EINVAL;
	return engine_is_forked(run->engine) ? -ECHILD : 0;
}

/* Make the descriptor readable; close it, if there is one. */
void run_write_fd(struct dgr_run *run);
void run_close_fd(struct dgr_run *run);

#endif
