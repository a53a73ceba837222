/*
 * Accepting connections, each for a subtask. The task stays in one wait throughout, so all that the
 * listener does happens on that wait's worker, in update(). Other workers only subtract a
 * connection from `open` when it ends, and notify the task if it has asked to hear of that.
 */
#include "base/clock.h"
#include "base/memory.h"
#include "base/opts.h"
#include "net/stream.h"
#include "task/group.h"
#include "task/wait.h"
#include <unistd.h>

#define RETRY_NS (50 * DGR_MS)
/*
 * A multishot accept takes the whole backlog before a cancel can reach it. So this near the limit,
 * connections are accepted one at a time. Those of a burst that still pass it wait unserved.
 */
#define NEAR_LIMIT 128
/* In `open`: the task is to be notified when a connection ends. */
#define AWAITED (1ULL << 63)

struct listener {
	struct io_op op;
	struct dgr_task *task;
	dgr_action_fn *fn;
	const struct dgr_graph *graph;
	struct subtask_detail *detail;
	struct dgr_stream_opts stream_opts;
	uint64_t limit;
	_Atomic uint64_t open; /* connections that have a subtask */

	ARRAY(int) accepted; /* sockets; those from first_unserved on have no subtask yet */
	size_t first_unserved;
	struct timer retry;
	uint64_t retry_ns; /* nothing is tried before this, unless it is 0 */
	int fd, error;
	uint32_t last_worker;
	bool accepting; /* the operation is in flight */
	bool ended;
};

static struct listener *listener_of(struct dgr_task *task)
{
	return *task_state(task, struct listener *);
}

static int64_t run_graph(struct dgr_task *task, void *stream)
{
	const struct listener *listener = task->subtask->detail->owner;

	return dgr_task_child(task, listener->graph, stream);
}

static void release(void *owner, void *stream)
{
	struct listener *listener = owner;
	struct dgr_task *task = listener->task;

	dgr_stream_free(stream);
	/* Release: pairs with count_open(). The listener may then be freed at once, but its
	 * task lasts until this subtask has ended. */
	if (fetch(sub, &listener->open, 1, release) & AWAITED)
		task_notify(task, NULL);
}

/*
 * With @awaits, each connection that ends after this count notifies the task; without, none does.
 * Acquire: pairs with release().
 */
static uint64_t count_open(struct listener *listener, bool awaits)
{
	return (awaits ? fetch(or, &listener->open, AWAITED, acquire)
		       : fetch(and, &listener->open, ~AWAITED, acquire)) &
	       ~AWAITED;
}

static void retry(struct timer *timer, struct io *io)
{
	task_notify(container_of(timer, struct listener, retry)->task, worker_of(io));
}

static void back_off(struct listener *listener)
{
	if (listener->retry_ns)
		return;
	listener->retry_ns = clock_after(RETRY_NS);
	listener->retry.fire = retry;
	io_add_timer(task_io(listener->task), &listener->retry, listener->retry_ns);
}

static void end_back_off(struct listener *listener)
{
	timers_cancel(&task_io(listener->task)->timers, &listener->retry);
	listener->retry_ns = 0;
}

/* Returns false if there is no memory, and @fd is then still the caller's. */
static bool hand_over(struct listener *listener, int fd)
{
	struct dgr_task *task = listener->task;
	struct engine *engine = task->run->engine;
	struct dgr_net_stream *stream = stream_new(engine, fd, &listener->stream_opts);

	listener->last_worker = (listener->last_worker + 1) % engine->sched.count;
	/* Relaxed: posting the subtask publishes it. */
	fetch(add, &listener->open, 1, relaxed);
	if (stream && !task_spawn_from_wait(task, listener->fn, stream, listener->detail,
					    engine->sched.workers[listener->last_worker]))
		return true;
	fetch(sub, &listener->open, 1, relaxed);
	if (stream) {
		stream->fd = -1;
		stream_unref(stream);
	}
	back_off(listener);
	return false;
}

static void serve_accepted(struct listener *listener)
{
	const struct dgr_task *task = listener->task;
	/* After a shutdown or dgr_task_timeout(), those already accepted are still served. */
	bool is_canceled = task_interrupt(task) && !task->attempt.cut_off;

	for (; listener->first_unserved < listener->accepted.count; listener->first_unserved++) {
		int fd = listener->accepted.items[listener->first_unserved];

		if (is_canceled)
			close(fd);
		else if (count_open(listener, true) >= listener->limit || !hand_over(listener, fd))
			return;
	}
	listener->first_unserved = listener->accepted.count = 0;
}

