/* Waiting until all of a buffer has been read or written. */
#include "io/transfer.h"
#include "task/wait.h"

struct transfer_wait {
	struct io_op op;
	struct io_transfer transfer;
	size_t *reported;
};

/* The entry keeps any flag that the back end has found the descriptor to need. */
static void submit(struct dgr_task *task)
{
	transfer_prepare(&task_state(task, struct transfer_wait)->transfer, &task->op.sqe);
	task_submit(task);
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct dgr_task *task = task_of_state(op);
	struct transfer_wait *wait = task_state(task, struct transfer_wait);
	struct io_transfer *transfer = &wait->transfer;

	(void)flags;
	/* A socket accepts the offset 0, and then refuses the next. */
	if (result == -ESPIPE && transfer->offset == 0 && transfer->moved) {
		transfer->offset = -1;
		result = -EAGAIN;
	}
	result = result == -EAGAIN ? 1 : transfer_advance(transfer, result);
	if (wait->reported)
		*wait->reported = transfer->moved;
	if (result <= 0)
		task_wake(task, result ?: (int64_t)transfer->moved, worker_of(io));
	else if (task_interrupt(task))
		task_wake(task, task_interrupt(task), worker_of(io));
	else
		submit(task);
}

static void start(struct dgr_task *task)
{
	task->op.done = done;
	submit(task);
}

static int64_t begin(struct dgr_task *task, struct io_transfer transfer, size_t *moved)
{
	static const struct wait_ops ops = { start, task_cancel_op, .uses_io = true,
					     .label = LABEL_OF_OPERATION };

	if (transfer.offset < -1 || transfer.size > INT64_MAX || !task_begin_wait(task, &ops))
		return -EINVAL;
	if (moved)
		*moved = 0;
	*task_state(task, struct transfer_wait) =
		(struct transfer_wait){ .transfer = transfer, .reported = moved };
	return DGR_PENDING;
}

int64_t dgr_task_read_all(struct dgr_task *task, int fd, void *buffer, size_t size, int64_t offset,
			  size_t *moved)
{
	return begin(task, (struct io_transfer){ buffer, size, 0, offset, fd, IORING_OP_READ },
		     moved);
}

int64_t dgr_task_write_all(struct dgr_task *task, int fd, const void *buffer, size_t size,
			   int64_t offset, size_t *moved)
{
	struct io_transfer transfer = { (char *)buffer, size, 0, offset, fd, IORING_OP_WRITE };

	return begin(task, transfer, moved);
}
