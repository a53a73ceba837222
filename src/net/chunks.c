/* The list of what a stream has to send. A message is never cut short without a reset. */
#include "net/output.h"
#include "task/wait.h"
#include <stdlib.h>
#include <string.h>

/* An empty chunk with room for @size bytes of copies, or NULL. */
static struct chunk *chunk_new(struct output *output, size_t size)
{
	struct chunk *chunk = &output->small;

	if (!chunk->data && size <= sizeof(output->small_bytes)) {
		*chunk = (struct chunk){ .data = output->small_bytes,
					 .room = sizeof(output->small_bytes) };
		return chunk;
	}

	/* Each is as large as all before it, so many small messages make few chunks. */
	size_t room = MAX(size, MIN(output->copied, IO_BUFFER_SIZE));

	if (room > PTRDIFF_MAX / 2 || !(chunk = malloc(sizeof(*chunk) + room)))
		return NULL;
	*chunk = (struct chunk){ .data = (char *)(chunk + 1), .room = room };
	return chunk;
}

bool output_copy(struct output *output, struct list *next, const void *data, size_t size)
{
	struct chunk *chunk = chunk_at(next->prev);

	/* A send in flight reads none of the room that is filled here. */
	if (next->prev == &output->chunks || chunk->room < size) {
		if (!(chunk = chunk_new(output, size)))
			return false;
		list_append(next, &chunk->link);
	}
	memcpy((char *)chunk->data + chunk->size, data, size);
	chunk->room -= size;
	chunk->size += size;
	output->copied += size;
	return true;
}

/* A task's chunk is marked as ended by having no task. */
static void complete(struct output *output, struct io *io, struct chunk *chunk, int result)
{
	struct dgr_task *task = chunk->task;

	list_remove(&chunk->link);
	if (task) {
		chunk->task = NULL;
		task_wake(task, result, io ? worker_of(io) : NULL);
	} else {
		output->copied -= chunk->size;
		if (chunk != &output->small)
			free(chunk);
	}
}

void output_advance(struct output *output, struct io *io, size_t sent)
{
	list_for_each(link, &output->chunks) {
		struct chunk *chunk = chunk_at(link);
		size_t part = MIN(sent, chunk->size);

		if (part) {
			sent -= part;
			chunk->data += part;
			chunk->size -= part;
			chunk->begun = true;
			output->copied -= chunk->task ? 0 : part;
		}
		if (chunk->size)
			return;
		complete(output, io, chunk, 0);
	}
}

void output_abort(struct output *output, int error)
{
	static const struct sockaddr disconnect = { .sa_family = AF_UNSPEC };
	struct dgr_net_stream *stream = output->stream;

	stream_fail_writes(stream, error);
	/* Only TCP can be reset. That also makes the kernel drop what it has queued. */
	if (connect(stream->fd, &disconnect, sizeof(disconnect)))
		shutdown(stream->fd, SHUT_RDWR);
}

void output_withdraw(struct output *output, struct io *io, struct chunk *chunk)
{
	if (chunk->begun && !output->stream->write_error &&
	    !output_copy(output, &chunk->link, chunk->data, chunk->size))
		output_abort(output, -ENOMEM);
	complete(output, io, chunk, -ECANCELED);
}

void output_fail(struct output *output, struct io *io)
{
	list_for_each(link, &output->chunks)
		complete(output, io, chunk_at(link), output->stream->write_error);
}
