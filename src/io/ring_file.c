/*
 * Adapting an entry to its descriptors, where io_uring alone would lose data or hold a thread:
 *
 * - It uses a file's position without a lock, and never advances it for direct I/O that goes to the
 *   device. So the range is reserved with lseek(), which is atomic, and any rest is returned.
 * - Once a device is ready it calls the driver on our thread, where a terminal's may then block. So
 *   a blocking device gets IOSQE_ASYNC.
 * - A splice waits on a kernel thread, and there is a limit on those. So it polls its ends first.
 */
#include "io/opcodes.h"
#include "io/ring.h"
#include "io/vector.h"
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum kind {
	KIND_OTHER,
	KIND_SOCKET,
	KIND_PIPE,
	KIND_DEVICE,	 /* whose driver may block */
	KIND_FILE,	 /* or a disk */
	KIND_EMPTY_FILE, /* no blocks: empty, or synthetic as in /proc */
};

/* ring_describe_file()'s byte. It is kept for a registered file, whose descriptor may be gone. */
#define SLOT_KIND 7U
#define SLOT_READS 8U
#define SLOT_WRITES 16U
#define SLOT_NONBLOCK 32U
#define SLOT_DIRECT 64U
#define SLOT_APPEND 128U

static enum kind kind_by_mode(mode_t mode, unsigned int device_major, bool has_blocks)
{
	switch (mode & S_IFMT) {
	case S_IFSOCK:
		return KIND_SOCKET;
	case S_IFIFO:
		return KIND_PIPE;
	case S_IFCHR:
		return device_major == MEM_MAJOR ? KIND_OTHER : KIND_DEVICE;
	case S_IFBLK:
		return KIND_FILE;
	case S_IFREG:
		return has_blocks ? KIND_FILE : KIND_EMPTY_FILE;
	default:
		return KIND_OTHER;
	}
}

/* fstat() comes second, as it may wait for a network file system's server. */
static enum kind kind_of(int fd)
{
	struct statx cached;
	struct stat status;

	if (fd < 0)
		return KIND_OTHER;
	if (!statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_BLOCKS, &cached))
		return kind_by_mode(cached.stx_mode, cached.stx_rdev_major, cached.stx_blocks);
	return fstat(fd, &status)
		       ? KIND_OTHER
		       : kind_by_mode(status.st_mode, major(status.st_rdev), status.st_blocks);
}

static uint8_t slot_flags(int flags)
{
	return (uint8_t)(((flags & O_ACCMODE) != O_WRONLY ? SLOT_READS : 0) |
			 ((flags & O_ACCMODE) != O_RDONLY ? SLOT_WRITES : 0) |
			 (flags & O_NONBLOCK ? SLOT_NONBLOCK : 0) |
			 (flags & O_DIRECT ? SLOT_DIRECT : 0) |
			 (flags & O_APPEND ? SLOT_APPEND : 0));
}

uint8_t ring_describe_file(int fd)
{
	return (uint8_t)(kind_of(fd) | slot_flags(fcntl(fd, F_GETFL)));
}

static uint8_t describe(const struct ring *ring, int fd, bool is_fixed)
{
	if (!is_fixed)
		return ring_describe_file(fd);
	return (uint32_t)fd < ring->file_count ? ring->slots[fd] : KIND_OTHER;
}

static bool loses_position(uint8_t slot, bool writes)
{
	return (slot & SLOT_KIND) >= KIND_FILE && slot & SLOT_DIRECT &&
	       !(writes && slot & SLOT_APPEND);
}

bool ring_supports(const struct ring *ring, const struct io_uring_sqe *sqe)
{
	unsigned int traits = opcode_traits(sqe);

	/* There is no descriptor through which to move a registered file's position. */
	return !(sqe->flags & IOSQE_FIXED_FILE) || !(traits & (OPCODE_READS | OPCODE_WRITES)) ||
	       sqe->off != OWN_POSITION ||
	       !loses_position(describe(ring, sqe->fd, true), traits & OPCODE_WRITES);
}

/* The most that a read or write can move. It is 0 if the kernel will refuse the array. */
static off_t size_of(const struct io_uring_sqe *sqe)
{
	struct vector vector = { (struct iovec *)(uintptr_t)sqe->addr, sqe->len };

	if (!(opcode_traits(sqe) & OPCODE_VECTORED))
		return (off_t)MIN(sqe->len, MAX_RW_COUNT);
	return vector.buffers && vector.count <= IOV_MAX ? (off_t)vector_size(vector) : 0;
}

