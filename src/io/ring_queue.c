/*
 * Submitting, canceling and reaping. There is no limit on operations in flight: what does not fit
 * the submission queue waits in the backlog, and the kernel keeps what overflows the other queue.
 */
#include "base/clock.h"
#include "io/opcodes.h"
#include "io/ring.h"
#include <poll.h>

#define FIRST_RETRY_NS DGR_MS
#define LAST_RETRY_NS DGR_SECOND
/* An entry to the kernel may run as few as this many pieces of deferred work. */
#define DEFERRED_PER_ENTRY 20
#define CANCELS_PER_FLUSH 256
/* As cancel_count: the array is not enough, so find the canceled operations in the sent list. */
#define WALK_THE_LIST (MOST_UNSENT + 1)

static bool may_raise_signal(const struct ring *ring, const struct io_op *op)
{
	return ring->embedded && opcode_traits(&op->sqe) & OPCODE_WRITES;
}

/* An embedded executor's ring is enabled at its first use, or at a later one if that fails. */
static bool is_usable(struct io *io)
{
	struct ring *ring = ring_of(io);

	if (unlikely(!ring->enabled))
		ring->error = ring_enable(io, io->cpus);
	return !ring->error;
}

static void place(struct io *io, struct io_op *op, struct io_uring_sqe *sqe)
{
	struct ring *ring = ring_of(io);

	ring_adapt(ring, op, sqe);
	if (io->poll_fd >= 0)
		ring_watch_op(io, sqe);
	op->sent = true;
	ring->writes += may_raise_signal(ring, op);
	list_append(&ring->sent, &op->link);
}

void ring_submit(struct io *io, struct io_op *op)
{
	struct ring *ring = ring_of(io);
	struct io_uring_sqe *sqe;

	op->result = RING_STAGE_NEW;
	if (unlikely(!is_usable(io) || !ring_supports(ring, &op->sqe)))
		ring_refuse(ring, op, ring->error ?: -EINVAL);
	else if (likely(list_empty(&ring->backlog) && (sqe = io_uring_get_sqe(&ring->uring))))
		place(io, op, sqe);
	else
		list_append(&ring->backlog, &op->link);
}

void ring_cancel(struct io *io, struct io_op *op)
{
	struct ring *ring = ring_of(io);

	if (!op->sent) {
		op->result = -ECANCELED;
		list_move(&ring->refused, &op->link);
		return;
	}
	if (ring->cancel_count < MOST_UNSENT)
		ring->cancels[ring->cancel_count++] = op;
	else
		ring->cancel_count = WALK_THE_LIST;
	ring->canceling++;
	ring->retry_delay_ns = FIRST_RETRY_NS;
}

static void forget_cancel(struct io *io, const struct io_op *op)
{
	struct ring *ring = ring_of(io);

	for (uint32_t i = 0; ring->cancel_count != WALK_THE_LIST && i < ring->cancel_count; i++)
		if (ring->cancels[i] == op)
			ring->cancels[i] = ring->cancels[--ring->cancel_count];
	if (!--ring->canceling && !ring->error && list_empty(&ring->backlog) &&
	    !io_uring_sq_ready(&ring->uring))
		io->retry_ns = DGR_FOREVER;
}

/*
 * Returns false if the submission queue has not been emptied. It is inline because the processor
 * mispredicts each return that follows a system call.
 */
ALWAYS_INLINE bool send_queue(struct io *io)
{
	struct ring *ring = ring_of(io);
	int entered;

	do
		entered = ring_enter(ring, ring_has_deferred(ring) ? RING_COLLECT : RING_SEND);
	while (unlikely(io_uring_sq_ready(&ring->uring)) && entered > 0);
	if (likely(entered >= 0))
		return !io_uring_sq_ready(&ring->uring);
	ring_entered(io, entered);
	return false;
}

/* A canceled operation lengthens the kernel's later searches until its deferred work has run. */
static bool collect_canceled(struct io *io, int most)
{
	struct ring *ring = ring_of(io);

	for (; most > 0 && ring->canceling && ring_has_deferred(ring); most -= DEFERRED_PER_ENTRY)
		if (!ring_entered(io, ring_enter(ring, RING_COLLECT)))
			return false;
	return true;
}

