/* The io_uring back end. Only the thread that has enabled a ring may use it. */
#ifndef IO_RING_H
#define IO_RING_H

#include "base/tuning.h"
#include "io/io.h"

/* The user_data of the ring's own polls. That of a cancel is 0. */
enum ring_poll { RING_POLL_WAKE = 1, RING_POLL_ALARM };

/* What ring_file.c is doing with an operation. It is kept in `result` until that is known. */
enum ring_stage {
	RING_STAGE_NEW,
	RING_STAGE_PLAIN,
	RING_STAGE_RESERVED,   /* a read or write, whose range the position has been moved past */
	RING_STAGE_UNRESERVED, /* that was not possible, as at the end of a disk */
	RING_STAGE_POLL_INPUT, /* a splice, which first waits for each of its ends */
	RING_STAGE_POLL_OUTPUT,
	RING_STAGE_SETS_SLOTS,	/* it puts files in the ring's table */
	RING_STAGE_ADDS_DIRECT, /* likewise, and one of them is open for direct I/O */
};

struct ring {
	struct io_uring uring;
	int error; /* while set, no operation reaches the kernel, and each completes with this */
	uint32_t writes; /* in flight, that may raise a signal; counted only if embedded */

	struct list backlog; /* operations that found no room in the submission queue */
	struct list sent;    /* oldest first */
	struct list refused; /* will never be sent, and complete at the next reap */

	/* Cancels to send. Past the array's size they are found by walking the sent list. */
	struct io_op *cancels[MOST_UNSENT];
	uint32_t cancel_count;
	uint32_t canceling; /* sent operations that have been canceled */
	uint64_t retry_delay_ns;

	bool polls[RING_POLL_ALARM + 1]; /* which are in place */
	bool enabled, ring_fd_registered, embedded;
	bool sleeps_inside;  /* in io_uring_enter(), and not in ppoll() */
	bool watches_fds;    /* some have been added to io->poll_fd */
	bool abandoned;	     /* it has failed, and its completions are no longer read */
	bool has_uncanceled; /* it has failed with operations that could not be canceled */
	int *files;	     /* as they were registered */
	uint8_t *slots;	     /* ring_describe_file() of each */
	uint32_t file_count, buffer_count;
	/* On bounded and unbounded io-wq threads: our limits, and those that they replaced. */
	unsigned int limits[2], saved_limits[2];
	/* On Linux 6.1 a kernel thread posts its completion itself, and raises no flag. */
	bool posts_unflagged;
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

static inline bool ring_error_is_transient(int err)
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
/* On that thread: unregister files and buffers, which closing does late, and restore io-wq. */
void ring_release(struct ring *ring);

/* ring_file.c */
/* A descriptor's kind and open flags, in a byte. */
uint8_t ring_describe_file(int fd);
bool ring_supports(const struct ring *ring, const struct io_uring_sqe *sqe);
/* Fill in @sqe for the next stage of @op. */
void ring_adapt(const struct ring *ring, struct io_op *op, struct io_uring_sqe *sqe);
/* The slow path of ring_end_stage(). */
bool ring_review_stage(struct ring *ring, struct io_op *op, int *result);

/* A stage of @op gave *@result. Returns true if @op is complete, false to have it sent again. */
static inline bool ring_end_stage(struct ring *ring, struct io_op *op, int *result)
{
	return likely(op->result == RING_STAGE_NEW && *result >= 0) ||
	       ring_review_stage(ring, op, result);
}

/* ring_failure.c */
/* Have @op, which is in no list, complete at the next reap. */
void ring_refuse(struct ring *ring, struct io_op *op, int error);
/* With nothing in flight: fail every later operation with @error. */
void ring_stop_using(struct io *io, int error);
/* Whether ring_enter() succeeded. An error that is not transient fails the ring. */
bool ring_entered(struct io *io, int entered);
/* From io->retry_ns on: fail what a failed ring has not completed. */
void ring_abandon(struct io *io);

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
