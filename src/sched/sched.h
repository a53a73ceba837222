/*
 * The scheduler's state: workers, each with its I/O, a mailbox and ready queues.
 *
 * Work is queued by class. The urgent class goes before all others. The rest are classes of size,
 * which take turns, so that small work never waits for the backlog of large work. Each class has
 * two queues, which also take turns: one for what has arrived or was waiting (new runs, resumed
 * tasks), and one for what the worker's own callbacks have released.
 *
 * Each class has a twin for work that is bound to its worker, which nobody steals.
 */
#ifndef SCHED_SCHED_H
#define SCHED_SCHED_H

#include "io/io.h"
#include "sched/cpus.h"
#include "sched/queue.h"
#include "sched/stamps.h"
#include <pthread.h>

#define CLASS_URGENT 0U
#define CLASS_BOUND 16U /* a flag, above the classes that have none */
#define CLASSES (2 * CLASS_BOUND)
#define QUEUES (2 * CLASSES)

/* Sets of queues. */
#define QUEUE_BIT(index) (1ULL << (index))
#define URGENT_QUEUES (3ULL | 3ULL << 2 * CLASS_BOUND)
#define STEALABLE_QUEUES (QUEUE_BIT(2 * CLASS_BOUND) - 1)
#define WOKEN_QUEUES 0x5555555555555555ULL

/* The class of work that may have about two to the power of @log_size items ready at once. */
static inline uint32_t class_of_size(uint32_t log_size)
{
	return MIN(CLASS_URGENT + 1 + log_size, CLASS_BOUND - 1);
}

static inline uint32_t woken_queue(uint32_t class)
{
	return 2 * class;
}

static inline uint32_t released_queue(uint32_t class)
{
	return 2 * class + 1;
}

/* Each is also the worker's part in sched.idle. */
enum worker_state { WORKER_BUSY = 0, WORKER_SEARCHING = 1, WORKER_PARKED = 1 << 16 };

/* The scheduler's own chores, beside those in io.h. */
#define CHORE_TIME_CALL 8U /* see worker_before_call() */
#define CHORE_SEEK_URGENT 16U

/* How far another worker had got, and when. The time is 0 if it was idle, or is not yet sampled. */
struct sample {
	uint64_t progress, at_ns;
};

struct worker {
	/* Written by those who post to this worker. */
	alignas(CACHE_LINE) struct stack mailbox;
	_Atomic uint32_t state;
	_Atomic int cpu; /* where it was last seen; until it starts, the one to pin it to, or -1 */
	_Atomic uint32_t posters;
	_Atomic bool urged; /* the job below is in the mailbox */
	struct job urge;

	/* The rest is written by the worker alone. Idle workers sample these three. */
	alignas(CACHE_LINE) _Atomic uint64_t ready; /* the queues that may not be empty */
	_Atomic uint64_t progress;		    /* how many items it has run */
	_Atomic uint64_t nested;		    /* how many of those were nested */
	uint64_t limit;				    /* the progress at which a step must end */
	struct sched *sched;
	uint32_t index;
	bool has_peers;

	/* Turns. */
	uint8_t current;      /* the queue whose turn it is */
	uint8_t last_turn[2]; /* among the woken queues, and among the released ones */
	bool woken_went_last;
	uint64_t slice_end_ns; /* 0 if the turn began with nothing as urgent waiting */
	uint64_t now_ns;       /* when the clock was last read */
	uint64_t ticked_at;    /* the progress at that moment */
	uint64_t reap_ns;      /* before this, completions wait for what is ready */
	const void *awaited;   /* the arg of sched_work_until() */

	/* Batched submission. */
	uintptr_t last_waiter; /* the callback that last began a wait */
	uint64_t send_ns;      /* when what is unsent must go, or 0 */
	uint64_t call_ns;      /* when the callback that is being timed began */
	uint64_t debt_ns;      /* the delay that batching has caused, less what it has saved */

	struct stamps stamps;
	struct io io;
	uint64_t trim_ns;	/* when to shrink the queues, or 0 */
	struct sample *samples; /* by worker */
	pthread_t thread;
	_Atomic uint64_t steals, parks;
	struct queue queues[QUEUES];
};

struct sched {
	struct worker **workers;
	uint32_t count;
	bool embedded;
	uint64_t spin_ns;
	struct arena arena;
	struct cpus cpus; /* the creator's mask */
	_Atomic bool quit;
	_Atomic(clockid_t) owner; /* of an embedded worker */
	/* Who each worker is; an embedded one is its owner only while it works. This outlasts
	 * sched_fini(), so that sched_current() may race with it. */
	_Atomic(pthread_t) threads[DGR_MAX_WORKERS];
	/* Each worker's cpu plus one, or 0 while it is parked. This outlasts sched_fini() too. */
	_Atomic int awake_on[DGR_MAX_WORKERS];

	/* Every busy worker reads this after each callback. */
	alignas(CACHE_LINE) struct stack submitted;

	alignas(CACHE_LINE) _Atomic uint32_t idle; /* the sum of the workers' states */
	_Atomic uint32_t posters;
	_Atomic uint64_t
		watchdog_ns; /* when a parked worker will next look at the others' timers */
};

static inline struct worker *worker_of(struct io *io)
{
	return container_of(io, struct worker, io);
}

/* The worker that the calling thread is at this moment, or NULL. */
static inline struct worker *sched_current(const struct sched *sched)
{
	pthread_t self = pthread_self();

	/* Relaxed: a thread only ever looks for itself here. */
	for (uint32_t i = 0; i < sched->count; i++)
		if (load(&sched->threads[i], relaxed) == self)
			return sched->workers[i];
	return NULL;
}

/* Relaxed, for `ready` and `progress`: worker_share() orders the first, and the other is a hint. */
static inline uint64_t worker_ready(const struct worker *worker)
{
	return load(&worker->ready, relaxed);
}

/* How many items are in its queues. Any thread may ask. */
static inline uint64_t worker_queued(const struct worker *worker)
{
	uint64_t count = 0;

	for (uint32_t queue = 0; queue < QUEUES; queue++)
		count += queue_size(&worker->queues[queue]);
	return count;
}

static inline void worker_mark_ready(struct worker *worker, uint32_t queue)
{
	store(&worker->ready, worker_ready(worker) | QUEUE_BIT(queue), relaxed);
}

static inline void worker_mark_if_empty(struct worker *worker, uint32_t queue)
{
	if (queue_is_empty(&worker->queues[queue]))
		store(&worker->ready, worker_ready(worker) & ~QUEUE_BIT(queue), relaxed);
}

/* Whether the item in progress was released here, as against one that arrived or was woken. */
static inline bool worker_runs_released(const struct worker *worker)
{
	return worker->current & released_queue(0);
}

/* On the worker's own thread. Returns false if the queue is full and cannot grow. */
static inline bool worker_push(struct worker *worker, uint32_t queue, struct job *job, uint32_t arg)
{
	worker_mark_ready(worker, queue);
	return queue_push(&worker->queues[queue], (struct work){ job, arg });
}

static inline bool worker_has_mail(const struct worker *worker)
{
	return !stack_is_empty(&worker->mailbox) || !stack_is_empty(&worker->sched->submitted);
}

#endif
