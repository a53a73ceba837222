/* Something for a worker to do. The scheduler knows nothing of what it is. */
#ifndef SCHED_JOB_H
#define SCHED_JOB_H

#include "base/stack.h"

struct worker;
struct job;

typedef void job_fn(struct worker *worker, struct job *job, uint32_t arg);

/*
 * A job may be in one mailbox, and in ready queues any number of times, each with an argument.
 * From a mailbox its argument is JOB_MAIL. It must then call none of the user's callbacks, but
 * queue an item that does: only what is queued can be stolen, and waits for its turn.
 */
#define JOB_MAIL UINT32_MAX
/*
 * The argument of an item that is part of the one in progress, as a recursive call is. While it is
 * the newest in its queue it goes first, so a recursion is run depth first and takes little memory.
 * The older items wait meanwhile, so nesting must come to an end.
 */
#define JOB_NESTED (JOB_MAIL - 1)

struct job {
	job_fn *run;
	struct stack_node link;
};

struct work {
	struct job *job;
	uint32_t arg;
};

#endif
