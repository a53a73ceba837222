/* Waiting for a function that runs on the blocking pool. */
#include "io/blocking.h"
#include "task/wait.h"

struct call {
	struct blocking_job job;
	dgr_action_fn *fn;
	void *arg;
};

static void make_call(struct blocking_job *job)
{
	struct dgr_task *task = task_of_state(job);
	const struct call *call = task_state(task, struct call);
	int64_t result = call->fn(task, call->arg);

	task_wake(task, result == DGR_PENDING ? -EINVAL : result, NULL);
}

static void start(struct dgr_task *task)
{
	int err =
		blocking_submit(&task->run->engine->blocking, &task_state(task, struct call)->job);

	if (err)
		task_wake(task, err, task_worker(task));
}

static void interrupt(struct dgr_task *task)
{
	if (blocking_withdraw(&task->run->engine->blocking, &task_state(task, struct call)->job))
		task_wake(task, -ECANCELED, task_worker(task));
}

int64_t dgr_task_blocking(struct dgr_task *task, dgr_action_fn *fn, void *arg)
{
	static const struct wait_ops ops = { .start = start,
					     .interrupt = interrupt,
					     .label.kind = "blocking call" };

	if (!fn || !task_begin_wait(task, &ops))
		return -EINVAL;
	*task_state(task, struct call) = (struct call){ { .run = make_call }, fn, arg };
	return DGR_PENDING;
}
