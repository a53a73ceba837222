/* Operations on files and paths. Any of them may wait for a disk, so they are made on a helper. */
#include "io/epoll.h"
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

static int open_with(const struct io_uring_sqe *sqe, struct open_how how, uint64_t more_flags)
{
	how.flags |= more_flags | (sqe->file_index ? O_CLOEXEC : 0);
	if (sqe->opcode == IORING_OP_OPENAT2)
		return system_call(openat2, sqe->fd, sqe->addr, &how, sizeof(how));
	return system_call(openat, sqe->fd, sqe->addr, (int)how.flags, (int)how.mode);
}

/* As in io_uring, an open that changes nothing does not wait for the other end of a FIFO. */
int call_open(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	struct open_how how = { .flags = sqe->open_flags, .mode = sqe->len };

	if (!call->on_helper)
		return CALL_OFFLOAD;
	if (sqe->opcode == IORING_OP_OPENAT2) {
		if (sqe->len < sizeof(how) || !sqe->off)
			return sqe->len < sizeof(how) ? -EINVAL : -EFAULT;
		memcpy(&how, (void *)(uintptr_t)sqe->off, sizeof(how));
	}
	if (sqe->file_index && how.flags & O_CLOEXEC)
		return -EINVAL;
	if (how.flags & (O_CREAT | O_TRUNC | O_PATH | O_NONBLOCK | O_DIRECTORY) ||
	    sqe->flags & IOSQE_ASYNC)
		return open_with(sqe, how, 0);

	int fd = open_with(sqe, how, O_NONBLOCK);

	if (fd >= 0)
		fcntl(fd, F_SETFL, (int)how.flags);
	return fd == -EAGAIN ? open_with(sqe, how, 0) : fd;
}

/* Closing a file that was written may flush it, as on NFS. */
static bool close_may_block(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) &&
	       (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

int call_close(struct call *call)
{
	uint32_t file_index = call->sqe->file_index;

	if (file_index)
		return call->fd ? -EINVAL : fixed_install(call->reactor->shared, file_index, -1);
	if (!call->on_helper && close_may_block(call->fd))
		return CALL_OFFLOAD;
	return system_call(close, call->fd);
}

int call_on_file(struct call *call)
{
	const struct io_uring_sqe *sqe = call->sqe;
	uint64_t length = sqe->len;
	int fd = call->fd;

	if (!call->on_helper)
		return CALL_OFFLOAD;
	switch (sqe->opcode) {
	case IORING_OP_FSYNC:
		return result_of(syscall(sqe->fsync_flags ? SYS_fdatasync : SYS_fsync, fd));
	case IORING_OP_SYNC_FILE_RANGE:
		return system_call(sync_file_range, fd, sqe->off, length, sqe->sync_range_flags);
	case IORING_OP_FALLOCATE:
		return system_call(fallocate, fd, sqe->len, sqe->off, sqe->addr);
	/* Later kernels take the length of an advice from a wider field, if that is set. */
	case IORING_OP_FADVISE:
		return system_call(fadvise64, fd, sqe->off, sqe->addr ?: length,
				   sqe->fadvise_advice);
	case IORING_OP_MADVISE:
		return system_call(madvise, sqe->addr, sqe->off ?: length, sqe->fadvise_advice);
	case IORING_OP_STATX:
		return system_call(statx, fd, sqe->addr, sqe->statx_flags, sqe->len, sqe->addr2);
	case IORING_OP_RENAMEAT:
		return system_call(renameat2, fd, sqe->addr, sqe->len, sqe->addr2,
				   sqe->rename_flags);
	case IORING_OP_UNLINKAT:
		return system_call(unlinkat, fd, sqe->addr, sqe->unlink_flags);
	case IORING_OP_MKDIRAT:
		return system_call(mkdirat, fd, sqe->addr, sqe->len);
	case IORING_OP_SYMLINKAT:
		return system_call(symlinkat, sqe->addr, fd, sqe->addr2);
	case IORING_OP_LINKAT:
		return system_call(linkat, fd, sqe->addr, sqe->len, sqe->addr2,
				   sqe->hardlink_flags);
	case IORING_OP_SETXATTR:
		return system_call(setxattr, sqe->addr3, sqe->addr, sqe->addr2, length,
				   sqe->xattr_flags);
	case IORING_OP_FSETXATTR:
		return system_call(fsetxattr, fd, sqe->addr, sqe->addr2, length, sqe->xattr_flags);
	case IORING_OP_GETXATTR:
		return system_call(getxattr, sqe->addr3, sqe->addr, sqe->addr2, length);
	default:
		return system_call(fgetxattr, fd, sqe->addr, sqe->addr2, length);
	}
}
