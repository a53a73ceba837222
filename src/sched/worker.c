/* A busy worker's loop: look up, pick an item from the queue whose turn it is, and run it. */
#include "sched/worker.h"
#include "base/clock.h"
#include "base/tuning.h"
#include "sched/steal.h"
#include "sched/wake.h"

static void heed_urge(struct worker *worker, struct job *job, uint32_t arg)
{
	(void)job;
	(void)arg;
	/* Before the look at the others' queues. Pairs with worker_urge_peers(). */
	store(&worker->urged, false, seq_cst);
	worker->io.chores |= CHORE_SEEK_URGENT;
}

void worker_init(struct worker *worker, bool has_peers)
{
	worker->has_peers = has_peers;
	worker->limit = UINT64_MAX;
	worker->urge.run = heed_urge;
	worker->debt_ns = WAKE_UP_NS;
	for (uint32_t i = 0; i < QUEUES; i++)
		queue_init(&worker->queues[i], &worker->sched->arena,
			   has_peers && QUEUE_BIT(i) & STEALABLE_QUEUES);
}

static void send_entries(struct worker *worker)
{
	worker->send_ns = 0;
	io_flush(&worker->io);
}

/*
 * Entries are unsent, and @fn is about to be called. They wait behind it only if it is the callback
 * that began the last wait, and so is likely to add to the batch, or if all are deferred, to which
 * any callback may add; and only while batching has saved more time than it has lost behind slow
 * calls. Such a call is timed either way, to keep that account, so one that is slow now and then
 * keeps the worker in debt.
 */
void worker_hold_or_send(struct worker *worker, uintptr_t fn)
{
	bool may_add = fn == worker->last_waiter || worker->io.unsent == worker->io.deferred_count;

	if (!may_add || worker->debt_ns || worker->io.unsent >= MOST_UNSENT) {
		send_entries(worker);
		if (!may_add)
			return;
		worker->now_ns = clock_now();
	}
	worker->call_ns = worker->now_ns;
	worker->io.chores |= CHORE_TIME_CALL;
}

/* What completes as it is sent, like a cached read, cannot be stolen while it is in the ring. */
void worker_hold_or_reap(struct worker *worker, uintptr_t fn)
{
	worker_hold_or_send(worker, fn);
	if (!worker->has_peers || worker->io.unsent || !io_reap(&worker->io))
		return;
	worker_share(worker);
	if (worker->io.chores & CHORE_TIME_CALL)
		worker->call_ns = worker->now_ns = clock_now();
}

/* Read the clock, and do the chores that need no more than that. */
static uint64_t tick(struct worker *worker)
{
	uint64_t now_ns = worker->now_ns = clock_now();

	if (worker->io.chores & CHORE_TIME_CALL) {
		uint64_t took_ns = now_ns - worker->call_ns;

		worker->io.chores &= ~CHORE_TIME_CALL;
		worker->debt_ns = took_ns > WAKE_UP_NS
					  ? MAX(worker->debt_ns, took_ns)
					  : subtract_saturating(worker->debt_ns, SYSTEM_CALL_NS);
	}
	if (!worker->io.unsent) {
		worker->send_ns = 0;
	} else if (!worker->send_ns) {
		worker->send_ns = now_ns + WAKE_UP_NS;
	} else if (now_ns >= worker->send_ns) {
		send_entries(worker);
		worker->reap_ns = 0;
	}
	stamps_review(&worker->stamps, now_ns);
	worker->ticked_at = load(&worker->progress, relaxed);
	return now_ns;
}

/* While entries are held back, any callback is either timed or makes the worker send them. */
static bool has_called_nothing_since_tick(const struct worker *worker)
{
	return worker->ticked_at == load(&worker->progress, relaxed) && worker->send_ns &&
	       worker->io.chores == IO_UNSENT;
}

static bool should_reap(const struct worker *worker, uint64_t now_ns)
{
	return now_ns >= worker->reap_ns && io_may_have_completions(&worker->io);
}

