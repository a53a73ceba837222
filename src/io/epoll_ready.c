/*
 * Polls, and calls that have no flag to keep them from blocking.
 *
 * Unless its descriptor has O_NONBLOCK, such a call is made on a helper, once the descriptor is
 * ready. Nothing can interrupt it there. So a helper first claims the descriptor, and then checks
 * again: only a thread outside the executor can now take what it came for.
 */
#include "io/epoll.h"
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

struct claim {
	struct list link;
	int fd;
	uint32_t events;
};

uint32_t ready_events(int fd, uint32_t events)
{
	struct pollfd entry = { .fd = fd, .events = (short)events };

	return poll(&entry, 1, 0) > 0 ? (uint16_t)entry.revents : 0;
}

int call_poll(struct call *call)
{
	/* Multishot, or an update of another poll. */
	if (call->sqe->len)
		return -EOPNOTSUPP;

	uint32_t wanted = poll_events_of(call->sqe), events = ready_events(call->fd, wanted);

	if (events & POLLNVAL)
		return -EBADF;
	return events ? (int)events : call_wait(call, call->fd, wanted);
}

static bool take_claim(struct reactor_shared *shared, struct claim *claim)
{
	bool is_free = true;

	lock_acquire(&shared->lock);
	list_for_each(link, &shared->claims) {
		const struct claim *other = container_of(link, struct claim, link);

		is_free &= other->fd != claim->fd || other->events != claim->events;
	}
	if (is_free)
		list_append(&shared->claims, &claim->link);
	lock_release(&shared->lock);
	return is_free;
}

static int call_claimed(struct call *call, int fd, uint32_t events, call_fn *fn)
{
	struct reactor_shared *shared = call->reactor->shared;
	struct claim claim = { .fd = fd, .events = events };

	if (!take_claim(shared, &claim))
		return CALL_OFFLOAD;

	int result = ready_events(fd, events) ? fn(call) : -EAGAIN;

	lock_acquire(&shared->lock);
	list_remove(&claim.link);
	lock_release(&shared->lock);
	return result;
}

static bool is_open_for(int flags, uint32_t events)
{
	return flags >= 0 && (flags & O_ACCMODE) != (events & POLLIN ? O_WRONLY : O_RDONLY);
}

int call_when_ready(struct call *call, int fd, uint32_t events, call_fn *fn)
{
	int flags = fcntl(fd, F_GETFL), result;

	if (!is_open_for(flags, events))
		return -EBADF;
	if (flags & O_NONBLOCK)
		result = fn(call);
	else if (!ready_events(fd, events))
		result = -EAGAIN;
	else
		result = call->on_helper ? call_claimed(call, fd, events, fn) : CALL_OFFLOAD;
	return result == -EAGAIN ? call_wait(call, fd, events) : result;
}

/* A socket that is ready has about a third of its buffer free, and blocks if it is given more. */
static size_t room_in(int fd)
{
	int size;

	if (fcntl(fd, F_GETFL) & O_NONBLOCK ||
	    getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){ sizeof(size) }))
		return SIZE_MAX;
	return (size_t)size / 4;
}

static int splice_now(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	uint32_t flags = (sqe->splice_flags & ~SPLICE_F_FD_IN_FIXED) | SPLICE_F_NONBLOCK;
	int64_t from = (int64_t)sqe->splice_off_in, to = (int64_t)sqe->off;
	size_t size = room_in(call->fd);

	size = MIN(size, sqe->len);
	if (sqe->opcode == IORING_OP_TEE)
		return system_call(tee, call->source_fd, call->fd, size, flags);
	return system_call(splice, call->source_fd, from == -1 ? NULL : &from, call->fd,
			   to == -1 ? NULL : &to, size, flags);
}

/* Both ends were ready, so -EAGAIN means that another reader or writer came first. */
static int splice_or_offload(struct call *call)
{
	int result = splice_now(call);

	return result == -EAGAIN ? CALL_OFFLOAD : result;
}

/* One end must be a pipe. The flag keeps that from blocking, but not a socket or a device. */
int call_splice(struct call *call)
{
	struct stat from, to;
	int result;

	if (fstat(call->source_fd, &from) || fstat(call->fd, &to))
		return -EBADF;
	if (!call->sqe->len)
		return 0;
	if (!is_open_for(fcntl(call->source_fd, F_GETFL), POLLIN) ||
	    !is_open_for(fcntl(call->fd, F_GETFL), POLLOUT))
		return -EBADF;
	if (!S_ISFIFO(from.st_mode) && !S_ISFIFO(to.st_mode))
		return -EINVAL;
	if (!ready_events(call->source_fd, POLLIN))
		result = call_wait(call, call->source_fd, POLLIN);
	else if (!ready_events(call->fd, POLLOUT))
		result = call_wait(call, call->fd, POLLOUT);
	else if (!call->on_helper)
		result = CALL_OFFLOAD;
	else if (S_ISSOCK(from.st_mode) || S_ISCHR(from.st_mode))
		result = call_when_ready(call, call->source_fd, POLLIN, splice_now);
	else if (S_ISSOCK(to.st_mode) || S_ISCHR(to.st_mode))
		result = call_when_ready(call, call->fd, POLLOUT, splice_now);
	else
		result = splice_or_offload(call);
	if (result == CALL_WAIT && (call->sqe->splice_flags & SPLICE_F_NONBLOCK ||
				    fcntl(call->wait_fd, F_GETFL) & O_NONBLOCK))
		return -EAGAIN;
	return result;
}
