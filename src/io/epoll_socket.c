/* Sending, receiving, accepting and connecting, on sockets that may or may not have O_NONBLOCK. */
#include "io/epoll.h"
#include "io/vector.h"
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>

static bool sends(const struct io_uring_sqe *sqe)
{
	return sqe->opcode == IORING_OP_SEND || sqe->opcode == IORING_OP_SENDMSG;
}

static struct msghdr *header_of(const struct io_uring_sqe *sqe)
{
	return sqe->opcode == IORING_OP_SEND || sqe->opcode == IORING_OP_RECV
		       ? NULL
		       : (struct msghdr *)(uintptr_t)sqe->addr;
}

static struct vector vector_of(const struct msghdr *header)
{
	return (struct vector){ header->msg_iov, (size_t)header->msg_iovlen };
}

/* The address and the control data go with the first bytes only. */
ALWAYS_INLINE int move_some(const struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	struct msghdr *header = header_of(sqe), rest;
	uint32_t flags = sqe->msg_flags | MSG_DONTWAIT | (sends(sqe) ? MSG_NOSIGNAL : 0);
	size_t moved = (size_t)call->op->result, left = MIN(sqe->len, MAX_RW_COUNT) - moved;
	struct iovec slice[SLICE_BUFFERS];

	if (sqe->opcode == IORING_OP_RECV)
		return system_call(recvfrom, call->fd, sqe->addr + moved, left, flags, NULL, NULL);
	if (sqe->opcode == IORING_OP_SEND)
		return system_call(sendto, call->fd, sqe->addr + moved, left, flags, sqe->addr2,
				   sqe->addr_len);
	if (moved && header) {
		struct vector vector = vector_slice(vector_of(header), moved, SIZE_MAX, slice);

		rest = (struct msghdr){ .msg_iov = slice, .msg_iovlen = (uint8_t)vector.count };
		header = &rest;
	}
	return result_of(sends(sqe) ? sendmsg(call->fd, header, (int)flags)
				    : recvmsg(call->fd, header, (int)flags));
}

static bool wants_more(const struct call *call, int moved)
{
	const struct io_uring_sqe *sqe = call->sqe;
	const struct msghdr *header = header_of(sqe);

	if ((sqe->msg_flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL)
		return false;
	return (size_t)total_of(call->op, moved) <
		       (header ? vector_size(vector_of(header)) : MIN(sqe->len, MAX_RW_COUNT)) &&
	       socket_option(call->fd, SO_TYPE) == SOCK_STREAM;
}

int call_message(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	int result;

	if (is_multishot_receive(sqe))
		return call_receive_many(call);
	if (sqe->ioprio & ~IORING_RECVSEND_POLL_FIRST)
		return -EOPNOTSUPP;
	while ((result = move_some(call)) > 0 && wants_more(call, result))
		call->op->result += result;
	if (result != -EAGAIN || sqe->msg_flags & MSG_DONTWAIT)
		return result;
	return call_wait(call, call->fd,
			 sends(sqe)			 ? POLLOUT
			 : sqe->msg_flags & MSG_ERRQUEUE ? POLLERR
							 : POLLIN);
}

static int accept_now(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;

	return system_call(accept4, call->fd, sqe->addr, sqe->addr2,
			   sqe->accept_flags | (sqe->file_index ? SOCK_CLOEXEC : 0));
}

int call_accept(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;

	/* A multishot operation may end with any completion. This one ends with its first. */
	if (sqe->ioprio & ~IORING_ACCEPT_MULTISHOT)
		return -EOPNOTSUPP;
	if (sqe->accept_flags & ~(uint32_t)(SOCK_NONBLOCK | (sqe->file_index ? 0 : SOCK_CLOEXEC)))
		return -EINVAL;
	/* On anything but a listener it fails at once. */
	if (socket_option(call->fd, SO_ACCEPTCONN) <= 0)
		return accept_now(call);
	return call_when_ready(call, call->fd, POLLIN, accept_now);
}

static int connect_now(const struct call *call)
{
	return system_call(connect, call->fd, call->sqe->addr, (int)call->sqe->off);
}

/*
 * A blocking connect obeys the send timeout, and then goes on in the background. The shortest
 * timeout is one tick of the kernel's clock, which is the most that the helper waits.
 */
static int connect_briefly(const struct call *call)
{
	struct timeval own, brief = { .tv_usec = 1 };

	if (getsockopt(call->fd, SOL_SOCKET, SO_SNDTIMEO, &own, &(socklen_t){ sizeof(own) }) ||
	    setsockopt(call->fd, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)))
		return -errno;

	int result = connect_now(call);

	setsockopt(call->fd, SOL_SOCKET, SO_SNDTIMEO, &own, sizeof(own));
	/* A local listener's backlog is full, and no event tells when it has room. */
	return result == -EAGAIN || result == -EINTR ? CALL_OFFLOAD : result;
}

int call_connect(struct call *call)
{
	int result;

	/* FD_SOCKET marks an attempt under way. If that failed, connect() would start over. */
	if (call->op->fd_kind == FD_SOCKET)
		result = ready_events(call->fd, POLLOUT) ? -abs(socket_option(call->fd, SO_ERROR))
							 : -EINPROGRESS;
	else if (fcntl(call->fd, F_GETFL) & O_NONBLOCK)
		result = connect_now(call);
	else
		result = call->on_helper ? connect_briefly(call) : CALL_OFFLOAD;
	if (result != -EINPROGRESS && result != -EALREADY)
		return result;
	call->op->fd_kind = FD_SOCKET;
	return call_wait(call, call->fd, POLLOUT);
}
