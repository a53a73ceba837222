/* The io_uring back end. A ring obeys one thread: the first to enable it. */
#ifndef IO_RING_H
#define IO_RING_H

#include "base/tuning.h"
#include "io/io.h"

/* The user_data of the ring's own polls. That of a cancel is 0. */
enum ring_poll { RING_POLL_WAKE = 1, RING_POLL_ALARM };

struct ring {
	struct io_uring uring;
	int error; /* while set, no operation reaches the kernel, and each completes with this */
	uint32_t writes; /* in flight, that may raise a signal; counted only if guards_signals */

	struct list backlog; /* operations that found no room in the submission queue */
	struct list sent;    /* oldest first */
	struct list refused; /* will never be sent, and complete at the next reap */

	/* Cancels to send. Past the array's size they are found by walking the sent list. */
	struct io_op *cancels[MOST_UNSENT];
	uint32_t cancel_count;
	uint32_t canceling; /* sent operations that have been canceled */
	uint64_t retry_delay_ns;

	bool polls[RING_POLL_ALARM + 1]; /* which are in place */
	bool enabled, ring_fd_registered, guards_signals;
	bool sleeps_inside; /* see ring_sleep.c */
	bool watches_fds;   /* see ring_watch.c */
	int *files;	    /* as they were registered */
	uint32_t file_count, io_threads;
};

extern const struct io_backend ring_backend;

static inline struct ring *ring_of(const struct io *io)
{
	return io->state;
}

/* Whether the kernel has completions that it will post when next entered. */
static inline bool ring_has_deferred(const struct ring *ring)
{
	return IO_URING_READ_ONCE(*ring->uring.sq.kflags);
}

static inline bool ring_error_may_pass(int err)
{
	return err == -EAGAIN || err == -EBUSY || err == -EINTR || err == -ENOMEM;
}

/* ring_enter.c */
enum ring_entry {
	RING_SEND,
	RING_COLLECT, /* send, and have deferred completions posted */
	RING_WAIT,    /* for one completion */
};

int ring_enter(struct ring *ring, enum ring_entry entry);
/* Bind the ring to the calling thread. */
int ring_enable(struct io *io, const cpu_set_t *helper_cpus);

/* ring_watch.c */
int ring_watch(struct io *io);
bool ring_may_wait_on_fd(const struct io_uring_sqe *sqe);
void ring_watch_op(struct io *io, const struct io_uring_sqe *sqe);
void ring_clear_watched(struct io *io);

/* ring_queue.c */
void ring_submit(struct io *io, struct io_op *op);
void ring_cancel(struct io *io, struct io_op *op);
void ring_flush(struct io *io);
bool ring_reap(struct io *io);
/* Reap up to the first completion of an operation. No operation may be waiting as refused. */
void ring_reap_polls(struct io *io);
/* Have each wake-up of @fd post a completion. Returns whether that is now so. */
bool ring_poll(struct io *io, enum ring_poll poll, int fd);

/* ring_sleep.c */
void ring_sleep(struct io *io);

#endif
