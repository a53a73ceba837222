/* What the back ends share: the wake-up, the alarm, and the descriptor that a host polls. */
#include "io/io.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/tuning.h"
#include "io/buffers.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

static void close_descriptors(const struct io *io)
{
	const int fds[] = { io->poll_fd, io->alarm_fd, io->wake_fd };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
}

int io_init(struct io *io, const struct io_backend *backend, const struct io *first,
	    const struct dgr_executor_opts *opts, const cpu_set_t *cpus, size_t cpus_size)
{
	int err;

	*io = (struct io){
		.backend = backend,
		.retry_ns = DGR_FOREVER,
		.alarm_ns = DGR_FOREVER,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.alarm_fd = -1,
		.poll_fd = -1,
		.cpus = cpus,
		.cpus_size = cpus_size,
		.first = first ?: io,
	};
	timers_init(&io->timers);
	if (io->wake_fd >= 0)
		io->alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (io->alarm_fd < 0)
		err = error_set(opts->error, -errno, "cannot open a worker's descriptors: %s%s",
				dgr_strerror(-errno),
				errno == EMFILE ? "; raise the limit on open files (ulimit -n)"
						: "");
	else
		err = backend->init(io, opts);
	if (err)
		close_descriptors(io);
	return err;
}

void io_fini(struct io *io)
{
	invariant(!load(&io->in_flight, relaxed));
	io->backend->fini(io);
	io_buffers_fini(io);
	close_descriptors(io);
}

void io_note_alarm(struct io *io, uint64_t now_ns)
{
	if (load(&io->alarm_ns, relaxed) > now_ns)
		return;
	store(&io->alarm_ns, DGR_FOREVER, relaxed);
	io->alarm_has_rung = true;
	io->chores |= IO_TIMERS;
}

void io_expire(struct io *io, uint64_t now_ns)
{
	io_note_alarm(io, now_ns);
	timers_fire(&io->timers, now_ns, io);
	if (unlikely(io->retry_ns <= now_ns))
		io_flush(io);
}

void io_set_alarm(struct io *io, uint64_t deadline_ns)
{
	struct itimerspec alarm = { 0 };

	if (load(&io->alarm_ns, relaxed) <= deadline_ns && !io->alarm_has_rung)
		return;
	if (deadline_ns != DGR_FOREVER) {
		alarm.it_value = clock_timespec(deadline_ns);
		io->alarm_is_heard = io->backend->hear_alarm(io);
	}
	timerfd_settime(io->alarm_fd, TFD_TIMER_ABSTIME, &alarm, NULL);
	io->alarm_has_rung = false;
	/* Sequentially consistent: pairs with watchdog_deadline() in sched/idle.c. Either a worker
	 * that parks sees this, or we see it parked. */
	store(&io->alarm_ns, deadline_ns, seq_cst);
}

void io_cover_timers(struct io *io, uint64_t now_ns)
{
	uint64_t deadline_ns = io_deadline(io);

	/* The slack bounds how often the alarm is set, however dense the timers. */
	if (add_saturating(deadline_ns, SLICE_NS) < load(&io->alarm_ns, relaxed))
		io_set_alarm(io, MAX(deadline_ns, now_ns + SLICE_NS));
	io->chores &= ~(IO_TIMERS | IO_CLOCK);
	if (!io->alarm_is_heard && deadline_ns != DGR_FOREVER)
		io->chores |= IO_CLOCK;
}

void io_wake(struct io *io)
{
	eventfd_write(io->wake_fd, 1);
}

void io_clear_wake(struct io *io)
{
	eventfd_t count;

	eventfd_read(io->wake_fd, &count);
}

int io_watch(struct io *io, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events };

	return epoll_ctl(io->poll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

int io_poll_fd(struct io *io)
{
	if (io->poll_fd >= 0)
		return io->poll_fd;
	io->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (io->poll_fd < 0)
		return -errno;

	int err = io_watch(io, io->wake_fd, EPOLLIN)
			  ?: io_watch(io, io->alarm_fd, EPOLLIN) ?: io->backend->watch(io);

	if (!err)
		return io->poll_fd;
	close(io->poll_fd);
	io->poll_fd = -1;
	return err;
}
