/*
 * Sending a stream's chunks. The send is prepared only when its worker flushes its I/O, so it takes
 * all that has been queued by then. The next takes all that was queued while it was in flight.
 *
 * A send never waits for room: a poll does. So the kernel has a task's memory only for a moment,
 * and an interrupted task needs no cancel to get it back. A zero-copy send is the exception.
 */
#include "net/output.h"
#include "sched/wake.h"
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

/* An operation's length has 32 bits, and the kernel moves less than 2 GiB at a time anyway. */
#define MOST_AT_ONCE (1U << 30)
#define MOST_GATHERED MIN(IO_BUFFER_SIZE / sizeof(struct iovec), UIO_MAXIOV)

static bool is_zero_copy(const struct dgr_net_stream *stream, const struct chunk *chunk)
{
	return chunk->task && stream->zero_copy_size && chunk->size >= stream->zero_copy_size &&
	       !stream->closed;
}

static void gather(struct output *output)
{
	struct iovec *parts = (struct iovec *)(void *)output->vector->bytes;
	size_t count = 0;

	list_for_each(link, &output->chunks) {
		struct chunk *chunk = chunk_at(link);

		if (count == MOST_GATHERED || is_zero_copy(output->stream, chunk))
			break;
		chunk->in_flight = true;
		parts[count++] = (struct iovec){ (void *)chunk->data, chunk->size };
	}
	output->message = (struct msghdr){ .msg_iov = parts, .msg_iovlen = (uint16_t)count };
	output->op.sqe.opcode = IORING_OP_SENDMSG;
	output->op.sqe.addr = (uintptr_t)&output->message;
	output->op.sqe.len = 1;
}

static void send_chunks(struct output *output, struct io *io)
{
	struct chunk *first = chunk_at(output->chunks.next);

	first->in_flight = true;
	output->op.sqe = (struct io_uring_sqe){ .opcode = IORING_OP_SEND,
						.fd = output->stream->fd,
						.addr = (uintptr_t)first->data,
						.len = (uint32_t)MIN(first->size, MOST_AT_ONCE),
						.msg_flags = MSG_NOSIGNAL | MSG_DONTWAIT };
	if (unlikely(is_zero_copy(output->stream, first))) {
		output->op.sqe.opcode = IORING_OP_SEND_ZC;
		output->op.sqe.msg_flags = MSG_NOSIGNAL | MSG_WAITALL;
		output->waits = true;
	} else if (first->link.next != &output->chunks &&
		   (output->vector || (output->vector = io_buffer_new(io, IO_BUFFER_SIZE)))) {
		gather(output);
	}
	io_submit(io, &output->op);
}

/*
 * A ring's poll also ends when the peer has shut its own side down, whatever was asked for, and
 * would then spin. In that case the poll is of an epoll set, which reports only what was asked.
 */
