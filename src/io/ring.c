/* Setting a ring up, and saying why when the host will not allow it. */
#include "io/ring.h"
#include "base/error.h"
#include "base/memory.h"
#include "io/buffers.h"
#include <stdlib.h>
#include <string.h>

/* Newer than the oldest headers that we build with. */
#define FEAT_REG_REG_RING (1U << 13) /* of Linux 6.3 */
#define FEAT_NO_IOWAIT (1U << 17)

/* Unbounded io-wq threads. A terminal or a peer can block one for ever, so there are many. */
#define DEFAULT_WAITING_THREADS 256

static int explain(struct dgr_error *error, int err)
{
	const char *cure = "";

	if (err == -EPERM || err == -EACCES || err == -ENOSYS)
		cure = "; io_uring is forbidden or absent here: allow io_uring_setup, "
		       "io_uring_enter and io_uring_register in the seccomp profile, and set the "
		       "sysctl kernel.io_uring_disabled to 0";
	else if (err == -ENOMEM)
		cure = "; raise the limit on locked memory (ulimit -l, LimitMEMLOCK=) or lower "
		       "ring_entries";
	else if (err == -EINVAL)
		cure = "; dagring needs Linux 6.1 or later";
	else if (err == -EMFILE)
		cure = "; raise the limit on open files (ulimit -n)";
	return error_set(error, err, "cannot set up io_uring: %s%s", dgr_strerror(err), cure);
}

static int register_resources(struct ring *ring, const struct dgr_executor_opts *opts)
{
	int err = 0;

	if (opts->file_count) {
		ring->files = calloc(opts->file_count, sizeof(*ring->files) + sizeof(*ring->slots));
		if (!ring->files)
			return -ENOMEM;
		memcpy(ring->files, opts->files, opts->file_count * sizeof(*ring->files));
		ring->file_count = opts->file_count;
		ring->slots = (uint8_t *)(ring->files + ring->file_count);
		for (uint32_t i = 0; i < ring->file_count; i++)
			ring->slots[i] = ring_describe_file(ring->files[i]);
		err = io_uring_register_files(&ring->uring, opts->files, opts->file_count);
	}
	if (err)
		return error_set(opts->error, err, "cannot register the files: %s",
				 dgr_strerror(err));
	ring->buffer_count = opts->buffer_count;
	if (opts->buffer_count)
		err = io_uring_register_buffers(&ring->uring, opts->buffers, opts->buffer_count);
	if (err)
		return error_set(opts->error, err, "cannot register the buffers: %s; %s",
				 dgr_strerror(err),
				 err == -ENOMEM ? "each worker locks them, so raise the limit on "
						  "locked memory (ulimit -l, LimitMEMLOCK=)"
						: "they must be writable, anonymous memory");
	return 0;
}

/* Older versions of valgrind stop every thread while one waits in io_uring_enter(). */
static bool under_valgrind(void)
{
	const char *preloaded = getenv("LD_PRELOAD");

	return preloaded && strstr(preloaded, "vgpreload");
}

static void fini(struct io *io)
{
	struct ring *ring = ring_of(io);

	if (ring->embedded || !ring->enabled)
		ring_release(ring);
	/* Leak a failed ring if closing it could run its operations here, on freed buffers. */
	if (!ring->embedded || !ring->has_uncanceled)
		io_uring_queue_exit(&ring->uring);
	free(ring->files);
	free(ring);
}

