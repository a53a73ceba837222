/*
 * Reads and writes. How to keep one from blocking depends on what the descriptor is:
 *
 *   a socket           MSG_DONTWAIT
 *   a file or a disk   RWF_NOWAIT for what is in the page cache, and a helper for all else
 *   a pipe or device   RWF_NOWAIT where the kernel allows it, or else call_when_ready()
 */
#include "io/epoll.h"
#include "io/signals.h"
#include "io/vector.h"
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* A terminal that is ready has room for this much. */
#define TERMINAL_ROOM 256

static bool writes(const struct io_uring_sqe *sqe)
{
	return opcode_traits(sqe) & OPCODE_WRITES;
}

static bool is_vectored(const struct io_uring_sqe *sqe)
{
	return opcode_traits(sqe) & OPCODE_VECTORED;
}

static struct vector vector_of(const struct io_uring_sqe *sqe, struct iovec *single)
{
	*single = (struct iovec){ (void *)(uintptr_t)sqe->addr, sqe->len };
	return is_vectored(sqe) ? (struct vector){ single->iov_base, sqe->len }
				: (struct vector){ single, 1 };
}

static bool is_whole(const struct call *call)
{
	struct iovec single;

	return (size_t)call->op->result >= vector_size(vector_of(call->sqe, &single));
}

static int move_at(const struct call *call, struct vector vector, uint64_t offset, int flags)
{
	return result_of(syscall(writes(call->sqe) ? SYS_pwritev2 : SYS_preadv2, call->fd,
				 vector.buffers, vector.count, offset, 0L, flags));
}

/* Move at most @limit of the bytes that are left. A stream has no offset, and ignores it. */
static int move(const struct call *call, size_t limit, int flags)
{
	const struct io_op *op = call->op;
	struct iovec single, slice[SLICE_BUFFERS];
	struct vector vector = vector_of(call->sqe, &single);
	uint64_t offset = call->sqe->off;

	if (op->result || limit != SIZE_MAX)
		vector = vector_slice(vector, (size_t)op->result, limit, slice);
	/* Some devices refuse every flag, and none has a use for those of files. */
	if (op->fd_kind != FD_DEVICE)
		flags |= call->sqe->rw_flags;
	if (offset != OWN_POSITION && op->fd_kind != FD_PIPE) {
		int result = move_at(call, vector, offset + (uint64_t)op->result, flags);

		if (result != -ESPIPE || op->fd_kind == FD_UNKNOWN)
			return result;
	}
	return move_at(call, vector, OWN_POSITION, flags);
}

static int on_socket(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	int flags = MSG_DONTWAIT | (writes(sqe) ? MSG_NOSIGNAL : 0), result;

	if (!writes(sqe) && !sqe->len && call->op->fd_kind == FD_SOCKET)
		return 0;
	if (is_vectored(sqe)) {
		struct msghdr header = { .msg_iov = (void *)(uintptr_t)sqe->addr,
					 .msg_iovlen = (uint16_t)sqe->len };

		result = result_of(writes(sqe) ? sendmsg(call->fd, &header, flags)
					       : recvmsg(call->fd, &header, flags));
	} else {
		result = result_of(syscall(writes(sqe) ? SYS_sendto : SYS_recvfrom, call->fd,
					   sqe->addr, (size_t)sqe->len, flags, NULL, NULL));
	}
	return result == -EAGAIN ? call_wait(call, call->fd, writes(sqe) ? POLLOUT : POLLIN)
				 : result;
}

/* With O_DIRECT, a read waits for the disk whatever its flags. */
static int read_cached(const struct call *call)
{
	if (call->fd != call->reactor->buffered_fd && !(call->sqe->rw_flags & RWF_NOWAIT)) {
		if (fcntl(call->fd, F_GETFL) & O_DIRECT)
			return -EAGAIN;
		call->reactor->buffered_fd = call->fd;
	}
	return move(call, SIZE_MAX, RWF_NOWAIT);
}

/* Linux 5.10 may give 0 for a read with RWF_NOWAIT that is not at the end. */
static bool is_at_end(const struct call *call, const struct stat *status)
{
	off_t offset = call->sqe->off == OWN_POSITION ? lseek(call->fd, 0, SEEK_CUR)
						      : (off_t)call->sqe->off + call->op->result;

	return S_ISREG(status->st_mode) && status->st_size && offset >= status->st_size;
}

