/*
 * The epoll back end, for hosts without io_uring. It carries out the same entries with ordinary
 * system calls.
 *
 * An operation is tried on the worker, without blocking. The try gives a result, or asks to wait
 * for a descriptor, or asks to be made on a helper thread. After a wait it is tried again.
 */
#ifndef IO_EPOLL_H
#define IO_EPOLL_H

#include "base/stack.h"
#include "io/blocking.h"
#include "io/buffers.h"
#include "io/opcodes.h"
#include "io/times.h"
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The epoll data of wake_fd and alarm_fd. That of any other descriptor is its number. */
#define EVENT_WAKE (-1)
#define EVENT_ALARM (-2)

/* Where an operation is: before its first try, among waiters, in epoll_away.c, or to be reaped. */
enum { OP_QUEUED, OP_WAITING, OP_AWAY, OP_ENDED };

/* What is known of an operation's descriptor. Only a multishot receive tells FD_TCP apart. */
enum { FD_UNKNOWN, FD_SOCKET, FD_TCP, FD_FILE, FD_PIPE, FD_DEVICE };

/* The registered resources that an operation has taken. */
enum { HOLDS_FILE = 1, HOLDS_SOURCE = 2, HOLDS_BUFFER = 4 };

/* What all the workers of an executor have in common. */
struct reactor_shared {
	uint32_t users;
	uint32_t file_count, buffer_count;
	int *files; /* duplicates of those that were registered, or -1 */
	struct iovec *buffers;
	ARRAY(uint32_t) refs; /* by descriptor: one for its slot, and one for each operation */
	struct lock lock;     /* for files, buffers, refs and claims */
	struct list claims;   /* see epoll_ready.c */
};

/* The operations that wait for one descriptor, oldest first. */
enum { WAIT_READ, WAIT_WRITE, WAIT_POLL, WAIT_LISTS };
struct waiters {
	struct list lists[WAIT_LISTS];
	uint32_t poll_events; /* all that the polls ask for, and perhaps more */
	uint32_t trigger;     /* as armed: EPOLLONESHOT, EPOLLET, or 0 for level-triggered */
	bool added;	      /* to the epoll set, though it may have been closed since */
};

/* A provided buffer that a multishot receive has filled since the last reap. */
struct filled {
	struct io_op *op;
	int size;
	uint16_t id;
};

struct reactor {
	struct io *io;
	int epoll_fd;
	int buffered_fd; /* during a flush, one that was found to lack O_DIRECT; or else -1 */
	bool guards_signals;
	uint64_t waiting; /* operations in the lists of waiters */
	struct list queued, ended;
	ARRAY(struct waiters *) pages; /* by descriptor */
	struct reactor_shared *shared;
	struct blocking_pool helpers;
	cpu_set_t *helper_cpus;

	const struct io_uring_buf_ring *buffer_ring;
	uint16_t buffer_head, filled_count;
	struct filled filled[IO_BUFFER_SLOTS];

	/* For a tracer. Each is 0 if it is not known. */
	uint64_t asked_ns; /* when the kernel last had no more events */
	uint64_t ready_ns; /* when the operations that are being handled could have ended */
	bool resting;	   /* the host has been waiting for events since then */

	/* Written by other threads. */
	alignas(CACHE_LINE) _Atomic unsigned int flag;
	struct stack returned;
};

/* One try at an operation. The operation's result holds the bytes that earlier tries moved. */
struct call {
	struct io_op *op;
	const struct io_uring_sqe *sqe;
	struct reactor *reactor;
	int fd, source_fd; /* the entry's fd and splice_fd_in, with fixed files looked up */
	bool on_helper;
	uint32_t events; /* those that have led to this try, if any */

	/* With CALL_WAIT. */
	bool may_be_ready; /* it has stopped without knowing that nothing is left to read */
	int wait_fd;
	uint32_t wait_events;
};

/* What a try may return in place of a result. */
#define CALL_WAIT INT_MIN
#define CALL_OFFLOAD (INT_MIN + 1)

typedef int call_fn(struct call *call);

extern const struct io_backend epoll_backend;

static inline struct reactor *reactor_of(const struct io *io)
{
	return io->state;
}

