/*
 * A gate stands before each attempt of a run and its children, and between each attempt and its
 * consequences. The journal is one. Its hooks run on the workers, on several at once.
 *
 * A gate that fails calls run_stop() on the top-level run, with its error as the cause, and then
 * lets through whatever it holds: nothing new starts, cleanup actions aside.
 */
#ifndef RUN_GATE_H
#define RUN_GATE_H

#include "run/progress.h"

struct gate {
	/* A run, or a child run, begins. This may set its gate_data, or add DGR_RUN_RESUME. */
	void (*attach)(struct gate *gate, struct runner *runner, struct dgr_run *run);

	/* An action's clauses hold. Return true to end it without running it, having set its
	 * result, changed flag and the run's emitted[]. Either way, attempts and changed may be set
	 * from earlier runs. */
	bool (*admit)(struct gate *gate, struct runner *runner, struct progress *progress);

	/* An attempt is about to start, holding its pools; or has ended, with result, changed and
	 * delay_ns set. Return true to let it go on, or call progress_requeue() later, on any
	 * worker. */
	bool (*begin)(struct gate *gate, struct runner *runner, struct progress *progress);
	bool (*end)(struct gate *gate, struct runner *runner, struct progress *progress);

	/* Every action of a run, or a child run, has ended, orphans too. Call run_conclude(), now
	 * or later, on any worker. */
	void (*finish)(struct gate *gate, struct runner *runner, struct dgr_run *run, int status);
};

#endif
