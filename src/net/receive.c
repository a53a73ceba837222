/*
 * A stream's input. One multishot receive stays in flight until buffer_limit bytes are queued and
 * no reader is waiting. It is submitted again by the worker on which the reader next waits.
 *
 * The reader looks at the provided buffer itself. Bytes are copied only to fill up a buffer that is
 * still queued, so that small pieces share one, and to join buffers when the reader needs more
 * than the first has.
 */
#include "net/output.h"
#include "task/wait.h"
#include <string.h>

struct reader {
	struct dgr_net_stream *stream;
	size_t least;
	size_t lacks; /* how many of those are not in the head */
};

static void wake_reader(struct dgr_net_stream *stream, int result, struct worker *here)
{
	struct reader *reader = stream->reader;

	stream->reader = NULL;
	if (reader)
		task_wake(task_of_state(reader), result, here);
}

static bool is_served(const struct dgr_net_stream *stream, const struct reader *reader)
{
	return stream->queued >= reader->lacks || stream->read_error;
}

static bool wants_more(const struct dgr_net_stream *stream)
{
	return !stream->read_error && !stream->end_is_unsure &&
	       (stream->reader || stream->queued < stream->buffer_limit);
}

static void enqueue(struct dgr_net_stream *stream, struct io *io, struct io_buffer *buffer,
		    size_t size)
{
	struct io_buffer *newest = stream->newest;

	stream->queued += size;
	if (size <= io_buffer_room(newest)) {
		io_buffer_append(newest, buffer->bytes, size);
		io_buffer_free(io, buffer);
		return;
	}
	buffer->end = size;
	buffer->next = newest ? newest->next : buffer;
	if (newest)
		newest->next = buffer;
	stream->newest = buffer;
}

/* The kernel reports a connection's error once, and may have told a send. */
static int error_from_send(const struct dgr_net_stream *stream)
{
	return stream->write_error == -EPIPE ? 0 : stream->write_error;
}

void stream_settle_end(struct dgr_net_stream *stream, struct io *io)
{
	stream->end_is_unsure = false;
	if (!stream->read_error)
		stream->read_error = (int16_t)(error_from_send(stream) ?: STREAM_END);
	wake_reader(stream, 0, worker_of(io));
}

/* Only on a connection that is gone, where a send in flight is sure to end. */
static bool send_may_have_error(const struct dgr_net_stream *stream)
{
	const struct output *output = stream->output;
	struct pollfd entry = { .fd = stream->fd };

	return output && !list_empty(&output->chunks) && chunk_at(output->chunks.next)->in_flight &&
	       poll(&entry, 1, 0) > 0 && entry.revents & POLLHUP;
}

static void note_result(struct dgr_net_stream *stream, struct io *io, int result)
{
	if (result > 0 || result == -ENOBUFS || result == -ECANCELED || result == -EINTR ||
	    result == -EAGAIN || stream->read_error)
		return;
	if (result == -EINVAL && stream->receive.sqe.file_index) /* see submit() */
		io->buffers->lacks_byte_limit = true;
	else if (result == -ENOTCONN && error_from_send(stream)) /* see output_abort() */
		stream->read_error = stream->write_error;
	else if (result)
		stream->read_error = (int16_t)result;
	else if (send_may_have_error(stream))
		stream->end_is_unsure = true;
	else
		stream_settle_end(stream, io);
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags);

/* Returns whether it is in flight. If not, the next reader tries again. */
static bool submit(struct dgr_net_stream *stream, struct io *io)
{
	int err = io_buffers_provide(io);

	if (unlikely(err)) {
		wake_reader(stream, err, worker_of(io));
		return false;
	}
	stream->receive.done = done;
	stream->receive.sqe = (struct io_uring_sqe){
		.opcode = IORING_OP_RECV,
		.flags = IOSQE_BUFFER_SELECT,
		.ioprio = IORING_RECV_MULTISHOT,
		.fd = stream->fd,
		.buf_group = IO_BUFFER_GROUP,
		/* Newer kernels call this optlen, and end the receive after so many bytes. Older
		 * ones refuse it, and without it fill buffers until our cancel reaches them. */
		.file_index = io->buffers->lacks_byte_limit ? 0 : stream->buffer_limit,
	};
	io_submit(io, &stream->receive);
	return true;
}

static void done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct dgr_net_stream *stream = container_of(op, struct dgr_net_stream, receive);
	struct io_buffer *buffer = flags & IORING_CQE_F_BUFFER ? io_buffers_take(io, flags) : NULL;

	lock_acquire(&stream->lock);
	if (likely(buffer && result > 0 && !stream->closed))
		enqueue(stream, io, buffer, (size_t)result);
	else
		io_buffer_free(io, buffer);
	note_result(stream, io, result);
	if (stream->reader && is_served(stream, stream->reader))
		wake_reader(stream, 0, worker_of(io));
	if (!(flags & IORING_CQE_F_MORE))
		stream->receiving = wants_more(stream) && submit(stream, io);
	else if (!wants_more(stream))
		io_cancel(io, op);
	stream_unlock_or_destroy(stream);
}

