/*
 * A poller is an epoll set with a timerfd in it, and a task waits for the set to turn readable.
 *
 * A ring's poll on each descriptor would not do. A library closes a descriptor right after it has
 * stopped watching it, and from any worker, while a poll keeps the file open until the worker that
 * submitted it has canceled it.
 */
#include "base/clock.h"
#include "task/wait.h"
#include <dagring/net.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define TIMER (-1) /* stands for its descriptor in an event */
#define MOST_EVENTS 64
/* These have the same values for epoll. */
#define KNOWN_EVENTS (POLLIN | POLLPRI | POLLOUT | POLLERR | POLLHUP | POLLRDHUP)

struct dgr_poller {
	int epoll_fd, timer_fd;
};

struct polling {
	struct io_op op;
	const struct dgr_poller *poller;
	struct pollfd *events;
	size_t count;
};

int dgr_poller_new(struct dgr_poller **out)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = TIMER };
	struct dgr_poller *poller = out ? malloc(sizeof(*poller)) : NULL;

	if (!poller)
		return out ? -ENOMEM : -EINVAL;
	poller->timer_fd = -1;
	if ((poller->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    (poller->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) < 0 ||
	    epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, poller->timer_fd, &event)) {
		int err = -errno;

		dgr_poller_free(poller);
		return err;
	}
	*out = poller;
	return 0;
}

void dgr_poller_free(struct dgr_poller *poller)
{
	if (poller && poller->timer_fd >= 0)
		close(poller->timer_fd);
	if (poller && poller->epoll_fd >= 0)
		close(poller->epoll_fd);
	free(poller);
}

int dgr_poller_watch(struct dgr_poller *poller, int fd, int events)
{
	struct epoll_event event = { .events = (uint32_t)events, .data.fd = fd };

	if (!poller || events & ~KNOWN_EVENTS)
		return -EINVAL;
	if (!epoll_ctl(poller->epoll_fd, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, fd, &event))
		return 0;
	if (errno != ENOENT)
		return -errno;
	return events && epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

int dgr_poller_set_timer(struct dgr_poller *poller, uint64_t delay_ns)
{
	struct itimerspec timer = { 0 };

	if (!poller)
		return -EINVAL;
	/* A time of 0 would stop it. */
	if (delay_ns != DGR_FOREVER)
		timer.it_value = clock_timespec(MAX(delay_ns, 1));
	return timerfd_settime(poller->timer_fd, 0, &timer, NULL) ? -errno : 0;
}

static void start(struct dgr_task *task)
{
	task->op = (struct io_op){ .done = task_op_done };
	io_uring_prep_poll_add(&task->op.sqe, task_state(task, struct polling)->poller->epoll_fd,
			       POLLIN);
	task_submit(task);
}

/* What made the set readable may have been removed, or the timer set again, since. */
static int64_t collect(struct dgr_task *task, int64_t result)
{
	const struct polling *polling = task_state(task, struct polling);
	struct epoll_event ready[MOST_EVENTS];
	uint64_t expirations;
	int64_t kept = 0;

	if (result < 0)
		return result;

	int count = epoll_wait(polling->poller->epoll_fd, ready, (int)polling->count, 0);

	if (count < 0 && errno != EINTR)
		return -errno;
	for (int i = 0; i < count; i++)
		if (ready[i].data.fd != TIMER ||
		    read(polling->poller->timer_fd, &expirations, sizeof(expirations)) > 0)
			polling->events[kept++] =
				(struct pollfd){ .fd = ready[i].data.fd,
						 .revents = (short)ready[i].events };
	return kept ?: DGR_PENDING;
}

int64_t dgr_task_poll(struct dgr_task *task, struct dgr_poller *poller, struct pollfd *events,
		      size_t count)
{
	static const struct wait_ops ops = { .start = start,
					     .interrupt = task_cancel_op,
					     .finish = collect,
					     .uses_io = true,
					     .label = LABEL_OF_FD("poller", struct polling, poller,
								  struct dgr_poller, epoll_fd) };

	if (!poller || !events || !count || !task_begin_wait(task, &ops))
		return -EINVAL;
	*task_state(task, struct polling) = (struct polling){ .poller = poller,
							      .events = events,
							      .count = MIN(count, MOST_EVENTS) };
	return DGR_PENDING;
}
