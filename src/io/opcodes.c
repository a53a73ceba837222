/* The table of operations, and the check of a callback's entry against it. */
#include "io/opcodes.h"

/* Newer than the oldest headers that we build with. */
#define SEND_VECTORIZED (1U << 5)
#define ACCEPT_DONTWAIT (1U << 1)
#define ACCEPT_POLL_FIRST (1U << 2)
#define NOP_FLAGS 0x1fU /* all but IORING_NOP_CQE32 */
#define MSG_RING_FLAGS 0x3U
#define FIXED_FD_NO_CLOEXEC 0x1U

/* The flags are those of a system call, and the kernel checks them as it does for that. */
#define ANY UINT32_MAX
/* With MSG_ZEROCOPY the kernel still reads the buffer after the completion. */
#define SEND_FLAGS (ANY & ~(uint32_t)MSG_ZEROCOPY)
#define TIMEOUT_FLAGS                                                                              \
	(IORING_TIMEOUT_ABS | IORING_TIMEOUT_CLOCK_MASK | IORING_TIMEOUT_ETIME_SUCCESS)
#define CANCEL_FLAGS                                                                               \
	(IORING_ASYNC_CANCEL_ALL | IORING_ASYNC_CANCEL_FD | IORING_ASYNC_CANCEL_FD_FIXED)

#define CALL(traits) OPCODE_ALLOWED | (traits), 0, ANY
#define TRANSFER(traits) OPCODE_ALLOWED | OPCODE_RESTARTS | (traits), UINT16_MAX, ANY
#define ON_SOCKET (OPCODE_ALLOWED | OPCODE_POLLS | OPCODE_RESTARTS)

