/*
 * Changing a registered file or buffer on every worker. A ring obeys only its own, so the change is
 * mailed from one worker to the next. All changes go the same way round, and mail keeps its order,
 * so every worker sees them in one order.
 */
#include "sched/wake.h"
#include "task/wait.h"

struct tour {
	struct job job;
	struct io_resource resource;
	int error;
};

static void visit(struct worker *worker, struct job *job, uint32_t arg)
{
	struct dgr_task *task = task_of_state(job);
	struct tour *tour = task_state(task, struct tour);
	struct io *io = &worker->io;
	uint32_t next = worker->index + 1;

	(void)arg;
	/* What was started before the change means the old one. */
	if (io->unsent)
		io_flush(io);
	tour->resource.is_last = next == worker->sched->count;

	int err = io->backend->set_resource(io, &tour->resource);

	/* Some workers have the new one and some may have lost the old, so all empty the slot. */
	if (err && !tour->error) {
		tour->error = err;
		tour->resource.fd = -1;
		tour->resource.buffer = (struct iovec){ 0 };
		next = 0;
	}
	if (next < worker->sched->count)
		worker_post(worker->sched->workers[next], job);
	else
		task_wake(task, tour->error, worker);
}

static void start(struct dgr_task *task)
{
	worker_post(task_worker(task)->sched->workers[0], &task_state(task, struct tour)->job);
}

static int64_t begin(struct dgr_task *task, struct io_resource resource)
{
	static const struct wait_ops ops = { .start = start, .label.kind = "registration" };

	if (!task_begin_wait(task, &ops))
		return -EINVAL;
	*task_state(task, struct tour) = (struct tour){ .job.run = visit, .resource = resource };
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
