/*
 * Supervising a process: its output, its exit, and the end of its group after an interrupt.
 *
 * The ring only polls, and the reading is done here. So no buffer is tied up while a process is
 * silent, and at its exit no bytes are on their way: what it wrote is exactly what the pipes hold.
 */
#include "process/watch.h"
#include "base/clock.h"
#include "sched/worker.h"
#include "task/wait.h"
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define EXIT_POLLER OUTPUT_STREAMS
#define PIECE_SIZE (16U << 10)
#define READ_PER_POLL (64U << 10)
#define WIDE_PIPE_SIZE (1 << 20)
/* The kernel gives no notice when a group becomes empty. */
#define CHECK_EVERY_NS (10 * DGR_MS)

static void deliver(struct watch *watch, int stream, const char *bytes, size_t size)
{
	const struct dgr_process_opts *opts = watch->opts;
	struct dgr_capture *capture = capture_of(opts, stream);

	if (capture) {
		size_t kept = MIN(size, capture->capacity - capture->size);

		if (kept)
			memcpy(capture->buffer + capture->size, bytes, kept);
		capture->size += kept;
		capture->total += size;
	}
	if (opts->output) {
		worker_before_call(task_worker(watch->task), opts->output);
		opts->output(watch->task, stream ? DGR_STDERR : DGR_STDOUT, bytes, size,
			     opts->output_arg);
	}
}

/* Read until the pipe is empty, or return true at @limit: a writer may be faster than we are. */
static bool read_output(struct watch *watch, int stream, size_t limit)
{
	char piece[PIECE_SIZE];

	while (limit) {
		ssize_t size = read(watch->child.output[stream], piece, MIN(limit, sizeof(piece)));

		if (size <= 0)
			return false;
		deliver(watch, stream, piece, (size_t)size);
		limit -= (size_t)size;
	}
	return true;
}

/*
 * On a busy host, each time that a writer waits for us can cost a time slice. Only a pipe that has
 * been filled is widened, since all of a user's pipes share an allowance. A refusal does no harm.
 */
