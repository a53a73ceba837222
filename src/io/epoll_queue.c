/*
 * Submitting, canceling and reaping on the epoll back end: each operation's moves from place to
 * place.
 *
 * The kernel raises no flag for epoll. So IO_POLL is set for as long as an operation waits for a
 * descriptor, and the alarm is never heard: a busy worker then reads the clock after each callback,
 * and asks the kernel once in a time slice.
 */
#include "base/clock.h"
#include "base/probe.h"
#include "io/epoll.h"
#include <sys/epoll.h>

#define EVENTS_AT_ONCE 128

static void count_waiting(struct io *io, int change)
{
	struct reactor *reactor = reactor_of(io);

	reactor->waiting += (uint64_t)change;
	io->chores = (io->chores & ~IO_POLL) | (reactor->waiting ? IO_POLL : 0);
}

static void stop_waiting(struct io *io, struct io_op *op)
{
	list_remove(&op->link);
	count_waiting(io, -1);
}

static void end(struct io *io, struct io_op *op, int result)
{
	if (unlikely(op->sqe.file_index) && opcode_traits(&op->sqe) & OPCODE_HAS_SLOT &&
	    op->sqe.opcode != IORING_OP_CLOSE && result >= 0)
		result = fixed_install(reactor_of(io)->shared, op->sqe.file_index, result);
	if (unlikely(times_of(op)))
		times_end(times_of(op), op->sqe.opcode, reactor_of(io)->ready_ns ?: clock_now());
	op->result = total_of(op, result);
	op->place = OP_ENDED;
	if (unlikely(op->holds))
		fixed_release(reactor_of(io)->shared, op);
	list_append(&reactor_of(io)->ended, &op->link);
	io->chores |= IO_UNREAPED;
}

static void go_away(struct io *io, struct call *call)
{
	uint64_t ready_ns = reactor_of(io)->ready_ns;

	/* It has waited for the worker since it was ready, and that is not the I/O's time. */
	if (unlikely(times_of(call->op)) && ready_ns)
		times_pause(times_of(call->op), ready_ns, clock_now());

	int err = away_send(call);

	/* Better to block than to leak the descriptor. */
	if (err && call->sqe->opcode == IORING_OP_CLOSE)
		end(io, call->op, system_call(close, call->fd));
	else if (err)
		end(io, call->op, err);
	else
		call->op->place = OP_AWAY;
}

/* Act on what a try returned. The operation is in no list. */
static void settle(struct io *io, struct call *call, int result)
{
	struct io_op *op = call->op;
	struct list *list;

	if (unlikely(result <= CALL_OFFLOAD) && op->canceled)
		result = -ECANCELED;
	if (unlikely(result == CALL_OFFLOAD)) {
		go_away(io, call);
	} else if (result < CALL_OFFLOAD && (list = waiters_join(reactor_of(io), call, &result))) {
		op->place = OP_WAITING;
		list_append(list, &op->link);
		count_waiting(io, 1);
	} else {
		end(io, op, result);
	}
}

static int try(struct io *io, struct io_op *op, uint32_t events, struct call *call)
{
	int err = call_prepare(call, reactor_of(io), op);

	call->events = events;
	return err ?: call_try(call);
}

void reactor_submit(struct io *io, struct io_op *op)
{
	op->result = 0;
	op->place = OP_QUEUED;
	op->holds = 0;
	op->fd_kind = FD_UNKNOWN;
	list_append(&reactor_of(io)->queued, &op->link);
}

/* An operation that is still queued is tried once all the same, as it would be in a ring. */
void reactor_cancel(struct io *io, struct io_op *op)
{
	if (op->place == OP_WAITING)
		stop_waiting(io, op);
	else if (op->place != OP_AWAY || !away_withdraw(io, op))
		return;
	/* Left level-triggered, a descriptor that is closed while a duplicate stays open would be
	 * reported for ever. */
	if (is_multishot_receive(&op->sqe))
		waiters_rearm(reactor_of(io), op->sqe.fd, false);
	end(io, op, -ECANCELED);
}

