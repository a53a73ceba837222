/*
 * What a worker does with no work: search for a while, stealing what is worth it, and then park.
 *
 * No work is left beside a parked worker. Whoever makes work (mail, a queued item, an alarm)
 * publishes it, and then wakes a worker unless one is searching. The last worker to stop searching
 * changes the count, and then looks for work: if it sees some, it searches on, or else wakes
 * another to. All of that is sequentially consistent, so one of the two sees the other.
 *
 * No timer waits for a long callback while a worker is idle. One parked worker, the watchdog, wakes
 * a little after the earliest alarm of any other, and fires what is overdue.
 */
#include "sched/idle.h"
#include "base/clock.h"
#include "base/tuning.h"
#include "io/buffers.h"
#include "sched/steal.h"
#include "sched/wake.h"

#define for_each_peer(peer, worker)                                                                \
	for (struct worker **at = (worker)->sched->workers, *(peer);                               \
	     at < (worker)->sched->workers + (worker)->sched->count; at++)                         \
		if (((peer) = *at) != (worker))

static bool peers_have_work(const struct worker *worker)
{
	for_each_peer(peer, worker)
		if (worker_nonempty_queues(peer, UINT64_MAX))
			return true;
	return false;
}

/* When the watchdog should look at the timers of @worker's peers. */
static uint64_t watchdog_deadline(const struct worker *worker, uint64_t now_ns)
{
	uint64_t least_ns = DGR_FOREVER;

	for_each_peer(peer, worker) {
		/* An alarm that has not rung also covers timers that the peer adds later. */
		uint64_t due_ns = load(&peer->io.alarm_ns, seq_cst);

		if (due_ns <= now_ns)
			due_ns = timers_earliest(&peer->io.timers);
		least_ns = MIN(least_ns, due_ns);
	}
	return add_saturating(least_ns, WATCHDOG_NS);
}

/* Returns the deadline if @worker is now the watchdog, or else DGR_FOREVER. */
static uint64_t take_watch(struct worker *worker, uint64_t now_ns)
{
	_Atomic uint64_t *watchdog_ns = &worker->sched->watchdog_ns;
	uint64_t due_ns = watchdog_deadline(worker, now_ns);

	for (uint64_t seen_ns = load(watchdog_ns, seq_cst); due_ns < seen_ns;)
		if (compare_exchange(watchdog_ns, &seen_ns, due_ns, seq_cst, seq_cst))
			return due_ns;
	return DGR_FOREVER;
}

static bool search_peers(struct worker *worker, uint64_t now_ns, uint64_t *gap_ns)
{
	/* An owner that is not stuck in a callback fires its timers within a time slice. */
	for_each_peer(peer, worker)
		timers_fire(&peer->io.timers, now_ns - 2 * SLICE_NS, &worker->io);
	return worker_ready(worker) || steal_from_slow(worker, now_ns, gap_ns);
}

static void forget_samples(struct worker *worker)
{
	for (uint32_t i = 0; i < worker->sched->count; i++)
		worker->samples[i].at_ns = 0;
}

static bool is_oversize(const struct queue *queue)
{
	return (queue->mask + 1) * sizeof(struct slot) > SPARE_BYTES;
}

/* Queues that a burst has grown are kept for a second, in case it comes again. */
void worker_trim_queues(struct worker *worker, uint64_t now_ns)
{
	bool due = worker->trim_ns && now_ns >= worker->trim_ns && !worker_ready(worker);
	bool oversize = false;

	for (uint32_t i = 0; i < QUEUES && (due || !worker->trim_ns); i++) {
		if (due && is_oversize(&worker->queues[i]))
			queue_trim(&worker->queues[i]);
		oversize |= is_oversize(&worker->queues[i]);
	}
	if (due)
		arena_purge(&worker->sched->arena);
	if (due || !worker->trim_ns)
		worker->trim_ns = oversize ? now_ns + DGR_SECOND : 0;
}