static void widen_pipe(struct poller *poller, int fd)
{
	if (!poller->widened)
		fcntl(fd, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
	poller->widened = true;
}

static void poll_again(struct poller *poller)
{
	poller->in_flight = true;
	io_submit(task_io(poller->watch->task), &poller->op);
}

static void try_to_reap(struct watch *watch)
{
	if (watch->reaped)
		return;

	int err = spawned_reap(&watch->child, &watch->exit);

	watch->reaped = err != -EAGAIN;
	if (watch->reaped && !watch->error)
		watch->error = err;
	if (watch->reaped && watch->opts->pid)
		*watch->opts->pid = 0;
}

static void schedule_check(struct watch *watch)
{
	struct io *io = task_io(watch->task);

	timers_cancel(&io->timers, &watch->timer);
	watch->check_ns = clock_after(CHECK_EVERY_NS);
	io_add_timer(io, &watch->timer, watch->check_ns);
}

/* Start or hasten the end of the group. From here on the timer runs until the watch is over. */
static void stop_group(struct watch *watch, int signal, int error)
{
	if (watch->sent == signal || watch->sent == SIGKILL)
		return;
	watch->sent = signal;
	watch->error = watch->error ?: error;
	spawned_signal(&watch->child, signal);
	if (signal == SIGTERM) {
		spawned_signal(&watch->child, SIGCONT);
		watch->kill_ns = clock_after(watch->opts->grace_ns);
	}
	schedule_check(watch);
}

static void end_polling(struct watch *watch)
{
	struct io *io = task_io(watch->task);

	watch->over = true;
	timers_cancel(&io->timers, &watch->timer);
	for (int i = 0; i <= EXIT_POLLER; i++) {
		int unread;

		if (!watch->pollers[i].in_flight)
			continue;
		if (i != EXIT_POLLER && ioctl(watch->child.output[i], FIONREAD, &unread) == 0)
			read_output(watch, i, (size_t)unread);
		watch->pollers[i].left_open = true;
		io_cancel(io, &watch->pollers[i].op);
	}
}

/* Whether to go on reading after the exit, for a descendant that is passing output on. */
static bool linger(struct watch *watch)
{
	if (watch->sent || !watch->opts->linger_ns ||
	    !(watch->pollers[0].in_flight || watch->pollers[1].in_flight))
		return false;
	if (!watch->linger_end_ns) {
		watch->linger_end_ns = clock_after(watch->opts->linger_ns);
		schedule_check(watch);
	}
	return clock_now() < watch->linger_end_ns && !task_interrupt(watch->task);
}

static void hand_over_pipes(struct watch *watch)
{
	for (int i = 0; watch->opts->leftover && i < OUTPUT_STREAMS; i++) {
		if (watch->pollers[i].left_open) {
			watch->opts->leftover[i] = watch->child.output[i];
			watch->child.output[i] = -1;
		}
	}
}

/* End the watch if nothing is left to wait for. That wakes the task, which frees the watch. */
static void advance(struct watch *watch)
{
	if (!watch->over) {
		if (!watch->reaped ||
		    (watch->sent == SIGTERM && spawned_has_members(&watch->child)) || linger(watch))
			return;
		end_polling(watch);
	}
	for (int i = 0; i <= EXIT_POLLER; i++)
		if (watch->pollers[i].in_flight)
			return;
	hand_over_pipes(watch);
	spawned_close(&watch->child);
	task_wake(watch->task, watch->error, task_worker(watch->task));
}

static void fire(struct timer *timer, struct io *io)
{
	task_notify(container_of(timer, struct watch, timer)->task, worker_of(io));
}

static void check_group(struct watch *watch)
{
	/* Kill even a group of zombies: a member may have forked while /proc was being read. */
	if ((watch->sent && clock_now() >= watch->kill_ns) ||
	    (watch->reaped && watch->sent == SIGTERM && spawned_has_only_zombies(&watch->child)))
		stop_group(watch, SIGKILL, 0);
	schedule_check(watch);
	try_to_reap(watch);
	advance(watch);
}

static void handle_events(struct poller *poller, int events)
{
	struct watch *watch = poller->watch;
	int index = (int)(poller - watch->pollers);

	if (events < 0) {
		stop_group(watch, SIGKILL, events);
	} else if (index == EXIT_POLLER) {
		try_to_reap(watch);
		if (!watch->reaped)
			poll_again(poller);
	} else if (events & POLLHUP) {
		/* Even without POLLIN: the kernel looks for bytes before it looks for writers. */
		read_output(watch, index, SIZE_MAX);
	} else {
		if (read_output(watch, index, READ_PER_POLL))
			widen_pipe(poller, watch->child.output[index]);
		poll_again(poller);
	}
}

static void polled(struct io *io, struct io_op *op, int events, uint32_t flags)
{
	struct poller *poller = container_of(op, struct poller, op);

	(void)io;
	(void)flags;
	poller->in_flight = false;
	if (!poller->watch->over)
		handle_events(poller, events);
	advance(poller->watch);
}

void watch_begin(struct watch *watch)
{
	watch->timer.fire = fire;
	if (watch->opts->pid)
		*watch->opts->pid = watch->child.pid;
	for (int i = 0; i <= EXIT_POLLER; i++) {
		struct poller *poller = &watch->pollers[i];
		int fd = i == EXIT_POLLER ? watch->child.pidfd : watch->child.output[i];

		if (fd < 0)
			continue;
		poller->watch = watch;
		poller->op.done = polled;
		io_uring_prep_poll_add(&poller->op.sqe, fd, POLLIN);
		poll_again(poller);
	}
}

static void interrupt(struct watch *watch)
{
	try_to_reap(watch);
	/* A process that had already exited has won the race, and keeps its result. */
	if (watch->reaped && !watch->sent)
		return;
	/* Only an abort stops cleanups too, and it allows no grace. */
	stop_group(watch, task_stop(watch->task) & STOP_CLEANUPS ? SIGKILL : SIGTERM, -ECANCELED);
}

void watch_notice(struct watch *watch)
{
	if (watch->over)
		return;
	if (task_interrupt(watch->task))
		interrupt(watch);
	if (watch->check_ns && clock_now() >= watch->check_ns)
		check_group(watch);
}