static bool should_seek_urgent(const struct worker *worker, uint64_t own_queues)
{
	return worker->io.chores & CHORE_SEEK_URGENT && !(own_queues & URGENT_QUEUES);
}

/* Something wants the worker. Returns whether it can wait for one more item of @queue. */
bool worker_may_keep_turn(struct worker *worker, uint32_t queue)
{
	uint64_t rivals = worker_ready(worker) & rivals_of(queue);

	if (worker_has_mail(worker) || worker->io.chores & IO_TIMERS ||
	    should_seek_urgent(worker, QUEUE_BIT(queue)) ||
	    (rivals & URGENT_QUEUES && !(QUEUE_BIT(queue) & URGENT_QUEUES)))
		return false;

	uint64_t now_ns = has_called_nothing_since_tick(worker) ? worker->now_ns : tick(worker);

	/* What an item releases belongs to the turn of the item's own queue. */
	if (!worker->slice_end_ns && rivals == QUEUE_BIT(worker->current))
		worker->slice_end_ns = now_ns + SLICE_NS;
	return !should_reap(worker, now_ns) && now_ns < io_deadline(&worker->io) &&
	       (!rivals || now_ns < worker->slice_end_ns);
}

ALWAYS_INLINE bool read_mail(struct worker *worker, struct stack *mailbox)
{
	struct stack_node *oldest = stack_take(mailbox);

	for (struct stack_node *link = oldest, *next; link; link = next) {
		struct job *job = container_of(link, struct job, link);

		next = link->next;
		job->run(worker, job, JOB_MAIL);
	}
	return oldest;
}

/* One job may mail another here, as a timeout does a stop, and a stop its run's tasks. */
static bool empty_mailbox(struct worker *worker)
{
	bool found = false;

	while (read_mail(worker, &worker->mailbox))
		found = true;
	return found;
}

/* Callbacks are about to run, and may keep the worker from its timers. */
static void cover_timers(struct worker *worker, uint64_t now_ns)
{
	io_cover_timers(&worker->io, now_ns);
	/* Sequentially consistent: pairs with the watchdog in idle.c. */
	if (worker->has_peers && add_saturating(load(&worker->io.alarm_ns, relaxed), WATCHDOG_NS) <
					 load(&worker->sched->watchdog_ns, seq_cst))
		sched_wake_one(worker->sched);
}

/* Queue all that has become ready. Returns whether there was any mail or completion. */
static bool look_up(struct worker *worker)
{
	struct io *io = &worker->io;
	bool found = read_mail(worker, &worker->sched->submitted);

	found |= empty_mailbox(worker);
	if (should_seek_urgent(worker, worker_ready(worker)) && !steal_urgent(worker))
		io->chores &= ~CHORE_SEEK_URGENT;

	/* With nothing else to do, I/O is not put off, and so needs no clock. */
	bool starved = !worker_ready(worker);

	if (starved && io->unsent) {
		if (io->chores & CHORE_TIME_CALL)
			tick(worker);
		send_entries(worker);
	}
	if (starved && io_may_have_completions(io))
		found |= io_reap(io);
	if (!io->chores && !load(io->flag, relaxed))
		return found;

	uint64_t now_ns = tick(worker);

	if (!starved && should_reap(worker, now_ns)) {
		worker->reap_ns = now_ns + SLICE_NS;
		found |= io_reap(io);
		/* The next call may be timed, and must not be blamed for the reap. */
		if (io->unsent)
			now_ns = tick(worker);
	}
	io_expire(io, now_ns);
	found |= empty_mailbox(worker);
	if (io->chores & (IO_TIMERS | IO_CLOCK) && worker_ready(worker))
		cover_timers(worker, now_ns);
	return found;
}

/* The first of @queues after @last, going round. */
static uint8_t next_after(uint64_t queues, uint8_t last)
{
	return (uint8_t)__builtin_ctzll((queues & -QUEUE_BIT(last) << 1) ?: queues);
}