void stream_close_input(struct dgr_net_stream *stream)
{
	stream->read_error = -ECONNABORTED;
	wake_reader(stream, 0, NULL);
}

/* Make room for @extra bytes in the head. Each byte is moved a bounded number of times. */
static bool grow_head(struct dgr_net_stream *stream, struct io *io, size_t extra)
{
	struct io_buffer *head = stream->head, *grown = head;
	size_t size = io_buffer_size(head);

	if (io_buffer_room(head) >= extra)
		return true;
	if ((head->start < size || head->capacity < size + extra) &&
	    !(grown = io_buffer_new(io, 2 * size + extra)))
		return false;
	memmove(grown->bytes, head->bytes + head->start, size);
	grown->start = 0;
	grown->end = size;
	if (grown != head)
		io_buffer_free(io, head);
	stream->head = grown;
	return true;
}

/* Bring @least bytes into the head, as far as they have come. Returns as dgr_stream_peek() does. */
static int64_t fill_head(struct dgr_net_stream *stream, struct io *io, size_t least)
{
	if (!stream->head && stream->newest)
		stream->head = stream_take_oldest(stream);
	while (stream->newest && io_buffer_size(stream->head) < least) {
		if (!grow_head(stream, io, io_buffer_size(stream->newest->next)))
			return -ENOMEM;

		struct io_buffer *next = stream_take_oldest(stream);

		io_buffer_append(stream->head, next->bytes, next->end);
		io_buffer_free(io, next);
	}
	if (io_buffer_size(stream->head) >= least)
		return (int64_t)io_buffer_size(stream->head);
	return stream->read_error == STREAM_END ? 0 : stream->read_error ?: -EAGAIN;
}

static void start(struct dgr_task *task)
{
	struct reader *reader = task_state(task, struct reader);
	struct dgr_net_stream *stream = reader->stream;

	lock_acquire(&stream->lock);
	if (unlikely(stream->reader)) {
		task_complete_at_start(task, -EBUSY);
	} else {
		reader->lacks = subtract_saturating(reader->least, io_buffer_size(stream->head));
		if (is_served(stream, reader))
			task_complete_at_start(task,
					       fill_head(stream, task_io(task), reader->least));
		else
			stream->reader = reader;
		if (!stream->receiving && wants_more(stream))
			stream->receiving = submit(stream, task_io(task));
	}
	lock_release(&stream->lock);
}

static void interrupt(struct dgr_task *task)
{
	struct reader *reader = task_state(task, struct reader);
	struct dgr_net_stream *stream = reader->stream;

	lock_acquire(&stream->lock);
	if (stream->reader == reader)
		wake_reader(stream, -ECANCELED, task_worker(task));
	lock_release(&stream->lock);
}

static bool drop(struct dgr_task *task)
{
	stream_unref(task_state(task, struct reader)->stream);
	return true;
}

static int64_t finish(struct dgr_task *task, int64_t result)
{
	const struct reader *reader = task_state(task, struct reader);
	struct dgr_net_stream *stream = reader->stream;

	if (!result) {
		lock_acquire(&stream->lock);
		result = fill_head(stream, task_io(task), reader->least);
		lock_release(&stream->lock);
	}
	drop(task);
	return result;
}

int64_t dgr_task_receive(struct dgr_task *task, struct dgr_net_stream *stream, size_t least)
{
	static const struct wait_ops ops = { .start = start,
					     .interrupt = interrupt,
					     .drop = drop,
					     .finish = finish,
					     .label = LABEL_OF_FD("stream receive", struct reader,
								  stream, struct dgr_net_stream,
								  fd) };

	if (!stream || stream->engine != task->run->engine || !least ||
	    !task_begin_wait(task, &ops))
		return -EINVAL;
	stream_ref(stream);
	*task_state(task, struct reader) = (struct reader){ .stream = stream, .least = least };
	return DGR_PENDING;
}

int64_t dgr_stream_peek(struct dgr_net_stream *stream, const void **data)
{
	int64_t size = data ? stream_check(stream) : -EINVAL;

	if (size)
		return size;
	if (!stream->head) {
		lock_acquire(&stream->lock);
		size = fill_head(stream, NULL, 1);
		lock_release(&stream->lock);
	}
	if (!stream->head)
		return size;
	*data = stream->head->bytes + stream->head->start;
	return (int64_t)io_buffer_size(stream->head);
}

int dgr_stream_consume(struct dgr_net_stream *stream, size_t size)
{
	int err = stream_check(stream);

	if (err || !size)
		return err;
	if (size > io_buffer_size(stream->head))
		return -EINVAL;
	stream->head->start += size;
	if (!io_buffer_size(stream->head)) {
		io_buffer_free(stream_current_io(stream), stream->head);
		stream->head = NULL;
	}
	return 0;
}