static inline int call_wait(struct call *call, int fd, uint32_t events)
{
	call->wait_fd = fd;
	call->wait_events = events;
	return CALL_WAIT;
}

static inline int result_of(long value)
{
	return value < 0 ? -errno : (int)value;
}

/* Not through the C library's wrappers: some are missing from musl, and some add behaviour. */
#define system_call(name, ...) result_of(syscall(SYS_##name, __VA_ARGS__))

/* The value of a SOL_SOCKET option that is an int, or an error. */
static inline int socket_option(int fd, int name)
{
	int value;

	return result_of(getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) }))
		       ?: value;
}

/* An error or a cancel that follows a partial transfer gives the count, as in io_uring. */
static inline int total_of(const struct io_op *op, int last)
{
	return last < 0 ? op->result ?: last : op->result + last;
}

/* A poll always hears that the peer has shut its side down, as in io_uring. */
static inline uint32_t poll_events_of(const struct io_uring_sqe *sqe)
{
	return (sqe->poll32_events & UINT16_MAX) | POLLRDHUP;
}

static inline bool is_multishot_receive(const struct io_uring_sqe *sqe)
{
	return sqe->opcode == IORING_OP_RECV && sqe->ioprio & IORING_RECV_MULTISHOT;
}

/* epoll_queue.c */
void reactor_submit(struct io *io, struct io_op *op);
void reactor_cancel(struct io *io, struct io_op *op);
void reactor_flush(struct io *io);
bool reactor_reap(struct io *io);
void reactor_poll(struct io *io);
void reactor_sleep(struct io *io);

/* epoll_call.c */
/* Fill in @call. Returns 0, or the error with which the operation ends. */
int call_prepare(struct call *call, struct reactor *reactor, struct io_op *op);
int call_try(struct call *call);

/* epoll_file.c */
call_fn call_open, call_close, call_on_file;

/* epoll_fixed.c */
int shared_new(const struct dgr_executor_opts *opts, struct reactor_shared **out);
void shared_unref(struct reactor_shared *shared);
/* Take what the entry names, unless an earlier try has. @which is HOLDS_FILE or HOLDS_SOURCE. */
int fixed_hold_file(struct reactor_shared *shared, struct io_op *op, uint8_t which);
int fixed_hold_buffer(struct reactor_shared *shared, struct io_op *op);
void fixed_release(struct reactor_shared *shared, struct io_op *op);
int reactor_set_resource(struct io *io, const struct io_resource *resource);
/* Move @fd, or -1, to the slot that an entry's file_index names. Returns the entry's result. */
int fixed_install(struct reactor_shared *shared, uint32_t file_index, int fd);
call_fn call_files_update;

/* epoll_ready.c */
/* Those of @events that @fd has now, and any hang-up or error. */
uint32_t ready_events(int fd, uint32_t events);
/* For a call that cannot be told not to block: make it once @fd is ready. */
int call_when_ready(struct call *call, int fd, uint32_t events, call_fn *fn);
call_fn call_poll, call_splice;

/* epoll_receive.c */
call_fn call_receive_many;
/* Deliver the filled buffers, ahead of any last completion. Returns whether there were any. */
bool receive_complete_filled(struct io *io);

/* epoll_socket.c */
call_fn call_message, call_accept, call_connect;

/* epoll_transfer.c */
call_fn call_transfer;

/* epoll_away.c */
struct away {
	struct call call;
	int result;
	uint64_t ended_ns; /* for a tracer */
	struct stack_node link;
	union {
		struct blocking_job job;
		struct timer timer;
	};
};

/* Returns 0, and the operation later appears in `returned`; or else its result. */
int away_send(const struct call *call);
/* Returns whether the operation was taken back before it began. */
bool away_withdraw(struct io *io, struct io_op *op);

/* epoll_wait.c */
/* The list that @call should join, with its descriptor armed; or NULL, with the cause in @err. */
struct list *waiters_join(struct reactor *reactor, const struct call *call, int *err);
struct waiters *waiters_of(const struct reactor *reactor, int fd);
/*
 * An event has been handled: have the next reported if there are still waiters, and not if not.
 * With @may_be_ready, the descriptor is reported for as long as it is ready.
 */
int waiters_rearm(const struct reactor *reactor, int fd, bool may_be_ready);

#endif
