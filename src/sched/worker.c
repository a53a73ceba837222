/* A worker's round. Each source of work gets a bounded turn, so none can starve another. */
#include "base/clock.h"
#include "sched/sched.h"

void worker_push_job(struct worker *worker, struct job *job)
{
	/* Once pushed, the job may be stolen, run and freed. */
	bool urgent = job->urgent;

	if (!worker_push(worker, job, 0))
		mailbox_post(&worker->mailbox, job);
	else if (urgent)
		worker->tick_at = worker->units;
}

bool worker_is_wanted(const struct worker *worker, uint64_t now_ns)
{
	return worker->mail || mailbox_has_mail(&worker->mailbox) ||
	       mailbox_has_mail(&worker->sched->submitted) ||
	       ring_deadline(&worker->ring) <= now_ns || ring_has_completions(&worker->ring);
}

static bool may_go_on(const struct worker *worker)
{
	return worker->units < worker->limit;
}

static void accept_submitted(struct worker *worker)
{
	for (struct job *job = mailbox_take(&worker->sched->submitted), *next; job; job = next) {
		/* Once pushed, the job may be stolen, run and reused. */
		next = job->next;
		worker_push_job(worker, job);
	}
}

static void read_mail(struct worker *worker)
{
	if (!worker->mail)
		worker->mail = mailbox_take(&worker->mailbox);
	while (worker->mail && may_go_on(worker)) {
		struct job *job = worker->mail;

		worker->mail = job->next;
		job->run(worker, job, 0);
		worker_spend(worker);
	}
}

static void reap_completions(struct worker *worker)
{
	for (uint32_t count = ring_collect(&worker->ring); count && may_go_on(worker); count--) {
		ring_reap(&worker->ring);
		worker_spend(worker);
	}
}

static void fire_timers(struct worker *worker)
{
	if (ring_deadline(&worker->ring) == DGR_FOREVER)
		return;

	uint64_t now_ns = clock_now();

	while (may_go_on(worker) && ring_fire(&worker->ring, now_ns))
		worker_spend(worker);
}

static void run_ready(struct worker *worker)
{
	struct work work;

	worker->yield = !may_go_on(worker);
	while (!worker->yield && (queue_pop(&worker->queues[true], NULL, &work) ||
				  queue_pop(&worker->queues[false], NULL, &work))) {
		work.job->run(worker, work.job, work.arg);
		if (!worker->yield)
			worker_spend(worker);
	}
}

void worker_round(struct worker *worker)
{
	static void (*const turns[])(struct worker *) = { read_mail, reap_completions, fire_timers,
							  run_ready };
	/* A small budget could be spent on one source for ever, so the next round starts after it.
	 */
	uint32_t first = worker->next_turn;

	accept_submitted(worker);
	worker->next_turn = 0;
	for (uint32_t i = 0; i < ARRAY_SIZE(turns); i++) {
		turns[(first + i) % ARRAY_SIZE(turns)](worker);
		if (!may_go_on(worker)) {
			worker->next_turn = first + i + 1;
			break;
		}
	}
	if (worker->ring.unsent)
		ring_flush(&worker->ring);
	worker->unsent_ns = 0;
}