const struct opcode opcodes[OPCODES] = {
	[IORING_OP_READ] = { TRANSFER(OPCODE_READS) },
	[IORING_OP_READ_FIXED] = { TRANSFER(OPCODE_READS) },
	[IORING_OP_READV] = { TRANSFER(OPCODE_READS | OPCODE_VECTORED) },
	[OP_READV_FIXED] = { TRANSFER(OPCODE_READS | OPCODE_VECTORED) },
	[IORING_OP_WRITE] = { TRANSFER(OPCODE_WRITES) },
	[IORING_OP_WRITE_FIXED] = { TRANSFER(OPCODE_WRITES) },
	[IORING_OP_WRITEV] = { TRANSFER(OPCODE_WRITES | OPCODE_VECTORED) },
	[OP_WRITEV_FIXED] = { TRANSFER(OPCODE_WRITES | OPCODE_VECTORED) },
	[IORING_OP_SPLICE] = { CALL(OPCODE_SPLICES | OPCODE_RESTARTS) },
	[IORING_OP_TEE] = { CALL(OPCODE_SPLICES | OPCODE_RESTARTS) },

	[IORING_OP_OPENAT] = { CALL(OPCODE_HAS_SLOT | OPCODE_RESTARTS) },
	[IORING_OP_OPENAT2] = { CALL(OPCODE_HAS_SLOT | OPCODE_RESTARTS) },
	[OP_PIPE] = { CALL(OPCODE_HAS_SLOT) },
	[IORING_OP_CLOSE] = { CALL(OPCODE_HAS_SLOT) },
	[IORING_OP_FSYNC] = { OPCODE_ALLOWED, 0, IORING_FSYNC_DATASYNC },
	[IORING_OP_SYNC_FILE_RANGE] = { CALL(0) },
	[IORING_OP_FALLOCATE] = { CALL(0) },
	[OP_FTRUNCATE] = { CALL(0) },
	[IORING_OP_FADVISE] = { CALL(0) },
	[IORING_OP_MADVISE] = { CALL(0) },
	[IORING_OP_STATX] = { CALL(0) },
	[IORING_OP_RENAMEAT] = { CALL(0) },
	[IORING_OP_UNLINKAT] = { CALL(0) },
	[IORING_OP_MKDIRAT] = { CALL(0) },
	[IORING_OP_SYMLINKAT] = { CALL(0) },
	[IORING_OP_LINKAT] = { CALL(0) },
	[IORING_OP_FSETXATTR] = { CALL(0) },
	[IORING_OP_SETXATTR] = { CALL(0) },
	[IORING_OP_FGETXATTR] = { CALL(0) },
	[IORING_OP_GETXATTR] = { CALL(0) },

	[IORING_OP_SOCKET] = { CALL(OPCODE_HAS_SLOT) },
	[OP_BIND] = { CALL(0) },
	[OP_LISTEN] = { CALL(0) },
	[IORING_OP_SHUTDOWN] = { CALL(0) },
	[IORING_OP_CONNECT] = { CALL(OPCODE_POLLS) },
	[IORING_OP_ACCEPT] = { ON_SOCKET | OPCODE_HAS_SLOT, ACCEPT_DONTWAIT | ACCEPT_POLL_FIRST,
			       ANY },
	[IORING_OP_RECV] = { ON_SOCKET, IORING_RECVSEND_POLL_FIRST, ANY },
	[IORING_OP_RECVMSG] = { ON_SOCKET, IORING_RECVSEND_POLL_FIRST, ANY },
	[IORING_OP_SEND] = { ON_SOCKET, IORING_RECVSEND_POLL_FIRST | SEND_VECTORIZED, SEND_FLAGS },
	[IORING_OP_SENDMSG] = { ON_SOCKET, IORING_RECVSEND_POLL_FIRST, SEND_FLAGS },

	[IORING_OP_NOP] = { OPCODE_ALLOWED, 0, NOP_FLAGS },
	[IORING_OP_POLL_ADD] = { CALL(OPCODE_POLLS) },
	[IORING_OP_TIMEOUT] = { OPCODE_ALLOWED, 0, TIMEOUT_FLAGS },
	[IORING_OP_EPOLL_CTL] = { CALL(0) },
	[OP_EPOLL_WAIT] = { CALL(OPCODE_POLLS | OPCODE_RESTARTS) },
	[OP_WAITID] = { CALL(OPCODE_RESTARTS) },
	[OP_FUTEX_WAIT] = { CALL(OPCODE_RESTARTS) },
	[OP_FUTEX_WAITV] = { CALL(OPCODE_RESTARTS) },
	[OP_FUTEX_WAKE] = { CALL(0) },
	[IORING_OP_URING_CMD] = { OPCODE_ALLOWED, 0, IORING_URING_CMD_FIXED },
	[IORING_OP_MSG_RING] = { OPCODE_ALLOWED, 0, MSG_RING_FLAGS }, /* to a ring of the host's */
	[OP_FIXED_FD_INSTALL] = { OPCODE_ALLOWED, 0, FIXED_FD_NO_CLOEXEC },

	/* Each reaches only the ring that it is sent to. */
	[IORING_OP_FILES_UPDATE] = { CALL(OPCODE_ONE_RING) },
	[IORING_OP_ASYNC_CANCEL] = { OPCODE_ALLOWED | OPCODE_ONE_RING, 0, CANCEL_FLAGS },

	/* They name another entry, by its user_data or by a link, which are the library's. */
	[IORING_OP_POLL_REMOVE] = { 0 },
	[IORING_OP_TIMEOUT_REMOVE] = { 0 },
	[IORING_OP_LINK_TIMEOUT] = { 0 },
	/* Which buffer was chosen is told in a completion's flags. */
	[IORING_OP_PROVIDE_BUFFERS] = { 0 },
	[IORING_OP_REMOVE_BUFFERS] = { 0 },
	/* They complete more than once. */
	[IORING_OP_SEND_ZC] = { .traits = OPCODE_POLLS },
	[IORING_OP_SENDMSG_ZC] = { .traits = OPCODE_POLLS },
	[OP_READ_MULTISHOT] = { .traits = OPCODE_POLLS },
	[OP_RECV_ZC] = { .traits = OPCODE_POLLS },
	/* Their entries are twice the size. */
	[OP_NOP128] = { 0 },
	[OP_URING_CMD128] = { 0 },
};

/* What is not a matter of flags that may be set. */
static bool has_allowed_fields(const struct io_uring_sqe *sqe)
{
	switch (sqe->opcode) {
	case IORING_OP_POLL_ADD:
		return !sqe->len; /* multishot, level-triggered, or an update */
	case IORING_OP_TIMEOUT:
		return !sqe->off; /* a count of the ring's completions, which are of all tasks */
	case IORING_OP_ASYNC_CANCEL:
		return sqe->cancel_flags & IORING_ASYNC_CANCEL_FD;
	default:
		return true;
	}
}

bool opcode_is_allowed(const struct io_uring_sqe *sqe, bool one_ring)
{
	unsigned int traits = opcode_traits(sqe);

	if (!(traits & OPCODE_ALLOWED) || sqe->flags & ~(IOSQE_FIXED_FILE | IOSQE_ASYNC) ||
	    sqe->personality || sqe->ioprio & ~opcodes[sqe->opcode].ioprio ||
	    sqe->msg_flags & ~opcodes[sqe->opcode].flags || !has_allowed_fields(sqe))
		return false;
	return one_ring ||
	       !(traits & OPCODE_ONE_RING || (traits & OPCODE_HAS_SLOT && sqe->file_index));
}
