/*
 * One worker's I/O: operations, timers, and a way to sleep until either needs the worker.
 *
 * One thread uses it; only io_wake() and the timers are for others. An operation that was submitted
 * has exactly one last completion, and completes only inside io_reap().
 *
 * A busy worker does not read the clock to learn that a timer is due. A kernel timer, the alarm, is
 * set no later than the earliest, and raises the same flag in memory as a completion does. A back
 * end whose alarm cannot raise it sets IO_CLOCK instead, and the worker then does read the clock.
 */
#ifndef IO_IO_H
#define IO_IO_H

#include "base/backend.h"
#include "base/list.h"
#include "io/timer.h"
#include <dagring/executor.h>
#include <liburing.h>
#include <sched.h>

#define DEFAULT_IO_THREADS 8
/* As an entry's offset: use the descriptor's position, and advance it. */
#define OWN_POSITION UINT64_MAX

struct io_op {
	struct io_uring_sqe sqe; /* its user_data becomes the address of this struct */
	/* @flags are a completion entry's: with IORING_CQE_F_MORE, another call follows. */
	void (*done)(struct io *io, struct io_op *op, int result, uint32_t flags);

	/* The rest belongs to the back end. */
	union {
		struct list link;
		struct away *away;
	};
	int result; /* if it is known before the reap */
	bool canceled;
	union {
		struct {
			bool sent, cancel_sent; /* io_uring */
		};
		struct {
			uint8_t place, fd_kind, holds; /* epoll */
		};
	};
};

static inline struct io_op *op_at(struct list *link)
{
	return container_of(link, struct io_op, link);
}

/* An operation that is to be filled in only at the next flush, and may gather more until then. */
struct io_deferred {
	struct io_deferred *next;
	void (*submit)(struct io *io, struct io_deferred *deferred);
};

/* What is to be in a slot of the registered files or buffers. */
struct io_resource {
	uint32_t slot;
	bool is_buffer;
	bool is_last; /* every other worker has made the change, and sent its earlier entries */
	int fd;
	struct iovec buffer;
};

struct io_backend {
	int (*init)(struct io *io, const struct dgr_executor_opts *opts);
	void (*fini)(struct io *io);
	/* On a worker's thread, as it begins and ends. Its I/O threads may use @helper_cpus. */
	int (*attach)(struct io *io, const cpu_set_t *helper_cpus, struct dgr_error *error);
	void (*detach)(struct io *io);
	/* The calling thread takes over from another. Nothing is in flight. */
	void (*take_over)(struct io *io);

	void (*submit)(struct io *io, struct io_op *op);
	void (*cancel)(struct io *io, struct io_op *op);
	void (*flush)(struct io *io);
	bool (*reap)(struct io *io);
	/* Take the buffers of io/buffers.h from @ring. */
	int (*add_buffer_ring)(struct io *io, struct io_uring_buf_ring *ring);
	/* Replace a registered file or buffer. Each worker is called in turn, from the first. */
	int (*set_resource)(struct io *io, const struct io_resource *resource);
	/* Only with IO_POLL: ask the kernel, and set IO_UNREAPED if anything has completed. */
	void (*poll)(struct io *io);

	/* The alarm is being set. Returns whether its ringing will raise the flag. */
	bool (*hear_alarm)(struct io *io);
	void (*sleep)(struct io *io);
	/* Add to poll_fd what shows that there are completions. */
	int (*watch)(struct io *io);
	/* Forget what has made poll_fd readable so far, apart from wake_fd and alarm_fd. */
	void (*clear_watched)(struct io *io);
};

/* Bits of io->chores: what the worker has left to do. The scheduler uses those in between. */
#define IO_UNSENT 1U   /* flush */
#define IO_UNREAPED 2U /* reap, though the flag may be down */
#define IO_TIMERS 4U   /* fire what is due, and see that the alarm covers the rest */
#define IO_POLL 128U   /* operations are waiting that will not raise the flag */
#define IO_CLOCK 256U  /* the alarm will not raise the flag: read the clock after each callback */

struct io {
	const _Atomic unsigned int *flag; /* not 0 when there may be something to reap */
	uint32_t chores;
	uint32_t unsent; /* operations and cancels since the last flush */
	const struct io_backend *backend;
	void *state; /* the back end's */
	_Atomic uint64_t in_flight;
	struct io_deferred *deferred, *last_deferred;
	uint32_t deferred_count;    /* also counted in unsent */
	struct io_buffers *buffers; /* NULL until io_buffers_provide() */

	struct timers timers;
	uint64_t retry_ns;	   /* when the back end wants another flush, or DGR_FOREVER */
	_Atomic uint64_t alarm_ns; /* DGR_FOREVER if it is not set, or is known to have rung */
	bool alarm_is_heard;	   /* its ringing will raise the flag */
	bool alarm_has_rung;	   /* alarm_fd is readable until it is set again */
	int wake_fd, alarm_fd;
	int poll_fd; /* -1 until io_poll_fd() */