static struct io_uring_sqe *make_room(struct io *io)
{
	struct ring *ring = ring_of(io);
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);

	if (sqe || !send_queue(io) || !collect_canceled(io, (int)ring->uring.sq.ring_entries))
		return sqe;
	return io_uring_get_sqe(&ring->uring);
}

static bool needs_cancel(const struct io_op *op)
{
	return op->canceled && !op->cancel_sent;
}

static bool place_cancel(struct io *io, struct io_op *op)
{
	if (!needs_cancel(op))
		return true;

	struct io_uring_sqe *sqe = make_room(io);

	if (sqe)
		*sqe = (struct io_uring_sqe){ .opcode = IORING_OP_ASYNC_CANCEL,
					      .fd = -1,
					      .addr = op->sqe.user_data };
	return op->cancel_sent = sqe;
}

/*
 * The kernel searches what waits on descriptors from the newest, and all else from the oldest.
 * Canceling a crowd in any other order takes quadratic time. Newer operations may be about to be
 * canceled too, as when a thread stops one run after another, so cancels of waits on
 * descriptors go at most CANCELS_PER_FLUSH at a time.
 */
static bool place_crowd_of_cancels(struct io *io)
{
	struct ring *ring = ring_of(io);
	int left = CANCELS_PER_FLUSH;

	if (!collect_canceled(io, CANCELS_PER_FLUSH))
		return false;
	for (struct list *link = ring->sent.prev; link != &ring->sent; link = link->prev) {
		if (!needs_cancel(op_at(link)) || !ring_may_wait_on_fd(&op_at(link)->sqe))
			continue;
		if (!left--) {
			io_want_flush(io);
			return true;
		}
		if (!place_cancel(io, op_at(link)))
			return false;
	}
	list_for_each(link, &ring->sent)
		if (!place_cancel(io, op_at(link)))
			return false;
	ring->cancel_count = 0;
	return true;
}

static bool place_cancels(struct io *io)
{
	struct ring *ring = ring_of(io);

	if (ring->cancel_count == WALK_THE_LIST)
		return place_crowd_of_cancels(io);
	for (; ring->cancel_count; ring->cancel_count--)
		if (!place_cancel(io, ring->cancels[ring->cancel_count - 1]))
			return false;
	return true;
}

static bool place_backlog(struct io *io)
{
	struct ring *ring = ring_of(io);

	list_for_each(link, &ring->backlog) {
		struct io_uring_sqe *sqe = make_room(io);

		if (!sqe)
			return false;
		list_remove(link);
		place(io, op_at(link), sqe);
	}
	return true;
}

/* A cancel misses an operation that is passing between two of the kernel's queues. */
static void repeat_cancels(struct ring *ring)
{
	list_for_each(link, &ring->sent)
		op_at(link)->cancel_sent = false;
	ring->cancel_count = WALK_THE_LIST;
	ring->retry_delay_ns = MIN(2 * ring->retry_delay_ns, LAST_RETRY_NS);
}

static void retry_after(struct io *io, uint64_t delay_ns)
{
	uint64_t retry_ns = clock_after(delay_ns);

	io->retry_ns = MIN(io->retry_ns, retry_ns);
	io_note_deadline(io, retry_ns);
}

void ring_flush(struct io *io)
{
	struct ring *ring = ring_of(io);

	if (unlikely(ring->error))
		return;
	if (unlikely(io->retry_ns != DGR_FOREVER) && io->retry_ns <= clock_now()) {
		io->retry_ns = DGR_FOREVER;
		if (ring->canceling)
			repeat_cancels(ring);
	}

	bool sent = place_cancels(io) && place_backlog(io) && send_queue(io);

	if (unlikely(!sent || ring->canceling) && !ring->error)
		retry_after(io, sent ? 10 * ring->retry_delay_ns : FIRST_RETRY_NS);
}

bool ring_poll(struct io *io, enum ring_poll poll, int fd)
{
	struct ring *ring = ring_of(io);
	struct io_uring_sqe *sqe;

	if (!is_usable(io))
		return false;
	if (!ring->polls[poll] && (sqe = make_room(io))) {
		io_uring_prep_poll_multishot(sqe, fd, POLLIN);
		sqe->user_data = poll;
		ring->polls[poll] = true;
		io_flush(io);
	}
	return ring->polls[poll] && !ring->error;
}