uint64_t worker_prepare_sleep(struct worker *worker, uint64_t now_ns)
{
	worker_trim_queues(worker, now_ns);
	return MIN(io_deadline(&worker->io), worker->trim_ns ?: DGR_FOREVER);
}

/* Whether the worker has something of its own to attend to. */
static bool is_called(struct worker *worker, uint64_t now_ns)
{
	return worker_has_mail(worker) || io_check_completions(&worker->io) ||
	       io_deadline(&worker->io) <= now_ns || load(&worker->sched->quit, seq_cst);
}

/* Returns whether the worker must search: it has seen work, or another has woken it to. */
static bool park(struct worker *worker, uint64_t now_ns)
{
	struct io *io = &worker->io;
	bool is_last = idle_needs_wake(worker_set_state(worker, WORKER_PARKED));
	bool must_search = is_called(worker, now_ns) || (is_last && peers_have_work(worker));

	if (!must_search) {
		uint64_t watch_ns = take_watch(worker, now_ns);
		uint64_t own_ns = worker_prepare_sleep(worker, now_ns);

		count_up(&worker->parks, 1);
		io_note_alarm(io, now_ns);
		io_set_alarm(io, MIN(own_ns, watch_ns));
		io_sleep(io);
		forget_samples(worker);
		if (watch_ns != DGR_FOREVER)
			compare_exchange(&worker->sched->watchdog_ns, &watch_ns, DGR_FOREVER,
					 seq_cst, seq_cst);
		/* Relaxed: a wrong answer costs only time. */
		must_search = load(&worker->state, relaxed) != WORKER_PARKED;
	}
	worker_set_state(worker, WORKER_SEARCHING);
	return must_search;
}

static void become_busy(struct worker *worker, uint64_t now_ns)
{
	struct sched *sched = worker->sched;

	store(&worker->cpu, sched_getcpu(), relaxed);

	bool was_last = idle_needs_wake(worker_set_state(worker, WORKER_BUSY));

	if (io_deadline(&worker->io) != DGR_FOREVER ||
	    load(&worker->io.alarm_ns, relaxed) != DGR_FOREVER)
		worker->io.chores |= IO_TIMERS;
	if (!worker->has_peers)
		return;
	/* This also forces a look_up(), whose sequentially consistent read of the mail is needed
	 * here: whoever posted some while this worker was searching has woken no other. */
	worker->io.chores |= CHORE_SEEK_URGENT;
	if (was_last && (peers_have_work(worker) ||
			 watchdog_deadline(worker, now_ns) < load(&sched->watchdog_ns, seq_cst)))
		sched_wake_one(sched);
}

/*
 * A spin is for work from other threads, which tends to follow closely. A worker that has been
 * serving the network would spin through most gaps between packets, so it does only if asked to.
 */
static uint64_t spin_time(struct worker *worker)
{
	struct io_buffers *buffers = worker->io.buffers;

	if (!buffers || !buffers->taken || worker->sched->spin_ns > WAKE_UP_NS)
		return worker->sched->spin_ns;
	buffers->taken = false;
	return 0;
}

void worker_idle(struct worker *worker)
{
	uint64_t now_ns = clock_now(), sample_ns = now_ns, gap_ns = 0;
	uint64_t park_ns = add_saturating(now_ns, spin_time(worker));
	uint64_t trim_ns = now_ns + 2 * WAKE_UP_NS; /* for one that spins and never parks */

	forget_samples(worker);
	worker_set_state(worker, WORKER_SEARCHING);
	for (; !is_called(worker, now_ns); now_ns = clock_now()) {
		if (now_ns >= sample_ns) {
			if (search_peers(worker, now_ns, &gap_ns))
				break;
			sample_ns = now_ns + gap_ns;
			if (now_ns >= trim_ns && now_ns < park_ns)
				worker_trim_queues(worker, now_ns);
		}
		if (now_ns < park_ns)
			cpu_relax();
		else if (park(worker, now_ns))
			park_ns = clock_after(WAKE_UP_NS);
	}
	become_busy(worker, now_ns);
}