static int init(struct io *io, const struct dgr_executor_opts *opts)
{
	/* Deferred task work: the kernel completes operations only when we enter it, and so never
	 * interrupts a callback. Disabled: the ring then belongs to the thread that enables it. */
	struct io_uring_params params = {
		.flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
			 IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL |
			 IORING_SETUP_R_DISABLED | IORING_SETUP_CQSIZE | IORING_SETUP_CLAMP,
		.cq_entries = 4 * MIN(opts->ring_entries, 1U << 15),
	};
	struct ring *ring = io->state = calloc_aligned(sizeof(*ring));

	if (!ring)
		return -ENOMEM;
	ring->embedded = opts->flags & DGR_EXECUTOR_EMBEDDED;
	ring->limits[0] = opts->io_threads ?: ring->embedded ? 0 : DEFAULT_IO_THREADS;
	ring->limits[1] = opts->io_threads ?: ring->embedded ? 0 : DEFAULT_WAITING_THREADS;
	list_init(&ring->backlog);
	list_init(&ring->sent);
	list_init(&ring->refused);

	int err = io_uring_queue_init_params(opts->ring_entries, &ring->uring, &params);

	if (err) {
		free(ring);
		return explain(opts->error, err);
	}
	io->flag = (const _Atomic unsigned int *)ring->uring.sq.kflags;
	ring->posts_unflagged = !(params.features & FEAT_REG_REG_RING);
	ring->sleeps_inside = params.features & FEAT_NO_IOWAIT && !under_valgrind();
	err = register_resources(ring, opts);
	if (err)
		fini(io);
	return err;
}

static int attach(struct io *io, const cpu_set_t *helper_cpus, struct dgr_error *error)
{
	struct ring *ring = ring_of(io);
	int err = ring_enable(io, helper_cpus);

	if (err)
		return explain(error, err);
	/* This spares each entry to the kernel a look-up. The same thread must undo it. */
	ring->ring_fd_registered = io_uring_register_ring_fd(&ring->uring) == 1;
	return 0;
}

static void detach(struct io *io)
{
	ring_release(ring_of(io));
	if (ring_of(io)->ring_fd_registered)
		io_uring_unregister_ring_fd(&ring_of(io)->uring);
}

/* A ring cannot change threads: the kernel would refuse the new one with this error. */
static void take_over(struct io *io)
{
	if (ring_of(io)->enabled)
		ring_stop_using(io, -EEXIST);
}

static void poll_queue(struct io *io)
{
	if (io_uring_cq_ready(&ring_of(io)->uring) && !ring_of(io)->abandoned)
		io->chores |= IO_UNREAPED;
}

static bool hear_alarm(struct io *io)
{
	return ring_poll(io, RING_POLL_ALARM, io->alarm_fd);
}

static int add_buffer_ring(struct io *io, struct io_uring_buf_ring *ring)
{
	struct io_uring_buf_reg request = { .ring_addr = (uintptr_t)ring,
					    .ring_entries = IO_BUFFER_SLOTS,
					    .bgid = IO_BUFFER_GROUP };

	return io_uring_register_buf_ring(&ring_of(io)->uring, &request, 0);
}

static int set_resource(struct io *io, const struct io_resource *resource)
{
	struct ring *ring = ring_of(io);
	uint32_t slot = resource->slot;

	if (slot >= (resource->is_buffer ? ring->buffer_count : ring->file_count))
		return -EINVAL;

	int count = resource->is_buffer
			    ? io_uring_register_buffers_update_tag(&ring->uring, slot,
								   &resource->buffer, NULL, 1)
			    : io_uring_register_files_update(&ring->uring, slot, &resource->fd, 1);

	if (count > 0 && !resource->is_buffer) {
		ring->files[slot] = resource->fd;
		ring->slots[slot] = ring_describe_file(resource->fd);
	}
	return MIN(count, 0);
}

const struct io_backend ring_backend = {
	.init = init,
	.fini = fini,
	.attach = attach,
	.detach = detach,
	.take_over = take_over,
	.submit = ring_submit,
	.cancel = ring_cancel,
	.flush = ring_flush,
	.reap = ring_reap,
	.add_buffer_ring = add_buffer_ring,
	.poll = poll_queue,
	.set_resource = set_resource,
	.hear_alarm = hear_alarm,
	.sleep = ring_sleep,
	.watch = ring_watch,
	.clear_watched = ring_clear_watched,
};
