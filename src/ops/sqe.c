/* Waiting for an io_uring operation that the callback fills in itself. */
#include "task/wait.h"
#include <string.h>

/* Newer than the oldest headers that we build with. */
#define OP_READ_MULTISHOT 49
#define OP_RECV_ZC 58
#define TIMEOUT_MULTISHOT (1U << 6)
#define URING_CMD_MULTISHOT (1U << 1)

static bool completes_once(const struct io_uring_sqe *sqe)
{
	if (sqe->flags &
	    (IOSQE_IO_LINK | IOSQE_IO_HARDLINK | IOSQE_IO_DRAIN | IOSQE_CQE_SKIP_SUCCESS))
		return false;
	switch (sqe->opcode) {
	case IORING_OP_ACCEPT:
		return !(sqe->ioprio & IORING_ACCEPT_MULTISHOT);
	case IORING_OP_RECV:
	case IORING_OP_RECVMSG:
		return !(sqe->ioprio & IORING_RECV_MULTISHOT);
	case IORING_OP_POLL_ADD:
		return !(sqe->len & IORING_POLL_ADD_MULTI);
	case IORING_OP_TIMEOUT:
		return !(sqe->timeout_flags & TIMEOUT_MULTISHOT);
	case IORING_OP_URING_CMD:
		return !(sqe->uring_cmd_flags & URING_CMD_MULTISHOT);
	case IORING_OP_LINK_TIMEOUT:
	case IORING_OP_SEND_ZC:
	case IORING_OP_SENDMSG_ZC:
	case OP_READ_MULTISHOT:
	case OP_RECV_ZC:
		return false;
	default:
		return true;
	}
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	(void)flags;
	task_wake(task_of_state(op), result, worker_of(io));
}

static void start(struct dgr_task *task)
{
	task->op.done = done;
	if (likely(completes_once(&task->op.sqe)))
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
					     .uses_io = true };

	return memset(task_begin_wait(task, &ops) ? &task->op.sqe : &task->runner->discarded, 0,
		      sizeof(struct io_uring_sqe));
}