	const cpu_set_t *cpus; /* the executor's */
	size_t cpus_size;
	const struct io *first; /* that of the executor's first worker, perhaps this */
	enum backend_choice choice;
};

/* @cpus is borrowed. */
int io_init(struct io *io, const struct io_backend *backend, const struct io *first,
	    const struct dgr_executor_opts *opts, const cpu_set_t *cpus, size_t cpus_size);
void io_fini(struct io *io);

/* Forget the alarm if it has rung by @now_ns. */
void io_note_alarm(struct io *io, uint64_t now_ns);
/* Call io_note_alarm(), fire the timers that are due, and flush if retry_ns has come. */
void io_expire(struct io *io, uint64_t now_ns);
/* Have the alarm ring by @deadline_ns. One that is early costs less than moving it. */
void io_set_alarm(struct io *io, uint64_t deadline_ns);
/* Before callbacks run: see that the flag rises within a time slice of the next deadline. */
void io_cover_timers(struct io *io, uint64_t now_ns);

/* Sleep until there is a completion, the alarm rings, or io_wake() is called. */
static inline void io_sleep(struct io *io)
{
	io->backend->sleep(io);
}

void io_wake(struct io *io);
void io_clear_wake(struct io *io);
/* One descriptor that is readable whenever io_sleep() would return. */
int io_poll_fd(struct io *io);
/* Add @fd to the epoll set that io_poll_fd() returns. */
int io_watch(struct io *io, int fd, uint32_t events);

static inline uint64_t io_deadline(const struct io *io)
{
	uint64_t earliest_ns = timers_earliest(&io->timers);

	return MIN(earliest_ns, io->retry_ns);
}

/* Have the alarm checked against a new deadline. Relaxed: only the owner writes alarm_ns. */
static inline void io_note_deadline(struct io *io, uint64_t deadline_ns)
{
	if (deadline_ns < load(&io->alarm_ns, relaxed) || !io->alarm_is_heard)
		io->chores |= IO_TIMERS;
}

static inline void io_add_timer(struct io *io, struct timer *timer, uint64_t deadline_ns)
{
	timers_add(&io->timers, timer, deadline_ns);
	io_note_deadline(io, deadline_ns);
}

/* Relaxed: only the owner writes it. */
static inline bool io_is_busy(const struct io *io)
{
	return load(&io->in_flight, relaxed);
}

static inline void io_want_flush(struct io *io)
{
	io->unsent++;
	io->chores |= IO_UNSENT;
}

/* Queue @op, whose sqe and done are filled in, for the next flush. It cannot fail. */
static inline void io_submit(struct io *io, struct io_op *op)
{
	op->sqe.user_data = (uintptr_t)op;
	op->sent = op->canceled = op->cancel_sent = false;
	count_up(&io->in_flight, 1);
	io_want_flush(io);
	io->backend->submit(io, op);
}

/* Ask for the end of @op, which must be in flight. It still completes, perhaps with success. */
static inline void io_cancel(struct io *io, struct io_op *op)
{
	if (op->canceled)
		return;
	op->canceled = true;
	io_want_flush(io);
	io->backend->cancel(io, op);
}

static inline void io_defer(struct io *io, struct io_deferred *deferred)
{
	deferred->next = NULL;
	*(io->deferred ? &io->last_deferred->next : &io->deferred) = deferred;
	io->last_deferred = deferred;
	io->deferred_count++;
	io_want_flush(io);
}

/* Start all that has been submitted, deferred or canceled. */
static inline void io_flush(struct io *io)
{
	for (struct io_deferred *deferred; (deferred = io->deferred);) {
		io->deferred = deferred->next;
		deferred->submit(io, deferred);
	}
	io->unsent = io->deferred_count = 0;
	io->chores = (io->chores & ~IO_UNSENT) | IO_UNREAPED;
	io->backend->flush(io);
}

/* Relaxed: reaping orders what it finds. */
static inline bool io_may_have_completions(const struct io *io)
{
	return load(io->flag, relaxed) || io->chores & (IO_UNREAPED | IO_POLL);
}

/* As io_may_have_completions(), for a worker that is idle. It may cost a system call. */
static inline bool io_check_completions(struct io *io)
{
	if (io->chores & IO_POLL)
		io->backend->poll(io);
	return load(io->flag, relaxed) || io->chores & IO_UNREAPED;
}

/* Call done for what has completed by now. Returns whether anything had. */
static inline bool io_reap(struct io *io)
{
	io->chores &= ~IO_UNREAPED;
	return io->backend->reap(io);
}

/* For a back end: deliver a completion. An operation that has ended is in none of its lists. */
static inline void io_complete(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	if (!(flags & IORING_CQE_F_MORE))
		count_up(&io->in_flight, -1);
	op->done(io, op, result, flags);
}

/* Complete each operation of @ended with its result. A callback may take later ones out. */
static inline void io_complete_all(struct io *io, struct list *ended)
{
	while (!list_empty(ended)) {
		struct io_op *op = op_at(ended->next);

		list_remove(&op->link);
		io_complete(io, op, op->result, 0);
	}
}

#endif