static void await_room(struct output *output, struct io *io, bool is_half_closed)
{
	struct epoll_event event = { .events = EPOLLOUT };
	int fd = output->stream->fd;

	if (is_half_closed && output->epoll_fd < 0 &&
	    ((output->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	     epoll_ctl(output->epoll_fd, EPOLL_CTL_ADD, fd, &event))) {
		output_abort(output, -errno);
		return;
	}
	output->op.sqe = (struct io_uring_sqe){ 0 };
	if (output->epoll_fd < 0)
		io_uring_prep_poll_add(&output->op.sqe, fd, POLLOUT);
	else
		io_uring_prep_poll_add(&output->op.sqe, output->epoll_fd, POLLIN);
	output->waits = true;
	io_submit(io, &output->op);
}

/* With nothing in flight: complete the chunks that need no send. Returns whether any are left. */
static bool has_data(struct output *output, struct io *io)
{
	if (unlikely(output->stream->write_error))
		output_fail(output, io);
	else if (!list_empty(&output->chunks) && unlikely(!chunk_at(output->chunks.next)->size))
		output_advance(output, io, 0);
	return !list_empty(&output->chunks);
}

/* The same; but if none are, the output leaves its stream, and unlock() frees it. */
static bool goes_on(struct output *output, struct io *io)
{
	struct dgr_net_stream *stream = output->stream;

	if (has_data(output, io))
		return true;
	stream->output = NULL;
	if (unlikely(stream->closed | stream->shut_down))
		shutdown(stream->fd, stream->closed ? SHUT_RDWR : SHUT_WR);
	return false;
}

static struct spares *spare_outputs(struct io *io)
{
	return &runner_of(worker_of(io))->outputs;
}

static void unlock(struct output *output, struct io *io)
{
	struct dgr_net_stream *stream = output->stream;
	bool ended = stream->output != output;

	stream_unlock_or_destroy(stream);
	if (!ended)
		return;
	if (unlikely(output->epoll_fd >= 0))
		close(output->epoll_fd);
	if (output->vector)
		io_buffer_free(io, output->vector);
	spare_put(spare_outputs(io), output, sizeof(*output));
}

static void submit(struct io *io, struct io_deferred *deferred)
{
	struct output *output = container_of(deferred, struct output, deferred);
	uint64_t ready = worker_ready(worker_of(io));

	lock_acquire(&output->stream->lock);
	if (goes_on(output, io))
		send_chunks(output, io);
	unlock(output, io);
	/* A long callback may follow this flush, so let other workers steal any task it woke. */
	if (unlikely(worker_ready(worker_of(io)) != ready))
		worker_share(worker_of(io));
}

static void end_send(struct output *output, struct io *io, size_t sent)
{
	output_advance(output, io, sent);
	list_for_each(link, &output->chunks) {
		struct chunk *chunk = chunk_at(link);

		if (!chunk->in_flight)
			break;
		chunk->in_flight = false;
		if (chunk->interrupted)
			output_withdraw(output, io, chunk);
	}
}

/* Returns whether the socket is full. */
static bool note_result(struct output *output, struct io *io, int result)
{
	struct dgr_net_stream *stream = output->stream;
	uint8_t opcode = output->op.sqe.opcode;

	if (opcode != IORING_OP_POLL_ADD)
		end_send(output, io, (size_t)MAX(result, 0));
	else if (result >= 0)
		return result == POLLRDHUP;
	if (likely(result >= 0) || result == -EINTR || result == -EAGAIN)
		return result == -EAGAIN;
	/* Fall back to copying if zero-copy is unsupported, or no more memory may be locked. */
	if (opcode == IORING_OP_SEND_ZC &&
	    (result == -EOPNOTSUPP || result == -EINVAL || result == -ENOMEM || result == -ENOBUFS))
		stream->zero_copy_size = 0;
	else if (result == -EPIPE || result == -ECONNRESET)
		stream_fail_writes(stream, result);
	else
		output_abort(output, result);
	return false;
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct output *output = container_of(op, struct output, op);
	struct dgr_net_stream *stream = output->stream;

	/* A zero-copy send completes twice: with its result, and when the memory is free again. */
	if (unlikely(flags & IORING_CQE_F_MORE)) {
		output->result = result;
		return;
	}
	lock_acquire(&stream->lock);
	output->waits = false;

	bool is_full =
		note_result(output, io, flags & IORING_CQE_F_NOTIF ? output->result : result);

	if (unlikely(stream->end_is_unsure))
		stream_settle_end(stream, io);
	if (unlikely(is_full) && has_data(output, io)) {
		if (stream->closed)
			output_abort(output, -ECONNABORTED);
		else
			await_room(output, io, result == POLLRDHUP);
	}
	if (!output->waits && goes_on(output, io))
		io_defer(io, &output->deferred);
	unlock(output, io);
}

static void arrive(struct worker *worker, struct job *job, uint32_t arg)
{
	(void)arg;
	io_defer(&worker->io, &container_of(job, struct output, job)->deferred);
}

struct output *stream_output(struct dgr_net_stream *stream, struct io *io)
{
	struct output *output = stream->output;

	if (output)
		return output;
	if (unlikely(!io || !(output = spare_take(spare_outputs(io)))) &&
	    !(output = malloc(sizeof(*output))))
		return NULL;
	output->op.done = done;
	output->deferred.submit = submit;
	output->job.run = arrive;
	output->stream = stream;
	list_init(&output->chunks);
	output->copied = 0;
	output->waits = false;
	output->epoll_fd = -1;
	output->vector = NULL;
	output->small.data = NULL;
	if (likely(io))
		io_defer(io, &output->deferred);
	else
		sched_submit(&stream->engine->sched, &output->job);
	return stream->output = output;
}

void stream_close_output(struct dgr_net_stream *stream)
{
	struct output *output = stream->output;

	/* It goes on until it would have to wait for the peer, and then ends the connection. */
	if (output && !output->waits)
		return;
	/* A poll outlasts an interrupted writer. A reset then would drop what was sent earlier. */
	if (output && !list_empty(&output->chunks))
		output_abort(output, -ECONNABORTED);
	else
		shutdown(stream->fd, SHUT_RDWR);
}
