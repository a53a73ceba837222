/*
 * The operations that wait for each descriptor, and its entry in the epoll set.
 *
 * A program may close a descriptor between operations, and get the same number for another file.
 * Nothing tells us so. Each wait therefore arms its descriptor afresh, for one event. An event may
 * be left from an operation that was canceled, and then costs a try that finds nothing.
 *
 * Those that go on waiting after an event are armed edge-triggered. The event may be one that lasts
 * and is of no use to them, such as POLLERR for a queued timestamp, and would otherwise repeat.
 * That also spares the kernel a second poll of the descriptor for each event. Only a reader that
 * may have left something is level-triggered, which is cheaper than a call that finds nothing.
 */
#include "io/epoll.h"
#include <sys/epoll.h>

/* The table grows by pages, since the lists' heads must not move. */
#define PAGE_FDS 64

struct waiters *waiters_of(const struct reactor *reactor, int fd)
{
	return &reactor->pages.items[fd / PAGE_FDS][fd % PAGE_FDS];
}

static bool make_page(struct reactor *reactor, size_t index)
{
	while (reactor->pages.count <= index) {
		if (!array_reserve(&reactor->pages, 1))
			return false;
		*array_push(&reactor->pages) = NULL;
	}
	if (reactor->pages.items[index])
		return true;

	struct waiters *page = reactor->pages.items[index] = calloc(PAGE_FDS, sizeof(*page));

	for (int i = 0; page && i < PAGE_FDS; i++)
		for (int list = 0; list < WAIT_LISTS; list++)
			list_init(&page[i].lists[list]);
	return page;
}

static int arm(const struct reactor *reactor, int fd, uint32_t events)
{
	struct waiters *waiters = waiters_of(reactor, fd);
	struct epoll_event event = { .events = events, .data.fd = fd };

	if (!list_empty(&waiters->lists[WAIT_READ]))
		event.events |= events & EPOLLET ? EPOLLIN | EPOLLRDHUP | EPOLLPRI : EPOLLIN;
	if (!list_empty(&waiters->lists[WAIT_WRITE]))
		event.events |= EPOLLOUT;
	if (!list_empty(&waiters->lists[WAIT_POLL]))
		event.events |= waiters->poll_events;

	int err = waiters->added
			  ? system_call(epoll_ctl, reactor->epoll_fd, EPOLL_CTL_MOD, fd, &event)
			  : -ENOENT;

	if (err == -ENOENT)
		err = system_call(epoll_ctl, reactor->epoll_fd, EPOLL_CTL_ADD, fd, &event);
	waiters->added |= !err;
	waiters->trigger = events & (EPOLLET | EPOLLONESHOT);
	/* The file cannot be polled, so the event would never come. */
	return err == -EPERM ? -EINVAL : err;
}

int waiters_rearm(const struct reactor *reactor, int fd, bool may_be_ready)
{
	const struct waiters *waiters = waiters_of(reactor, fd);
	uint32_t trigger = EPOLLONESHOT;

	for (int list = 0; list < WAIT_LISTS; list++)
		trigger = list_empty(&waiters->lists[list]) ? trigger : EPOLLET;
	if (may_be_ready)
		trigger = 0;
	return trigger == waiters->trigger ? 0 : arm(reactor, fd, trigger);
}

struct list *waiters_join(struct reactor *reactor, const struct call *call, int *err)
{
	*err = make_page(reactor, (size_t)call->wait_fd / PAGE_FDS)
		       ? arm(reactor, call->wait_fd, call->wait_events | EPOLLONESHOT)
		       : -ENOMEM;
	if (*err)
		return NULL;

	struct waiters *waiters = waiters_of(reactor, call->wait_fd);

	if (call->sqe->opcode != IORING_OP_POLL_ADD)
		return &waiters->lists[call->wait_events & POLLOUT ? WAIT_WRITE : WAIT_READ];
	if (list_empty(&waiters->lists[WAIT_POLL]))
		waiters->poll_events = 0;
	waiters->poll_events |= call->wait_events;
	return &waiters->lists[WAIT_POLL];
}
