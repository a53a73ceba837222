/* Reading or writing all of a buffer, over as many operations as that takes. */
#include "task/wait.h"

/* An entry's length has 32 bits, and the kernel moves less than 2 GiB at a time anyway. */
#define MOST_AT_ONCE (1U << 30)

struct transfer {
	struct io_op op;
	char *buffer;
	size_t size, moved, *reported;
	int64_t offset;
	int fd;
	uint8_t opcode;
};

static void submit(struct dgr_task *task)
{
	const struct transfer *transfer = task_state(task, struct transfer);

	task->op.sqe = (struct io_uring_sqe){
		.opcode = transfer->opcode,
		.flags =
			task->op.sqe.flags, /* what the back end has found the descriptor to need */
		.fd = transfer->fd,
		.addr = (uintptr_t)transfer->buffer + transfer->moved,
		.len = (uint32_t)MIN(transfer->size - transfer->moved, MOST_AT_ONCE),
		.off = transfer->offset < 0 ? UINT64_MAX
					    : (uint64_t)transfer->offset + transfer->moved,
	};
	task_submit(task);
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct dgr_task *task = task_of_state(op);
	struct transfer *transfer = task_state(task, struct transfer);

	(void)flags;
	transfer->moved += (size_t)MAX(result, 0);
	if (transfer->reported)
		*transfer->reported = transfer->moved;

	/* A socket accepts the offset 0, and then refuses the next. */
	if (result == -ESPIPE && transfer->offset == 0 && transfer->moved) {
		transfer->offset = -1;
		result = -EAGAIN;
	}
	if (result < 0 && result != -EINTR && result != -EAGAIN)
		task_wake(task, result, worker_of(io));
	else if (transfer->moved == transfer->size ||
		 (!result && transfer->opcode == IORING_OP_READ))
		task_wake(task, (int64_t)transfer->moved, worker_of(io));
	else if (!result)
		task_wake(task, -EIO, worker_of(io));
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

static int64_t begin(struct dgr_task *task, struct transfer transfer)
{
	static const struct wait_ops ops = { start, task_cancel_op, .uses_io = true,
					     .label = LABEL_OF_OPERATION };

	if (transfer.offset < -1 || transfer.size > INT64_MAX || !task_begin_wait(task, &ops))
		return -EINVAL;
	if (transfer.reported)
		*transfer.reported = 0;
	*task_state(task, struct transfer) = transfer;
	return DGR_PENDING;
}

int64_t dgr_task_read_all(struct dgr_task *task, int fd, void *buffer, size_t size, int64_t offset,
			  size_t *moved)
{
	return begin(task, (struct transfer){
				   .buffer = buffer, size, 0, moved, offset, fd, IORING_OP_READ });
}

int64_t dgr_task_write_all(struct dgr_task *task, int fd, const void *buffer, size_t size,
			   int64_t offset, size_t *moved)
{
	return begin(
		task,
		(struct transfer){
			.buffer = (char *)buffer, size, 0, moved, offset, fd, IORING_OP_WRITE });
}
