/* Setting the epoll back end up, and its table of functions. */
#include "io/epoll.h"
#include "base/error.h"
#include <string.h>
#include <sys/epoll.h>

static void fini(struct io *io)
{
	struct reactor *reactor = reactor_of(io);

	blocking_fini(&reactor->helpers);
	if (reactor->epoll_fd >= 0)
		close(reactor->epoll_fd);
	for (size_t i = 0; i < reactor->pages.count; i++)
		free(reactor->pages.items[i]);
	free(reactor->pages.items);
	shared_unref(reactor->shared);
	free(reactor);
}

static int add_own(const struct reactor *reactor, int fd, int data)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = data };

	return result_of(epoll_ctl(reactor->epoll_fd, EPOLL_CTL_ADD, fd, &event));
}

static int open_set(struct io *io, struct dgr_error *error)
{
	struct reactor *reactor = reactor_of(io);
	int err = reactor->epoll_fd = result_of(epoll_create1(EPOLL_CLOEXEC));

	if (err >= 0)
		err = add_own(reactor, io->wake_fd, EVENT_WAKE)
			      ?: add_own(reactor, io->alarm_fd, EVENT_ALARM);
	if (!err)
		return 0;
	return error_set(error, err, "cannot set up epoll: %s%s", dgr_strerror(err),
			 err == -EMFILE ? "; raise the limit on open files (ulimit -n)" : "");
}

static int init(struct io *io, const struct dgr_executor_opts *opts)
{
	struct reactor *reactor = io->state = calloc_aligned(sizeof(*reactor) + io->cpus_size);

	if (!reactor)
		return -ENOMEM;
	io->flag = &reactor->flag;
	reactor->io = io;
	reactor->buffered_fd = -1;
	reactor->guards_signals = opts->flags & DGR_EXECUTOR_EMBEDDED;
	reactor->helper_cpus = memcpy(reactor + 1, io->cpus, io->cpus_size);
	list_init(&reactor->queued);
	list_init(&reactor->ended);
	blocking_init(&reactor->helpers, opts->io_threads ?: DEFAULT_IO_THREADS,
		      reactor->helper_cpus, io->cpus_size);
	reactor->helpers.name = "dagring/io";

	int err = open_set(io, opts->error);

	if (!err && io->first != io) {
		reactor->shared = reactor_of(io->first)->shared;
		reactor->shared->users++;
	} else if (!err) {
		err = shared_new(opts, &reactor->shared);
	}
	if (err)
		fini(io);
	return err;
}

static int attach(struct io *io, const cpu_set_t *helper_cpus, struct dgr_error *error)
{
	(void)error;
	memcpy(reactor_of(io)->helper_cpus, helper_cpus, io->cpus_size);
	return 0;
}

static bool hear_alarm(struct io *io)
{
	(void)io;
	return false;
}

static int watch(struct io *io)
{
	return io_watch(io, reactor_of(io)->epoll_fd, EPOLLIN);
}

static int add_buffer_ring(struct io *io, struct io_uring_buf_ring *ring)
{
	reactor_of(io)->buffer_ring = ring;
	return 0;
}

static void rest(struct io *io)
{
	reactor_of(io)->resting = true;
}

static void do_nothing(struct io *io)
{
	(void)io;
}

const struct io_backend epoll_backend = {
	.init = init,
	.fini = fini,
	.attach = attach,
	.detach = do_nothing,
	.take_over = do_nothing,
	.submit = reactor_submit,
	.cancel = reactor_cancel,
	.flush = reactor_flush,
	.reap = reactor_reap,
	.add_buffer_ring = add_buffer_ring,
	.poll = reactor_poll,
	.set_resource = reactor_set_resource,
	.hear_alarm = hear_alarm,
	.sleep = reactor_sleep,
	.watch = watch,
	.clear_watched = rest,
};