void reactor_flush(struct io *io)
{
	struct call call;

	list_for_each(link, &reactor_of(io)->queued) {
		list_remove(link);
		if (unlikely(times_of(op_at(link))))
			times_begin(times_of(op_at(link)), clock_now());
		settle(io, &call, try(io, op_at(link), 0, &call));
	}
	reactor_of(io)->buffered_fd = -1;
}

/*
 * Once a reader or writer must go on waiting, so must those behind it. Every poll is tried. Returns
 * whether the one that stays may have left the descriptor ready.
 */
ALWAYS_INLINE bool retry_list(struct io *io, struct waiters *waiters, int which,
			      struct epoll_event event)
{
	struct call call;

	list_for_each(link, &waiters->lists[which]) {
		int result = try(io, op_at(link), event.events, &call);
		bool stays = result == CALL_WAIT && call.wait_fd == event.data.fd;

		if (!stays) {
			stop_waiting(io, call.op);
			settle(io, &call, result);
		} else if (which != WAIT_POLL) {
			return call.may_be_ready;
		}
	}
	return false;
}

static void handle_event(struct io *io, struct epoll_event event)
{
	struct waiters *waiters = waiters_of(reactor_of(io), event.data.fd);
	bool may_be_ready =
		event.events & ~(uint32_t)EPOLLOUT && retry_list(io, waiters, WAIT_READ, event);

	if (event.events & ~(uint32_t)EPOLLIN)
		retry_list(io, waiters, WAIT_WRITE, event);
	retry_list(io, waiters, WAIT_POLL, event);
	waiters->poll_events = 0;
	list_for_each(link, &waiters->lists[WAIT_POLL])
		waiters->poll_events |= poll_events_of(&op_at(link)->sqe);

	int err = waiters_rearm(reactor_of(io), event.data.fd, may_be_ready);

	for (int which = 0; err && which < WAIT_LISTS; which++) {
		list_for_each(link, &waiters->lists[which]) {
			stop_waiting(io, op_at(link));
			end(io, op_at(link), err);
		}
	}
}

/* An event does not say when it came. Time in which nobody looked for it counts as lateness. */
static void note_asking(struct reactor *reactor, bool slept)
{
	reactor->ready_ns = slept || reactor->resting ? 0 : reactor->asked_ns;
	reactor->asked_ns = unlikely(probe_attached()) ? clock_now() : 0;
}

/* Only a sleep clears the wake-up, or else one could be lost just before it. */
static int take_events(struct io *io, int timeout_ms)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(reactor_of(io)->epoll_fd, events, EVENTS_AT_ONCE, timeout_ms);

	note_asking(reactor_of(io), timeout_ms);
	for (int i = 0; i < count; i++) {
		if (events[i].data.fd >= 0)
			handle_event(io, events[i]);
		else if (events[i].data.fd == EVENT_WAKE && timeout_ms)
			io_clear_wake(io);
	}
	reactor_of(io)->ready_ns = 0;
	return count;
}

void reactor_poll(struct io *io)
{
	uint64_t batches = reactor_of(io)->waiting / EVENTS_AT_ONCE;

	while (take_events(io, 0) == EVENTS_AT_ONCE && batches--)
		;
}

void reactor_sleep(struct io *io)
{
	take_events(io, -1);
}

static void take_returned(struct io *io)
{
	struct reactor *reactor = reactor_of(io);

	/* Sequentially consistent: pairs with give_back() in epoll_away.c. */
	store(&reactor->flag, 0, seq_cst);
	for (struct stack_node *link = stack_take(&reactor->returned), *next; link; link = next) {
		struct away *away = container_of(link, struct away, link);

		next = link->next;
		reactor->ready_ns = away->ended_ns;
		settle(io, &away->call, away->result);
		free(away);
	}
	reactor->ready_ns = 0;
}

bool reactor_reap(struct io *io)
{
	struct reactor *reactor = reactor_of(io);

	/* Relaxed: taking the stack orders what it holds. */
	if (load(&reactor->flag, relaxed))
		take_returned(io);
	if (reactor->waiting)
		reactor_poll(io);
	reactor->resting = false;

	bool found = receive_complete_filled(io) || !list_empty(&reactor->ended);

	/* What these calls submit is only queued, so the list runs out. */
	io_complete_all(io, &reactor->ended);
	io->chores &= ~IO_UNREAPED;
	return found;
}