static void reserve_range(struct io_op *op, enum kind kind)
{
	off_t size = size_of(&op->sqe), before = lseek(op->sqe.fd, 0, SEEK_CUR);
	off_t end = before < 0 ? before : lseek(op->sqe.fd, size, SEEK_CUR);

	/* Some files cannot seek, and some synthetic ones only pretend to. */
	if (before < 0 || (end == before && kind == KIND_EMPTY_FILE))
		return;
	op->sqe.off = (uint64_t)(end < 0 ? before : end - size);
	op->result = end < 0 ? RING_STAGE_UNRESERVED : RING_STAGE_RESERVED;
}

static void return_unused_range(struct io_op *op, int result)
{
	off_t start = (off_t)op->sqe.off, moved = MAX(result, 0);
	off_t taken = op->result == RING_STAGE_RESERVED ? size_of(&op->sqe) : 0;
	bool at_end = result >= 0 && opcode_traits(&op->sqe) & OPCODE_READS;

	/* If a later range has been reserved, to step back would have it written or read twice. */
	if (moved != taken && (at_end || lseek(op->sqe.fd, 0, SEEK_CUR) == start + taken))
		lseek(op->sqe.fd, moved - taken, SEEK_CUR);
	op->sqe.off = OWN_POSITION;
}

static void adapt_transfer(const struct ring *ring, struct io_op *op, bool writes)
{
	struct io_uring_sqe *sqe = &op->sqe;
	bool is_fixed = sqe->flags & IOSQE_FIXED_FILE, at_position = sqe->off == OWN_POSITION;

	/* Save the statx(): a read at an offset is of a file, and IOSQE_ASYNC is safe already. */
	if (!at_position && (sqe->flags & IOSQE_ASYNC || (!writes && sqe->off)))
		return;

	enum kind kind = is_fixed ? describe(ring, sqe->fd, true) & SLOT_KIND : kind_of(sqe->fd);

	if (kind == KIND_DEVICE && (is_fixed || !(fcntl(sqe->fd, F_GETFL) & O_NONBLOCK)))
		sqe->flags |= IOSQE_ASYNC;
	if (kind < KIND_FILE || !at_position || is_fixed)
		return;

	int flags = fcntl(sqe->fd, F_GETFL);

	/* An append ignores the position. A seek makes a synthetic file generate its text anew. */
	if (writes ? !(flags & O_APPEND) && !(sqe->rw_flags & RWF_APPEND)
		   : kind == KIND_FILE || flags & O_DIRECT)
		reserve_range(op, kind);
}

static bool may_wait(uint8_t slot)
{
	return (slot & SLOT_KIND) != KIND_OTHER && (slot & SLOT_KIND) < KIND_FILE;
}

/* A splice that would fail at once, or has been asked not to wait, goes straight to the kernel. */
static enum ring_stage first_stage_of_splice(const struct ring *ring,
					     const struct io_uring_sqe *sqe)
{
	uint8_t in = describe(ring, sqe->splice_fd_in, sqe->splice_flags & SPLICE_F_FD_IN_FIXED);
	uint8_t out = describe(ring, sqe->fd, sqe->flags & IOSQE_FIXED_FILE);

	if (!sqe->len || sqe->splice_flags & SPLICE_F_NONBLOCK || (in | out) & SLOT_NONBLOCK ||
	    !(in & SLOT_READS) || !(out & SLOT_WRITES) ||
	    ((in & SLOT_KIND) != KIND_PIPE && (out & SLOT_KIND) != KIND_PIPE))
		return RING_STAGE_PLAIN;
	return may_wait(in) ? RING_STAGE_POLL_INPUT : RING_STAGE_POLL_OUTPUT;
}

/* Asked beforehand: a kernel that chooses the slots overwrites the descriptors with them. */
static bool adds_direct_file(const struct io_uring_sqe *sqe)
{
	const int *fds = (const int *)(uintptr_t)sqe->addr;

	for (uint32_t i = 0; (uint32_t)sqe->off == IORING_FILE_INDEX_ALLOC && fds && i < sqe->len;
	     i++)
		if (loses_position(ring_describe_file(fds[i]), false))
			return true;
	return false;
}

