/*
 * What the library knows of each io_uring operation, as of liburing 2.14, in one table.
 *
 * A callback's entry may go to any worker's ring, and has one completion, of which the task sees
 * only the result. What cannot work so is refused, as is whatever the table does not list.
 */
#ifndef IO_OPCODES_H
#define IO_OPCODES_H

#include <liburing.h>
#include <stdbool.h>

/* Newer than the oldest headers that we build with. */
enum {
	OP_READ_MULTISHOT = 49,
	OP_WAITID,
	OP_FUTEX_WAIT,
	OP_FUTEX_WAKE,
	OP_FUTEX_WAITV,
	OP_FIXED_FD_INSTALL,
	OP_FTRUNCATE,
	OP_BIND,
	OP_LISTEN,
	OP_RECV_ZC,
	OP_EPOLL_WAIT,
	OP_READV_FIXED,
	OP_WRITEV_FIXED,
	OP_PIPE,
	OP_NOP128,
	OP_URING_CMD128,
	OPCODES
};

enum opcode_trait {
	OPCODE_ALLOWED = 1 << 0,  /* a callback may start it */
	OPCODE_ONE_RING = 1 << 1, /* but only if the executor was asked for one worker */
	OPCODE_HAS_SLOT = 1 << 2, /* the same, if file_index names a slot among the fixed files */
	OPCODE_READS = 1 << 3,	  /* as read(2) does: from a descriptor of any kind, at `off` */
	OPCODE_WRITES = 1 << 4,
	OPCODE_VECTORED = 1 << 5, /* with either of those: addr and len are an array of iovecs */
	OPCODE_SPLICES = 1 << 6,  /* from splice_fd_in to fd */
	OPCODE_POLLS = 1 << 7,	  /* it waits until fd is ready, and needs no thread for that */
	OPCODE_RESTARTS = 1 << 8, /* after -EINTR it has done nothing, and can be sent again */
};

struct opcode {
	uint16_t traits;
	uint16_t ioprio; /* the bits that a callback may set there */
	uint32_t flags;	 /* and in the operation's own flags, such as rw_flags or msg_flags */
};

extern const struct opcode opcodes[OPCODES];

static inline unsigned int opcode_traits(const struct io_uring_sqe *sqe)
{
	return sqe->opcode < OPCODES ? opcodes[sqe->opcode].traits : 0;
}

/* Whether a callback may start @sqe. With @one_ring, the executor was asked for one worker. */
bool opcode_is_allowed(const struct io_uring_sqe *sqe, bool one_ring);

#endif