/*
 * Round robin, with the woken queues and the released ones alternating: what has completed waits
 * for one turn of a backlog, however many classes have one. A turn that began with nothing else
 * waiting also ran what it released, and so was that backlog's turn too; but an urgent
 * turn is untimed even while others wait.
 */
static uint8_t next_in_rotation(struct worker *worker, uint64_t ready)
{
	bool released_next = worker->woken_went_last &&
			     (worker->slice_end_ns || QUEUE_BIT(worker->current) & URGENT_QUEUES);
	uint64_t group = (ready & (released_next ? ~WOKEN_QUEUES : WOKEN_QUEUES)) ?: ready;

	worker->woken_went_last = group & WOKEN_QUEUES;

	uint8_t *last = &worker->last_turn[!worker->woken_went_last];

	return *last = next_after(group, *last);
}

/* The urgent queues take turns outside the rotation, which goes on afterwards where it was. */
static void next_turn(struct worker *worker, uint64_t ready, uint64_t now_ns)
{
	if (ready & URGENT_QUEUES)
		worker->current = next_after(ready, worker->current);
	else
		worker->current = next_in_rotation(worker, ready);
	worker->slice_end_ns =
		ready == QUEUE_BIT(worker->current) ? 0 : (now_ns ?: clock_now()) + SLICE_NS;
}

/*
 * Whether other queues have waited long enough. If the turn began with none, it ends as soon as
 * there is one; unless its own items have filled them, for a class that has grown. What it left
 * behind would then keep the clock running through all of the next turn.
 */
static bool turn_is_over(struct worker *worker, uint64_t ready, uint64_t now_ns)
{
	if (!worker->slice_end_ns && !(ready & (WOKEN_QUEUES | (QUEUE_BIT(worker->current) - 1))))
		worker->slice_end_ns = now_ns + SLICE_NS;
	return now_ns >= worker->slice_end_ns;
}

/* @now_ns is 0 unless the clock has been read since the last callback. */
static bool pick(struct worker *worker, uint64_t now_ns, struct work *work)
{
	for (uint64_t ready; (ready = worker_ready(worker));) {
		uint64_t own = QUEUE_BIT(worker->current);

		ready = (ready & URGENT_QUEUES) ?: ready;
		if (!(ready & own) ||
		    (ready != own && turn_is_over(worker, ready, now_ns ?: clock_now())))
			next_turn(worker, ready, now_ns);

		struct queue *queue = &worker->queues[worker->current];
		bool nested = queue_pop_nested(queue, work);
		bool found = nested || queue_pop(queue, NULL, work);

		if (nested)
			count_up(&worker->nested, 1);
		worker_mark_if_empty(worker, worker->current);
		if (found)
			return true;
	}
	return false;
}

ALWAYS_INLINE bool stamp(struct worker *worker, uint64_t progress)
{
	if (progress >= worker->limit)
		return false;
	stamps_begin_item(&worker->stamps, progress, worker->limit);
	return true;
}

bool worker_stamp_next(struct worker *worker)
{
	return stamp(worker, load(&worker->progress, relaxed) + 1);
}

void worker_work(struct worker *worker)
{
	struct work work;

	for (uint64_t progress;
	     (progress = load(&worker->progress, relaxed)) < worker->stamps.due ||
	     stamp(worker, progress);) {
		uint64_t before_ns = worker->now_ns;
		bool found = worker_is_wanted(worker, 0) && look_up(worker);

		if (pick(worker, worker->now_ns == before_ns ? 0 : worker->now_ns, &work)) {
			if (worker_ready(worker))
				worker_share(worker);
			work.job->run(worker, work.job, work.arg);
		} else if (!found && !worker->io.unsent && !worker_has_mail(worker)) {
			break;
		}
		worker_count_item(worker);
	}
	if (worker->io.unsent)
		send_entries(worker);
	stamps_end_work(&worker->stamps);
}