/*
 * Deferred work that defers more, as a write does when it fails late, can leave the kernel's flag
 * up with nothing behind it, and an entry that finds no work never lowers it. Do as the kernel
 * does: lower it, and then run whatever there is. Work that is added later raises it again.
 */
static void collect(struct io *io)
{
	struct ring *ring = ring_of(io);

	if (!ring_entered(io, ring_enter(ring, RING_COLLECT)) || io_uring_cq_ready(&ring->uring) ||
	    !ring_has_deferred(ring))
		return;
	fetch(and, (_Atomic unsigned int *)ring->uring.sq.kflags, ~IORING_SQ_TASKRUN, seq_cst);
	if (!ring_entered(io, ring_enter(ring, RING_COLLECT)))
		io->chores |= IO_UNREAPED;
}

static void complete(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct ring *ring = ring_of(io);

	if (likely(!(flags & IORING_CQE_F_MORE))) {
		list_remove(&op->link);
		ring->writes -= may_raise_signal(ring, op);
		if (unlikely(op->canceled))
			forget_cancel(io, op);
		if (unlikely(!ring_end_stage(ring, op, &result))) {
			op->sent = false;
			list_append(&ring->backlog, &op->link);
			io_want_flush(io);
			return;
		}
	}
	io_complete(io, op, result, flags);
}

static void note_poll(struct io *io, enum ring_poll poll, uint32_t flags)
{
	if (!(flags & IORING_CQE_F_MORE))
		ring_of(io)->polls[poll] = false;
	if (poll == RING_POLL_ALARM) {
		io->alarm_is_heard &= ring_of(io)->polls[poll];
		io->chores |= IO_TIMERS;
	}
}

/* What a callback has refused meanwhile waits for the next reap, so that this loop ends. */
static void complete_refused(struct io *io)
{
	struct ring *ring = ring_of(io);
	struct list refused;

	list_init(&refused);
	list_for_each(link, &ring->refused)
		list_move(&refused, link);
	io_complete_all(io, &refused);
}

static const struct io_uring_cqe *next_completion(const struct io_uring *uring)
{
	return &uring->cq.cqes[*uring->cq.khead & uring->cq.ring_mask];
}

/* Returns whether it was an operation's. */
static bool reap_one(struct io *io)
{
	struct io_uring *uring = &ring_of(io)->uring;
	const struct io_uring_cqe *cqe = next_completion(uring);
	/* Field by field: one wide load would have to wait for the kernel's narrow stores. */
	uint64_t data = cqe->user_data;
	uint32_t flags = cqe->flags;
	int result = cqe->res;

	io_uring_cq_advance(uring, 1);
	if (likely(data > RING_POLL_ALARM))
		complete(io, (struct io_op *)(uintptr_t)data, result, flags);
	else if (data)
		note_poll(io, (enum ring_poll)data, flags);
	return data > RING_POLL_ALARM;
}

bool ring_reap(struct io *io)
{
	struct ring *ring = ring_of(io);
	bool found = !list_empty(&ring->refused);

	if (unlikely(found))
		complete_refused(io);
	if (ring_has_deferred(ring) && !ring->error)
		collect(io);
	if (unlikely(ring->abandoned))
		return found;
	for (unsigned int left = io_uring_cq_ready(&ring->uring); left; left--)
		found |= reap_one(io);
	if (unlikely(ring->posts_unflagged))
		io->chores = (io->chores & ~IO_POLL) | (list_empty(&ring->sent) ? 0 : IO_POLL);
	if (unlikely(ring->error) && ring->enabled && io->retry_ns <= clock_now())
		ring_abandon(io);
	return found;
}

void ring_reap_polls(struct io *io)
{
	struct io_uring *uring = &ring_of(io)->uring;

	if (unlikely(ring_of(io)->error))
		return;
	while (io_uring_cq_ready(uring) && next_completion(uring)->user_data <= RING_POLL_ALARM)
		reap_one(io);
	io->chores = (io->chores & ~IO_UNREAPED) | (io_uring_cq_ready(uring) ? IO_UNREAPED : 0);
}