static void update(struct listener *listener)
{
	struct dgr_task *task = listener->task;
	struct io_uring_sqe *sqe = &listener->op.sqe;

	if (listener->ended)
		return;
	if (listener->retry_ns && clock_now() >= listener->retry_ns)
		end_back_off(listener);
	serve_accepted(listener);

	bool stops = listener->error || task_interrupt(task);
	uint64_t open = count_open(listener, true);
	bool accepts = !stops && !listener->retry_ns && !listener->accepted.count &&
		       open < listener->limit;
	bool multishot = accepts && listener->limit - open > NEAR_LIMIT;

	if (accepts)
		count_open(listener, false);
	if (listener->accepting && (!accepts || (sqe->ioprio && !multishot))) {
		io_cancel(task_io(task), &listener->op);
	} else if (!listener->accepting && accepts) {
		io_uring_prep_accept(sqe, listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		sqe->ioprio = multishot ? IORING_ACCEPT_MULTISHOT : 0;
		listener->accepting = true;
		io_submit(task_io(task), &listener->op);
	} else if (stops && !listener->accepting && !open && !listener->accepted.count) {
		end_back_off(listener);
		listener->ended = true;
		task_wake(task, task_interrupt(task) ?: listener->error, task_worker(task));
	}
}

/*
 * Whether accepting can never succeed again; -EEXIST is from a ring that is unusable. Others
 * concern one connection, or a shortage of descriptors or memory.
 */
static bool is_fatal(int error)
{
	return error == -EBADF || error == -EINVAL || error == -ENOTSOCK || error == -EEXIST;
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct listener *listener = container_of(op, struct listener, op);

	(void)io;
	listener->accepting = flags & IORING_CQE_F_MORE;
	if (result >= 0 && array_reserve(&listener->accepted, 1)) {
		*array_push(&listener->accepted) = result;
	} else if (is_fatal(result)) {
		listener->error = result;
	} else if (result != -ECANCELED && result != -EINTR && result != -ECONNABORTED) {
		if (result >= 0)
			close(result);
		back_off(listener);
	}
	update(listener);
}

static void notice(struct dgr_task *task)
{
	update(listener_of(task));
}

static void start(struct dgr_task *task)
{
	/* The first connection goes to another worker, so that it does not delay accepting. */
	listener_of(task)->last_worker = task_worker(task)->index;
	notice(task);
}

static bool drop(struct dgr_task *task)
{
	struct listener *listener = listener_of(task);

	free(listener->accepted.items);
	free(listener->detail);
	free(listener);
	return true;
}

static int64_t finish(struct dgr_task *task, int64_t result)
{
	drop(task);
	return result == -ESHUTDOWN ? 0 : result;
}

static int check(int fd, dgr_action_fn *fn, const struct dgr_serve_opts *opts)
{
	if (!fn == !opts->graph || (opts->graph && !opts->graph->sealed))
		return -EINVAL;
	return socket_check(fd, true);
}

int64_t dgr_task_serve(struct dgr_task *task, int fd, dgr_action_fn *fn,
		       const struct dgr_serve_opts *callers_opts)
{
	static const struct wait_ops ops = {
		.start = start,
		.notice = notice,
		.drop = drop,
		.finish = finish,
		.uses_io = true,
		.label = { "listener", "fd",
			   .number = { STEP_START, STEP_TO(struct listener, fd) } }
	};
	struct dgr_stream_opts stream_opts;
	struct dgr_serve_opts opts;
	int err = opts_import(&opts, sizeof(opts), callers_opts);

	if (err || (err = stream_import_opts(&stream_opts, opts.stream)) ||
	    (err = check(fd, fn, &opts)))
		return err;

	struct listener *listener = malloc(sizeof(*listener));
	struct subtask_detail *detail = subtask_detail_new(opts.name ?: "connection");

	if (!listener || !detail || !task_begin_wait(task, &ops)) {
		err = listener && detail ? -EINVAL : -ENOMEM;
		free(listener);
		free(detail);
		return err;
	}
	detail->release = release;
	detail->owner = listener;
	*listener = (struct listener){ .op.done = done,
				       .task = task,
				       .fn = fn ?: run_graph,
				       .graph = opts.graph,
				       .detail = detail,
				       .stream_opts = stream_opts,
				       .limit = opts.limit ?: UINT64_MAX,
				       .fd = fd };
	*task_state(task, struct listener *) = listener;
	task->attempt.until_shutdown = true;
	socket_set_no_delay(fd);
	return DGR_PENDING;
}
