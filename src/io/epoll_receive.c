/*
 * A multishot receive into provided buffers. It stays among its descriptor's waiters, and each
 * buffer that it fills is a completion of its own at the next reap.
 */
#include "io/epoll.h"
#include <netinet/in.h>

static bool is_tcp(const struct call *call)
{
	struct io_op *op = call->op;

	if (unlikely(op->fd_kind == FD_UNKNOWN))
		op->fd_kind =
			socket_option(call->fd, SO_PROTOCOL) == IPPROTO_TCP ? FD_TCP : FD_SOCKET;
	return op->fd_kind == FD_TCP;
}

/*
 * Whether a read that gave @result has left nothing. TCP stops short of what it has only at urgent
 * data, an error or the end. An edge-triggered event tells of each of those; after any other try,
 * arming for edges reports them. A Unix socket also stops at passed descriptors, and nothing tells.
 */
static bool has_drained(const struct call *call, int result)
{
	if (result == -EAGAIN)
		return !(call->events & POLLPRI);
	return result < (int)IO_BUFFER_SIZE && !(call->events & ~(uint32_t)(POLLIN | POLLOUT)) &&
	       is_tcp(call);
}

int call_receive_many(struct call *call)
{
	struct reactor *reactor = call->reactor;
	const struct io_uring_buf_ring *ring = reactor->buffer_ring;
	size_t moved = 0;
	int size = IO_BUFFER_SIZE;

	if (reactor->buffer_head == ring->tail && !reactor->filled_count)
		return -ENOBUFS;
	/* A receive keeps its limit in bytes in file_index, which newer kernels call optlen. */
	while (size == IO_BUFFER_SIZE && reactor->buffer_head != ring->tail &&
	       moved < (call->sqe->file_index ?: 1)) {
		const struct io_uring_buf *buffer =
			&ring->bufs[reactor->buffer_head % IO_BUFFER_SLOTS];

		size = system_call(recvfrom, call->fd, buffer->addr, buffer->len, MSG_DONTWAIT,
				   NULL, NULL);
		if (size == -EAGAIN)
			break;
		if (size <= 0)
			return size;
		reactor->buffer_head++;
		reactor->filled[reactor->filled_count++] =
			(struct filled){ call->op, size, buffer->bid };
		reactor->io->chores |= IO_UNREAPED;
		moved += (size_t)size;
	}
	call->may_be_ready = !has_drained(call, size);
	return call_wait(call, call->fd, POLLIN);
}

bool receive_complete_filled(struct io *io)
{
	struct reactor *reactor = reactor_of(io);
	uint32_t count = reactor->filled_count;

	/* What these calls submit is only queued, so nothing is filled meanwhile. */
	for (const struct filled *filled = reactor->filled; filled < reactor->filled + count;
	     filled++)
		io_complete(io, filled->op, filled->size,
			    IORING_CQE_F_MORE | IORING_CQE_F_BUFFER |
				    (uint32_t)filled->id << IORING_CQE_BUFFER_SHIFT);
	reactor->filled_count = 0;
	return count;
}
