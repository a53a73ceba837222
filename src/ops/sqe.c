/* Waiting for an io_uring operation that the callback fills in itself. */
#include "io/opcodes.h"
#include "task/wait.h"
#include <string.h>

static void start(struct dgr_task *task)
{
	task->op.done = task_op_done;
	if (likely(opcode_is_allowed(&task->op.sqe, task->run->engine->one_ring)))
		task_submit(task);
	else
		task_wake(task, -EINVAL, task_worker(task));
}

/* A close that was refused or canceled would leak its descriptor. */
static bool is_close(const struct dgr_task *task)
{
	return task->op.sqe.opcode == IORING_OP_CLOSE;
}

static void interrupt(struct dgr_task *task)
{
	if (!is_close(task))
		task_cancel_op(task);
}

struct io_uring_sqe *dgr_task_sqe(struct dgr_task *task)
{
	static const struct wait_ops ops = { start, interrupt, .persists = is_close,
					     .uses_io = true, .label = LABEL_OF_OPERATION };

	return memset(task_begin_wait(task, &ops) ? &task->op.sqe : &task->runner->discarded, 0,
		      sizeof(struct io_uring_sqe));
}