/* As in io_uring, a read of a file is short only at the end. */
static int on_file(struct call *call, const struct stat *status)
{
	if (call->on_helper)
		return move(call, SIZE_MAX, 0);
	if (call->sqe->rw_flags & RWF_NOWAIT && !writes(call->sqe))
		return call->op->result ? 0 : move(call, SIZE_MAX, 0);
	if (writes(call->sqe) || call->sqe->flags & IOSQE_ASYNC)
		return CALL_OFFLOAD;

	int result = call->op->result ? 0 : read_cached(call);

	if (result < 0)
		return CALL_OFFLOAD;
	call->op->result += result;
	return is_whole(call) || is_at_end(call, status) ? 0 : CALL_OFFLOAD;
}

/* How much a blocking descriptor that is ready will take. A terminal may expand a newline. */
static size_t sure_room(const struct call *call)
{
	struct iovec single, slice[SLICE_BUFFERS];

	if (call->op->fd_kind == FD_PIPE)
		return PIPE_BUF;
	if (!isatty(call->fd) || !vector_slice(vector_of(call->sqe, &single),
					       (size_t)call->op->result, TERMINAL_ROOM, slice)
					  .count)
		return SIZE_MAX;

	const char *start = slice->iov_base, *newline = memchr(start, '\n', slice->iov_len);

	return newline ? MAX((size_t)(newline - start), 1) : slice->iov_len;
}

static int move_when_ready(struct call *call)
{
	int result;

	if (!call->on_helper || !writes(call->sqe))
		return move(call, SIZE_MAX, 0);
	while ((result = move(call, sure_room(call), 0)) > 0) {
		call->op->result += result;
		if (is_whole(call) || !ready_events(call->fd, POLLOUT))
			return 0;
	}
	return call->op->result ? 0 : result;
}

static int on_stream(struct call *call)
{
	uint32_t events = writes(call->sqe) ? POLLOUT : POLLIN;
	int result = move(call, SIZE_MAX, RWF_NOWAIT);

	if (result == -EOPNOTSUPP && !(call->sqe->rw_flags & RWF_NOWAIT))
		return call->sqe->len ? call_when_ready(call, call->fd, events, move_when_ready)
				      : 0;
	return result == -EAGAIN ? call_wait(call, call->fd, events) : result;
}

static int by_kind(struct call *call)
{
	struct io_op *op = call->op;
	struct signal_guard guard;
	struct stat status = { 0 };

	if (op->fd_kind == FD_UNKNOWN) {
		if (fstat(call->fd, &status))
			return -errno;
		op->fd_kind = S_ISSOCK(status.st_mode)				   ? FD_SOCKET
			      : S_ISFIFO(status.st_mode)			   ? FD_PIPE
			      : S_ISBLK(status.st_mode) || S_ISDIR(status.st_mode) ? FD_FILE
			      : S_ISREG(status.st_mode)				   ? FD_FILE
										   : FD_DEVICE;
	}
	if (op->fd_kind == FD_FILE)
		return on_file(call, &status);
	if (op->result)
		return 0;
	if (op->fd_kind == FD_SOCKET)
		return call->sqe->off && call->sqe->off != OWN_POSITION ? -ESPIPE : on_socket(call);
	if (!writes(call->sqe) || !call->reactor->guards_signals || call->on_helper)
		return on_stream(call);
	signals_hold(&guard);

	int result = on_stream(call);

	signals_release(&guard);
	return result;
}

/* The two commonest cases are tried before asking what the descriptor is. */
static int transfer(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	int result;

	if (call->op->fd_kind != FD_UNKNOWN || !sqe->len)
		return by_kind(call);
	if (!sqe->off || sqe->off == OWN_POSITION) {
		if ((result = on_socket(call)) != -ENOTSOCK)
			return result;
	} else if (!writes(sqe) && !(sqe->flags & IOSQE_ASYNC) &&
		   (result = read_cached(call)) > 0) {
		call->op->result = result;
		if (is_whole(call))
			return 0;
	}
	return by_kind(call);
}

int call_transfer(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;

	if (is_vectored(sqe) && sqe->len > IOV_MAX)
		return -EINVAL;
	if (sqe->len && !sqe->addr)
		return -EFAULT;

	int result = transfer(call);

	return result == CALL_WAIT && sqe->rw_flags & RWF_NOWAIT ? -EAGAIN : result;
}
