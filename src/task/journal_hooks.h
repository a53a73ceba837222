/*
 * How a journal stands before each attempt of a run and its children, and between each attempt and
 * its consequences. The hooks run on the workers, on several at once.
 *
 * A journal that fails calls run_stop() on the top-level run, with its error as the cause, and then
 * lets all that waits for it go on: nothing new starts, cleanup actions aside.
 */
#ifndef TASK_JOURNAL_HOOKS_H
#define TASK_JOURNAL_HOOKS_H

#include "task/task.h"

struct journal_hooks {
	/* A run, or a child run, begins. This may set its journal_data, or add DGR_RUN_RESUME. */
	void (*attach)(struct runner *runner, struct dgr_run *run);

	/* An action's clauses hold. Return true to end it without running it, having set its result
	 * slot and emitted its events. Either way, this may set the task's attempts and changed. */
	bool (*admit)(struct dgr_task *task);

	/* An attempt is about to start, with its pools; or has ended, with its result in the slot.
	 * Return true to let the task go on, or false after a task_wait(). */
	bool (*begin)(struct dgr_task *task);
	bool (*end)(struct dgr_task *task);

	/* Every action of a run, or a child run, has ended, orphans too. Return true if it may be
	 * concluded now; or else queue STEP_CONCLUDE later. */
	bool (*finish)(struct runner *runner, struct dgr_run *run, int status);
	/* It is being concluded. Returns its status, which the journal's failure may have changed.
	 */
	int (*detach)(struct dgr_run *run);
};

#endif
