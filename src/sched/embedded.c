/*
 * The worker of an embedded scheduler, run in steps on its owner's thread.
 *
 * Between steps it is parked if its descriptor is quiet, so that a post makes that readable, and
 * searching if the descriptor is readable already. Until the owner asks for the descriptor, it
 * counts as busy, and a post costs no system call.
 */
#include "sched/embedded.h"
#include "base/clock.h"
#include "sched/idle.h"
#include "sched/wake.h"
#include "sched/worker.h"

#define DEFAULT_BUDGET 1024

/*
 * The ring obeys one kernel thread, but a pthread_t passes to a new thread once the old is gone.
 * A thread's CPU clock is named after its kernel id, is never 0, and takes no system call to get.
 */
static clockid_t identity(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);
	return clock;
}

static int enter(struct sched *sched)
{
	clockid_t self = identity(), owner = load(&sched->owner, relaxed);

	/* Relaxed: until there is an owner nobody has touched the worker but its creator. */
	if (owner != self &&
	    (owner || !compare_exchange(&sched->owner, &owner, self, relaxed, relaxed)))
		return -EPERM;
	if (load(&sched->threads[0], relaxed))
		return -EDEADLK;
	store(&sched->threads[0], pthread_self(), relaxed);
	if (load(&sched->workers[0]->state, relaxed) == WORKER_PARKED)
		worker_set_state(sched->workers[0], WORKER_BUSY);
	return 0;
}

/* Make the descriptor readable if there is work. At worst it stays so for one idle step. */
static void update_descriptor(struct worker *worker, bool idle)
{
	struct io *io = &worker->io;
	uint64_t now_ns = clock_now();

	io_note_alarm(io, now_ns);
	io_set_alarm(io, worker_prepare_sleep(worker, now_ns));
	if (!idle && load(&worker->state, relaxed) == WORKER_SEARCHING)
		return;
	if (idle)
		io_clear_wake(io);
	io->backend->clear_watched(io);
	worker_set_state(worker, WORKER_PARKED);
	if (worker_ready(worker) || worker_has_mail(worker) || io_check_completions(io) ||
	    io_deadline(io) <= now_ns)
		worker_wake(worker);
}

static void leave(struct sched *sched, bool idle)
{
	if (sched->workers[0]->io.poll_fd >= 0)
		update_descriptor(sched->workers[0], idle);
	else if (idle)
		worker_trim_queues(sched->workers[0], clock_now());
	/* Release: pairs with the acquire in sched_take_over(). */
	store(&sched->threads[0], 0, release);
}

static uint64_t work(struct worker *worker, uint32_t budget)
{
	uint64_t start = load(&worker->progress, relaxed);

	worker->limit = start + budget;
	/* A timer may have become due since the last step, with no alarm set for it. */
	if (io_deadline(&worker->io) != DGR_FOREVER)
		worker->io.chores |= IO_TIMERS;
	worker_work(worker);
	return load(&worker->progress, relaxed) - start;
}

struct worker *sched_owned_worker(struct sched *sched)
{
	if (load(&sched->owner, relaxed) != identity())
		return NULL;
	return load(&sched->workers[0]->state, relaxed) == WORKER_PARKED ? NULL : sched->workers[0];
}

int sched_step(struct sched *sched, uint32_t budget)
{
	int err = enter(sched);

	if (err)
		return err;

	uint64_t done = work(sched->workers[0], budget ? MIN(budget, INT32_MAX) : DEFAULT_BUDGET);

	leave(sched, !done);
	return (int)done;
}

int sched_poll_fd(struct sched *sched)
{
	struct worker *worker = sched->workers[0];
	bool first = worker->io.poll_fd < 0;
	int fd = io_poll_fd(&worker->io);

	if (first && fd >= 0 && !sched_current(sched))
		update_descriptor(worker, false);
	return fd;
}

int sched_work_until(struct sched *sched, bool (*done)(void *arg), void *arg)
{
	int err = enter(sched);

	if (err)
		return err;

	/* Not before enter(): on another thread, the owner may be freeing the workers. */
	struct worker *worker = sched->workers[0];

	worker->awaited = arg;
	while (!done(arg)) {
		if (!work(worker, DEFAULT_BUDGET))
			worker_idle(worker);
	}
	worker->awaited = NULL;
	leave(sched, false);
	return 0;
}

bool sched_take_over(struct sched *sched)
{
	struct io *io = &sched->workers[0]->io;

	while (load(&sched->threads[0], acquire))
		sched_yield();
	if (load(&sched->owner, relaxed) != identity()) {
		if (load(&io->in_flight, relaxed))
			return false;
		io->backend->take_over(io);
	}
	store(&sched->owner, identity(), relaxed);
	return true;
}
