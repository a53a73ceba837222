/*
 * Changing a registered file or buffer on every worker. Only a ring's own worker may change it, so
 * the change is mailed from one worker to the next. All changes visit the workers in one order, and
 * a mailbox is first in, first out, so every worker sees them in the same order.
 */
#include "sched/wake.h"
#include "task/wait.h"

struct change {
	struct job job;
	struct io_resource resource;
	int error;
};

static void visit(struct worker *worker, struct job *job, uint32_t arg)
{
	struct dgr_task *task = task_of_state(job);
	struct change *change = task_state(task, struct change);
	struct io *io = &worker->io;
	uint32_t next = worker->index + 1;

	(void)arg;
	/* Operations that were queued before the change must use the slot's old contents. */
	if (io->unsent)
		io_flush(io);
	change->resource.is_last = next == worker->sched->count;

	int err = io->backend->set_resource(io, &change->resource);

	/* The workers now differ in what the slot has, so begin again and empty it on all. */
	if (err && !change->error) {
		change->error = err;
		change->resource.fd = -1;
		change->resource.buffer = (struct iovec){ 0 };
		next = 0;
	}
	if (next < worker->sched->count)
		worker_post(worker->sched->workers[next], job);
	else
		task_wake(task, change->error, worker);
}

static void start(struct dgr_task *task)
{
	worker_post(task_worker(task)->sched->workers[0], &task_state(task, struct change)->job);
}

static int64_t begin(struct dgr_task *task, struct io_resource resource)
{
	static const struct wait_ops ops = { .start = start, .label.kind = "registration" };

	if (!task_begin_wait(task, &ops))
		return -EINVAL;
	*task_state(task, struct change) =
		(struct change){ .job.run = visit, .resource = resource };
	return DGR_PENDING;
}

int64_t dgr_task_register_file(struct dgr_task *task, uint32_t slot, int fd)
{
	return fd < -1 ? -EBADF : begin(task, (struct io_resource){ .slot = slot, .fd = fd });
}

int64_t dgr_task_register_buffer(struct dgr_task *task, uint32_t slot, void *memory, size_t size)
{
	if (!memory != !size)
		return -EINVAL;
	return begin(task, (struct io_resource){
				   .slot = slot, .is_buffer = true, .buffer = { memory, size } });
}
