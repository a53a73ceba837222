/* The calls that queue a message on a stream, or end its sending side. */
#include "net/output.h"
#include "task/wait.h"

struct writer {
	struct chunk chunk;
	struct dgr_net_stream *stream;
	size_t size;
};

static int refusal(const struct dgr_net_stream *stream)
{
	return stream->closed ? -ECONNABORTED : stream->write_error;
}

static int queue_copy(struct dgr_net_stream *stream, const void *data, size_t size)
{
	int err = refusal(stream) ?: stream->shut_down ? -EPIPE : 0;

	if (!err && stream->output && stream->output->copied >= stream->buffer_limit)
		return -EAGAIN;
	if (err || !size)
		return err;

	struct output *output = stream_output(stream, stream_current_io(stream));

	return output && output_copy(output, &output->chunks, data, size) ? 0 : -ENOMEM;
}

int dgr_stream_write(struct dgr_net_stream *stream, const void *data, size_t size)
{
	int err = data || !size ? stream_check(stream) : -EINVAL;

	if (err)
		return err;
	lock_acquire(&stream->lock);
	err = queue_copy(stream, data, size);
	lock_release(&stream->lock);
	return err;
}

/* Returns whether the task waits, or else sets @err. */
static bool queue_writer(struct dgr_task *task, struct writer *writer, int *err)
{
	struct dgr_net_stream *stream = writer->stream;

	*err = refusal(stream) ?: stream->shut_down && writer->size ? -EPIPE : 0;
	if (*err || (!writer->size && (!stream->output || list_empty(&stream->output->chunks))))
		return false;

	struct output *output = stream_output(stream, task_io(task));

	if (!output) {
		*err = -ENOMEM;
		return false;
	}
	writer->chunk.task = task;
	list_append(&output->chunks, &writer->chunk.link);
	return true;
}

static void start(struct dgr_task *task)
{
	struct writer *writer = task_state(task, struct writer);
	int err;

	lock_acquire(&writer->stream->lock);
	if (!queue_writer(task, writer, &err))
		task_wake(task, err, task_worker(task));
	lock_release(&writer->stream->lock);
}

static void interrupt(struct dgr_task *task)
{
	struct writer *writer = task_state(task, struct writer);
	struct dgr_net_stream *stream = writer->stream;
	struct chunk *chunk = &writer->chunk;

	lock_acquire(&stream->lock);
	if (chunk->task && !chunk->in_flight) {
		output_withdraw(stream->output, task_io(task), chunk);
		/* Those that waited only for this one. */
		output_advance(stream->output, task_io(task), 0);
	} else if (chunk->task && !chunk->interrupted) {
		chunk->interrupted = true;
		/* Nothing else makes the kernel give back the memory of a zero-copy send. */
		if (stream->output->waits)
			output_abort(stream->output, -ECONNABORTED);
	}
	lock_release(&stream->lock);
}

static bool drop(struct dgr_task *task)
{
	stream_unref(task_state(task, struct writer)->stream);
	return true;
}

static int64_t finish(struct dgr_task *task, int64_t result)
{
	drop(task);
	return result ?: (int64_t)task_state(task, struct writer)->size;
}

int64_t dgr_task_send(struct dgr_task *task, struct dgr_net_stream *stream, const void *data,
		      size_t size)
{
	static const struct wait_ops ops = { .start = start,
					     .interrupt = interrupt,
					     .drop = drop,
					     .finish = finish,
					     .label = LABEL_OF_FD("stream send", struct writer,
								  stream, struct dgr_net_stream,
								  fd) };

	if (!stream || stream->engine != task->run->engine || (!data && size) || size > INT64_MAX ||
	    !task_begin_wait(task, &ops))
		return -EINVAL;
	stream_ref(stream);
	*task_state(task, struct writer) =
		(struct writer){ { .data = data, .size = size }, stream, size };
	return DGR_PENDING;
}

void dgr_stream_shutdown(struct dgr_net_stream *stream)
{
	if (stream_check(stream))
		return;
	lock_acquire(&stream->lock);
	if (!stream->output && !stream->shut_down)
		shutdown(stream->fd, SHUT_WR);
	stream->shut_down = true;
	lock_release(&stream->lock);
}
