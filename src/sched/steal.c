/*
 * When to steal. Moving an action to another core can cost many times as much as running an empty
 * one, so a thief first observes. It reads the victim's progress twice, and steals only if the
 * victim ran few items between. It remembers nothing older than that.
 *
 * Reading the progress of a worker that is in a long callback costs that worker nothing, so samples
 * follow closely. One that is moving pays a cache miss for each, so the thief backs off.
 */
#include "sched/steal.h"
#include "base/tuning.h"

uint64_t worker_nonempty_queues(const struct worker *worker, uint64_t among)
{
	uint64_t nonempty = load(&worker->ready, seq_cst) & among & STEALABLE_QUEUES;

	for (uint64_t rest = nonempty; rest; rest &= rest - 1)
		if (!queue_size(&worker->queues[__builtin_ctzll(rest)]))
			nonempty &= ~(rest & -rest);
	return nonempty;
}

/* From the most urgent or smallest class that has work. */
static bool steal(struct worker *thief, struct worker *victim, uint64_t among)
{
	for (uint64_t rest = worker_nonempty_queues(victim, among); rest; rest &= rest - 1) {
		uint32_t queue = (uint32_t)__builtin_ctzll(rest);

		if (queue_steal(&thief->queues[queue], &victim->queues[queue])) {
			worker_mark_ready(thief, queue);
			count_up(&thief->steals, 1);
			return true;
		}
	}
	return false;
}

static struct worker *nth_peer(const struct worker *worker, uint32_t n)
{
	return worker->sched->workers[(worker->index + n) % worker->sched->count];
}

bool steal_urgent(struct worker *thief)
{
	/* A theft that loses a race tries again: the victim will not say a second time what is
	 * left. */
	for (uint32_t n = 1; n < thief->sched->count; n++)
		while (worker_nonempty_queues(nth_peer(thief, n), URGENT_QUEUES))
			if (steal(thief, nth_peer(thief, n), URGENT_QUEUES))
				return true;
	return false;
}

/* Relaxed: it is a hint. */
static struct sample sample_of(const struct worker *victim, uint64_t now_ns)
{
	/* However quick nested items are, they bring the older ones no nearer to their turn. */
	return (struct sample){ load(&victim->progress, relaxed) - load(&victim->nested, relaxed),
				load(&victim->state, relaxed) == WORKER_BUSY ? now_ns : 0 };
}

bool steal_from_slow(struct worker *thief, uint64_t now_ns, uint64_t *gap_ns)
{
	bool any_moved = false;

	for (uint32_t n = 1; n < thief->sched->count; n++) {
		struct worker *victim = nth_peer(thief, n);
		struct sample *sample = &thief->samples[victim->index], earlier = *sample;

		*sample = sample_of(victim, now_ns);
		if (!earlier.at_ns)
			continue;

		int64_t items = (int64_t)(sample->progress - earlier.progress);

		if (items * STEAL_COST_NS <= (int64_t)(now_ns - earlier.at_ns) &&
		    steal(thief, victim, UINT64_MAX))
			return true;
		any_moved |= items != 0;
	}
	*gap_ns = any_moved ? MIN(2 * *gap_ns, SAMPLE_NS) : LEAST_SAMPLE_NS;
	return false;
}