void ring_adapt(const struct ring *ring, struct io_op *op, struct io_uring_sqe *sqe)
{
	unsigned int traits = opcode_traits(&op->sqe);

	if (traits & (OPCODE_READS | OPCODE_WRITES))
		adapt_transfer(ring, op, traits & OPCODE_WRITES);
	else if (traits & OPCODE_SPLICES && op->result == RING_STAGE_NEW)
		op->result = (int)first_stage_of_splice(ring, &op->sqe);
	else if (op->sqe.opcode == IORING_OP_FILES_UPDATE)
		op->result =
			adds_direct_file(&op->sqe) ? RING_STAGE_ADDS_DIRECT : RING_STAGE_SETS_SLOTS;
	else if (traits & OPCODE_HAS_SLOT && op->sqe.file_index)
		op->result = RING_STAGE_SETS_SLOTS;
	*sqe = op->sqe;
	if (op->result != RING_STAGE_POLL_INPUT && op->result != RING_STAGE_POLL_OUTPUT)
		return;

	bool input = op->result == RING_STAGE_POLL_INPUT;

	*sqe = (struct io_uring_sqe){ 0 };
	io_uring_prep_poll_add(sqe, input ? op->sqe.splice_fd_in : op->sqe.fd,
			       input ? POLLIN : POLLOUT);
	sqe->user_data = op->sqe.user_data;
	if (input ? op->sqe.splice_flags & SPLICE_F_FD_IN_FIXED : op->sqe.flags & IOSQE_FIXED_FILE)
		sqe->flags = IOSQE_FIXED_FILE;
}

static void set_slot(struct ring *ring, uint64_t index, int fd, uint8_t slot)
{
	if (index < ring->file_count) {
		ring->files[index] = fd;
		ring->slots[index] = slot;
	}
}

/* A file that was opened straight into a slot has no descriptor, so ask by its name. */
static uint8_t describe_opened(const struct io_uring_sqe *sqe)
{
	const struct open_how *how = (const struct open_how *)(uintptr_t)sqe->addr2;
	int flags = (int)(sqe->opcode == IORING_OP_OPENAT ? sqe->open_flags : how->flags);
	struct statx cached;

	if (statx(sqe->fd, (const char *)(uintptr_t)sqe->addr, AT_STATX_DONT_SYNC, STATX_TYPE,
		  &cached) ||
	    S_ISDIR(cached.stx_mode))
		return KIND_FILE | slot_flags(flags);
	return (uint8_t)(kind_by_mode(cached.stx_mode, cached.stx_rdev_major, true) |
			 slot_flags(flags));
}

static void note_changed_slots(struct ring *ring, const struct io_op *op, int result)
{
	const struct io_uring_sqe *sqe = &op->sqe;
	const int *fds = (const int *)(uintptr_t)sqe->addr;

	if (sqe->opcode != IORING_OP_FILES_UPDATE) {
		bool by_name = sqe->opcode == IORING_OP_OPENAT || sqe->opcode == IORING_OP_OPENAT2;

		set_slot(ring,
			 sqe->file_index == IORING_FILE_INDEX_ALLOC ? (uint32_t)result
								    : sqe->file_index - 1,
			 -1, by_name ? describe_opened(sqe) : KIND_OTHER);
		return;
	}
	for (uint32_t i = 0; i < (uint32_t)result; i++)
		if ((uint32_t)sqe->off == IORING_FILE_INDEX_ALLOC)
			set_slot(ring, (uint32_t)fds[i], -1,
				 op->result == RING_STAGE_ADDS_DIRECT ? KIND_FILE | SLOT_DIRECT
								      : KIND_OTHER);
		else if (fds[i] != IORING_REGISTER_FILES_SKIP)
			set_slot(ring, sqe->off + i, fds[i], ring_describe_file(fds[i]));
}

/* ERESTARTSYS and its like, which some kernels post for an interrupted call. No header has them. */
static bool is_restart_code(int result)
{
	return result == -512 || result == -513 || result == -514 || result == -516;
}

bool ring_review_stage(struct ring *ring, struct io_op *op, int *result)
{
	unsigned int traits = opcode_traits(&op->sqe);
	bool goes_on = !op->canceled && !ring->error;

	/* A poll's own result is ignored: the splice will meet any error itself. */
	if (op->result == RING_STAGE_POLL_INPUT || op->result == RING_STAGE_POLL_OUTPUT) {
		op->result = op->result == RING_STAGE_POLL_INPUT ? RING_STAGE_POLL_OUTPUT
								 : RING_STAGE_PLAIN;
		goes_on &= *result != -ECANCELED;
		*result = ring->error ?: -ECANCELED;
		return !goes_on;
	}
	if (op->result == RING_STAGE_RESERVED || op->result == RING_STAGE_UNRESERVED)
		return_unused_range(op, *result);
	if (*result >= 0 && op->result >= RING_STAGE_SETS_SLOTS)
		note_changed_slots(ring, op, *result);
	op->result = RING_STAGE_NEW;
	if (is_restart_code(*result))
		*result = -EINTR;
	/* A ring that fails cancels its operations itself. */
	if (unlikely(ring->error) && (*result == -ECANCELED || *result == -EINTR))
		*result = ring->error;
	/* SIGSTOP, a debugger or the freezer interrupts what a kernel thread is blocked in. */
	return !(goes_on && *result == -EINTR && traits & OPCODE_RESTARTS);
}
