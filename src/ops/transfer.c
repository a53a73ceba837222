/* Reading or writing all of a buffer, over as many operations as that takes. */
#include "run/task.h"

/* An entry's length has 32 bits, and the kernel moves less than 2 GiB at a time anyway. */
#define MOST_AT_ONCE (1U << 30)

struct transfer {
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
		.fd = transfer->fd,
		.addr = (uintptr_t)transfer->buffer + transfer->moved,
		.len = (uint32_t)MIN(transfer->size - transfer->moved, MOST_AT_ONCE),
		.off = transfer->offset < 0 ? UINT64_MAX
					    : (uint64_t)transfer->offset + transfer->moved,
	};
	task_submit(task);
}

static void done(struct ring_op *op, int result)
{
	struct dgr_task *task = container_of(op, struct dgr_task, op);
	struct transfer *transfer = task_state(task, struct transfer);

	transfer->moved += (size_t)MAX(result, 0);
	if (transfer->reported)
		*transfer->reported = transfer->moved;

	/* A socket accepts the offset 0, and then refuses the next. */
	if (result == -ESPIPE && transfer->offset == 0 && transfer->moved) {
		transfer->offset = -1;
		result = -EAGAIN;
	}
	if (result < 0 && result != -EINTR && result != -EAGAIN)
		task_resume(task, result);
	else if (transfer->moved == transfer->size ||
		 (!result && transfer->opcode == IORING_OP_READ))
		task_resume(task, (int64_t)transfer->moved);
	else if (!result)
		task_resume(task, -EIO);
	else if (task_interrupt(task))
		task_resume(task, task_interrupt(task));
	else
		submit(task);
}

static void start(struct dgr_task *task)
{
	task->op.done = done;
	submit(task);
}

static void interrupt(struct dgr_task *task)
{
	ring_cancel(task_ring(task), &task->op);
}

static int64_t begin(struct dgr_task *task, struct transfer transfer)
{
	static const struct wait_ops ops = { .start = start, .interrupt = interrupt };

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
	return begin(task, (struct transfer){ buffer, size, 0, moved, offset, fd, IORING_OP_READ });
}

int64_t dgr_task_write_all(struct dgr_task *task, int fd, const void *buffer, size_t size,
			   int64_t offset, size_t *moved)
{
	return begin(task, (struct transfer){ (char *)buffer, size, 0, moved, offset, fd,
					      IORING_OP_WRITE });
}
