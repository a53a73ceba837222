/* Reading or writing all of a buffer, over as many operations as that takes. */
#ifndef IO_TRANSFER_H
#define IO_TRANSFER_H

#include "io/io.h"

/* An entry's length has 32 bits, and the kernel moves less than 2 GiB at a time anyway. */
#define TRANSFER_PIECE (1U << 30)

struct io_transfer {
	char *buffer;
	size_t size, moved;
	int64_t offset; /* -1 for the descriptor's own position */
	int fd;
	uint8_t opcode; /* IORING_OP_READ or IORING_OP_WRITE */
};

/* Point @sqe at what is left. Its flags stay as they are. */
static inline void transfer_prepare(const struct io_transfer *transfer, struct io_uring_sqe *sqe)
{
	sqe->opcode = transfer->opcode;
	sqe->fd = transfer->fd;
	sqe->addr = (uintptr_t)transfer->buffer + transfer->moved;
	sqe->len = (uint32_t)MIN(transfer->size - transfer->moved, TRANSFER_PIECE);
	sqe->off =
		transfer->offset < 0 ? OWN_POSITION : (uint64_t)transfer->offset + transfer->moved;
}

/* Count an operation's @result. Returns 1 if another is needed, 0 at the end, or an error. */
static inline int transfer_advance(struct io_transfer *transfer, int result)
{
	if (result < 0)
		return result == -EINTR ? 1 : result;
	transfer->moved += (size_t)result;
	if (transfer->moved == transfer->size)
		return 0;
	return result ? 1 : transfer->opcode == IORING_OP_READ ? 0 : -EIO;
}

#endif
