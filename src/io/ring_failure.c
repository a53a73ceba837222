/*
 * A ring that can no longer be entered, as under a seccomp filter that came after start-up. Its
 * operations fail with the cause, and its worker goes on with all that needs no ring.
 *
 * The kernel will post no more completions, so it cannot say when it has let go of a buffer. What
 * waits for a descriptor never runs again, since it would do so only inside an entry. What a kernel
 * thread is doing is canceled and waited for, if io_uring_register() is still allowed. For a disk,
 * or without that call, there is nothing to do but give it time.
 */
#include "base/clock.h"
#include "io/opcodes.h"
#include "io/ring.h"
#include "io/signals.h"
#include <sys/epoll.h>
#include <unistd.h>

#define GRACE_NS DGR_SECOND
#define RECHECK_NS (10 * DGR_MS)

void ring_refuse(struct ring *ring, struct io_op *op, int error)
{
	const struct io_uring_sqe *sqe = &op->sqe;

	/* A close that a failed ring never sent is made here, or its descriptor would leak. */
	if (ring->error && !op->sent && sqe->opcode == IORING_OP_CLOSE && !sqe->file_index &&
	    !(sqe->flags & IOSQE_FIXED_FILE))
		error = close(sqe->fd) ? -errno : 0;
	op->sent = false;
	op->result = error;
	list_append(&ring->refused, &op->link);
}

static void give_up(struct ring *ring, struct io_op *op)
{
	int result = ring->error;

	list_remove(&op->link);
	ring_end_stage(ring, op, &result);
	ring_refuse(ring, op, result);
}

static void withdraw_unsubmitted(struct ring *ring)
{
	struct io_uring_sq *sq = &ring->uring.sq;

	for (; sq->sqe_tail != *sq->khead; sq->sqe_tail--) {
		uint64_t data = sq->sqes[(sq->sqe_tail - 1) & sq->ring_mask].user_data;
		struct io_op *op = (struct io_op *)(uintptr_t)data;

		if (data > RING_POLL_ALARM) {
			op->sent = false;
			give_up(ring, op);
		}
	}
	*sq->ktail = sq->sqe_head = sq->sqe_tail;
}

/*
 * A kernel thread wakes the canceler just before its operation stops counting as running. If the
 * canceler looks in between, it sleeps again and nothing wakes it. So each wait has a timeout.
 */
static bool cancel_and_wait(const struct ring *ring, const struct io_op *op)
{
	struct io_uring_sync_cancel_reg target = { .addr = op->sqe.user_data,
						   .fd = -1,
						   .timeout = { .tv_nsec = RECHECK_NS } };
	int err;

	do
		err = io_uring_register((unsigned int)ring->uring.ring_fd,
					IORING_REGISTER_SYNC_CANCEL, &target, 1);
	while (err == -EINTR || err == -ETIME);
	return err >= 0 || err == -ENOENT;
}

static bool may_be_running(const struct io_uring_sqe *sqe)
{
	return sqe->flags & IOSQE_ASYNC ||
	       !(opcode_traits(sqe) & OPCODE_POLLS || sqe->opcode == IORING_OP_TIMEOUT);
}

void ring_stop_using(struct io *io, int error)
{
	static const _Atomic unsigned int down;
	struct ring *ring = ring_of(io);

	ring->error = error;
	/* Only entering the ring clears its flag and its readability, so stop looking at both. */
	io->flag = &down;
	io->alarm_is_heard = false;
	if (io->poll_fd >= 0)
		epoll_ctl(io->poll_fd, EPOLL_CTL_DEL, ring->uring.ring_fd, NULL);
}

static void fail(struct io *io, int error)
{
	struct ring *ring = ring_of(io);
	struct signal_guard guard;
	uint64_t grace_ns = 0;

	ring_stop_using(io, error);
	withdraw_unsubmitted(ring);
	list_for_each(link, &ring->backlog)
		give_up(ring, op_at(link));
	/* While it waits for a cancel, the kernel may run a deferred write. */
	signals_hold(&guard);
	for (struct list *link = ring->sent.prev; link != &ring->sent; link = link->prev) {
		ring->has_uncanceled = ring->has_uncanceled || !cancel_and_wait(ring, op_at(link));
		if (may_be_running(&op_at(link)->sqe))
			grace_ns = GRACE_NS;
	}
	signals_release(&guard);
	io->retry_ns = clock_after(grace_ns);
	io->chores |= IO_UNREAPED | IO_TIMERS;
}

bool ring_entered(struct io *io, int entered)
{
	if (unlikely(entered < 0) && !ring_error_is_transient(entered))
		fail(io, entered);
	return entered >= 0;
}

void ring_abandon(struct io *io)
{
	struct ring *ring = ring_of(io);

	list_for_each(link, &ring->sent)
		give_up(ring, op_at(link));
	ring->abandoned = true;
	io->retry_ns = DGR_FOREVER;
	io->chores = (io->chores & ~IO_POLL) | IO_UNREAPED;
}
