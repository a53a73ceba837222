/* Which function tries each opcode, and the descriptors that it is given. */
#include "io/epoll.h"
#include <sys/socket.h>

#define KNOWN_FLAGS (IOSQE_FIXED_FILE | IOSQE_ASYNC | IOSQE_BUFFER_SELECT)

static int call_nop(struct call *call)
{
	return call->sqe->rw_flags ? -EOPNOTSUPP : 0;
}

static int call_timeout(struct call *call)
{
	(void)call;
	return CALL_OFFLOAD;
}

static int call_socket(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;

	if (sqe->file_index && sqe->off & SOCK_CLOEXEC)
		return -EINVAL;
	return system_call(socket, sqe->fd, (int)sqe->off | (sqe->file_index ? SOCK_CLOEXEC : 0),
			   sqe->len);
}

static int call_shutdown(struct call *call)
{
	return system_call(shutdown, call->fd, call->sqe->len);
}

static int call_epoll_ctl(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;

	return system_call(epoll_ctl, sqe->fd, sqe->len, (int)sqe->off, sqe->addr);
}

static const struct {
	call_fn *fn;
	bool takes_file; /* its fd may be a fixed file */
} calls[] = {
	[IORING_OP_NOP] = { call_nop, false },
	[IORING_OP_READ] = { call_transfer, true },
	[IORING_OP_READV] = { call_transfer, true },
	[IORING_OP_READ_FIXED] = { call_transfer, true },
	[IORING_OP_WRITE] = { call_transfer, true },
	[IORING_OP_WRITEV] = { call_transfer, true },
	[IORING_OP_WRITE_FIXED] = { call_transfer, true },
	[IORING_OP_SPLICE] = { call_splice, true },
	[IORING_OP_TEE] = { call_splice, true },

	[IORING_OP_POLL_ADD] = { call_poll, true },
	[IORING_OP_EPOLL_CTL] = { call_epoll_ctl, false },
	[IORING_OP_TIMEOUT] = { call_timeout, false },

	[IORING_OP_SOCKET] = { call_socket, false },
	[IORING_OP_ACCEPT] = { call_accept, true },
	[IORING_OP_CONNECT] = { call_connect, true },
	[IORING_OP_SEND] = { call_message, true },
	[IORING_OP_SENDMSG] = { call_message, true },
	[IORING_OP_RECV] = { call_message, true },
	[IORING_OP_RECVMSG] = { call_message, true },
	[IORING_OP_SHUTDOWN] = { call_shutdown, true },

	[IORING_OP_OPENAT] = { call_open, false },
	[IORING_OP_OPENAT2] = { call_open, false },
	[IORING_OP_CLOSE] = { call_close, false },
	[IORING_OP_FILES_UPDATE] = { call_files_update, false },
	[IORING_OP_FSYNC] = { call_on_file, true },
	[IORING_OP_SYNC_FILE_RANGE] = { call_on_file, true },
	[IORING_OP_FALLOCATE] = { call_on_file, true },
	[IORING_OP_FADVISE] = { call_on_file, true },
	[IORING_OP_MADVISE] = { call_on_file, false },
	[IORING_OP_STATX] = { call_on_file, false },
	[IORING_OP_RENAMEAT] = { call_on_file, false },
	[IORING_OP_UNLINKAT] = { call_on_file, false },
	[IORING_OP_MKDIRAT] = { call_on_file, false },
	[IORING_OP_SYMLINKAT] = { call_on_file, false },
	[IORING_OP_LINKAT] = { call_on_file, false },
	[IORING_OP_SETXATTR] = { call_on_file, false },
	[IORING_OP_GETXATTR] = { call_on_file, false },
	[IORING_OP_FSETXATTR] = { call_on_file, true },
	[IORING_OP_FGETXATTR] = { call_on_file, true },
};

int call_prepare(struct call *call, struct reactor *reactor, struct io_op *op)
{
	const struct io_uring_sqe *sqe = &op->sqe;

	*call = (struct call){ op, sqe, reactor, sqe->fd, .source_fd = sqe->splice_fd_in };
	if (unlikely(sqe->opcode >= ARRAY_SIZE(calls) || !calls[sqe->opcode].fn ||
		     sqe->flags & ~KNOWN_FLAGS))
		return -EOPNOTSUPP;
	if (!calls[sqe->opcode].takes_file)
		return sqe->flags & IOSQE_FIXED_FILE && sqe->opcode != IORING_OP_NOP ? -EBADF : 0;

	int err = 0;

	if (sqe->flags & IOSQE_FIXED_FILE)
		err = fixed_hold_file(reactor->shared, op, HOLDS_FILE);
	if (calls[sqe->opcode].fn == call_splice && sqe->splice_flags & SPLICE_F_FD_IN_FIXED)
		err = err ?: fixed_hold_file(reactor->shared, op, HOLDS_SOURCE);
	if (sqe->opcode == IORING_OP_READ_FIXED || sqe->opcode == IORING_OP_WRITE_FIXED)
		err = err ?: fixed_hold_buffer(reactor->shared, op);
	call->fd = sqe->fd;
	call->source_fd = sqe->splice_fd_in;
	return call->fd < 0 ? -EBADF : err;
}

int call_try(struct call *call)
{
	return calls[call->sqe->opcode].fn(call);
}
