/* Closing and freeing streams. A forked child shares their sockets, so there these do nothing. */
#include "net/stream.h"

static void close_stream(struct dgr_net_stream *stream)
{
	lock_acquire(&stream->lock);
	if (!stream->closed) {
		stream->closed = true;
		stream_close_input(stream);
		stream_close_output(stream);
	}
	lock_release(&stream->lock);
}

void dgr_stream_close(struct dgr_net_stream *stream)
{
	if (stream_check(stream))
		return;
	/* A task that this wakes may free the stream, so close it under a reference of our own. */
	stream_ref(stream);
	dgr_stream_free(stream);
}

void dgr_stream_free(struct dgr_net_stream *stream)
{
	if (stream_check(stream))
		return;
	close_stream(stream);
	stream_unref(stream);
}

/* A stream leaves the list before it is destroyed, so the list's lock keeps each one. */
void streams_close_all(struct engine *engine)
{
	lock_acquire(&engine->streams.lock);
	list_for_each(link, &engine->streams.members)
		close_stream(container_of(link, struct dgr_net_stream, link));
	lock_release(&engine->streams.lock);
}
