/*
 * A multishot receive into provided buffers. It stays among its descriptor's waiters, and each
 * buffer that it fills is a completion of its own at the next reap.
 */
#include "io/epoll.h"
#include <sys/socket.h>

int call_receive_many(struct call *call)
{
	struct reactor *reactor = call->reactor;
	const struct io_uring_buf_ring *ring = reactor->buffer_ring;
	size_t moved = 0;
	int size;

	/* The descriptor is level-triggered, so it is reported again if anything is left. A receive
	 * keeps its limit in bytes in file_index, which newer kernels call optlen. */
	do {
		if (reactor->buffer_head == ring->tail)
			return reactor->filled_count ? call_wait(call, call->fd, POLLIN) : -ENOBUFS;

		const struct io_uring_buf *buffer =
			&ring->bufs[reactor->buffer_head % IO_BUFFER_SLOTS];

		size = system_call(recvfrom, call->fd, buffer->addr, buffer->len, MSG_DONTWAIT,
				   NULL, NULL);
		if (size <= 0)
			return size == -EAGAIN ? call_wait(call, call->fd, POLLIN) : size;
		reactor->buffer_head++;
		reactor->filled[reactor->filled_count++] =
			(struct filled){ call->op, size, buffer->bid };
		reactor->io->chores |= IO_UNREAPED;
		moved += (size_t)size;
	} while (size == IO_BUFFER_SIZE && moved < call->sqe->file_index);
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
