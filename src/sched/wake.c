/* Mail, workers' states, and wake-ups. */
#include "sched/wake.h"

/* Relaxed, here and in sched_wants_this_cpu(): a wrong answer costs only time. */
static void show_awake(struct worker *worker, bool awake)
{
	_Atomic int *shown = &worker->sched->awake_on[worker->index];
	int place = awake ? load(&worker->cpu, relaxed) + 1 : 0;

	if (load(shown, relaxed) != place)
		store(shown, place, relaxed);
}

bool sched_wants_this_cpu(const struct sched *sched)
{
	int here = sched_getcpu();

	for (uint32_t i = 0; i < sched->count; i++)
		if (load(&sched->awake_on[i], relaxed) == here + 1)
			return true;
	return false;
}

uint32_t worker_set_state(struct worker *worker, enum worker_state state)
{
	show_awake(worker, state != WORKER_PARKED);

	uint32_t change = state - exchange(&worker->state, state, seq_cst);

	return fetch(add, &worker->sched->idle, change, seq_cst) + change;
}

bool worker_wake(struct worker *worker)
{
	uint32_t state = load(&worker->state, seq_cst);

	/* It counts as searching from now, so that a burst of work wakes one worker and not all. */
	if (state != WORKER_PARKED ||
	    !compare_exchange(&worker->state, &state, WORKER_SEARCHING, seq_cst, seq_cst))
		return false;
	fetch(sub, &worker->sched->idle, WORKER_PARKED - WORKER_SEARCHING, seq_cst);
	show_awake(worker, true);
	io_wake(&worker->io);
	return true;
}

static void wake_parked(struct sched *sched, int count)
{
	/* One that is on our own CPU comes last: it would have to take that from us. */
	int here = sched_getcpu();

	for (int last = 0; last < 2; last++)
		for (uint32_t i = 0; i < sched->count && count; i++)
			if ((load(&sched->workers[i]->cpu, relaxed) == here) == last)
				count -= worker_wake(sched->workers[i]);
}

void sched_wake_one(struct sched *sched)
{
	if (idle_needs_wake(load(&sched->idle, seq_cst)))
		wake_parked(sched, 1);
}

void worker_urge_peers(struct worker *worker)
{
	const struct sched *sched = worker->sched;

	/* An idle peer seeks urgent work as it becomes busy. `urged` pairs with heed_urge(). */
	for (uint32_t i = 0; i < sched->count; i++) {
		struct worker *peer = sched->workers[i];

		if (peer != worker && load(&peer->state, seq_cst) == WORKER_BUSY &&
		    !load(&peer->urged, seq_cst) && !exchange(&peer->urged, true, seq_cst))
			worker_post(peer, &peer->urge);
	}
}

/*
 * The job may run, and the executor be freed, before the poster has finished waking a worker. So
 * posters are counted. The post publishes the count, and the release pairs with sched_fini().
 */
void worker_post(struct worker *worker, struct job *job)
{
	fetch(add, &worker->posters, 1, relaxed);
	stack_push(&worker->mailbox, &job->link);
	worker_wake(worker);
	fetch(sub, &worker->posters, 1, release);
}

void sched_submit_for(struct sched *sched, struct job *job, int workers)
{
	fetch(add, &sched->posters, 1, relaxed);
	stack_push(&sched->submitted, &job->link);
	if (idle_needs_wake(load(&sched->idle, seq_cst)))
		wake_parked(sched, workers);
	fetch(sub, &sched->posters, 1, release);
}
