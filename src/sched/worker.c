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
		queue_knock(&worker->queues[false]);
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

static bool end_turn(struct worker *worker, uint32_t next)
{
	worker->next_turn = next;
	return may_go_on(worker);
}

/* An embedded step with a small budget could spend it all on one source, every time. So a round
 * that runs out of budget is taken up again at the next source. */
static void take_turns(struct worker *worker)
{
	enum { MAIL, COMPLETIONS, TIMERS, READY };

	switch (worker->next_turn) {
	case MAIL:
		read_mail(worker);
		if (!end_turn(worker, COMPLETIONS))
			return;
		/* fall through */
	case COMPLETIONS:
		reap_completions(worker);
		if (!end_turn(worker, TIMERS))
			return;
		/* fall through */
	case TIMERS:
		fire_timers(worker);
		if (!end_turn(worker, READY))
			return;
		/* fall through */
	default:
		run_ready(worker);
		end_turn(worker, MAIL);
	}
}

void worker_work(struct worker *worker)
{
	do {
		accept_submitted(worker);
		take_turns(worker);
		if (worker->ring.unsent)
			ring_send(&worker->ring);
		worker->unsent_ns = 0;
	} while (may_go_on(worker) && worker_has_work(worker, worker->batch_ns));
}
