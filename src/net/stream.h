/*
 * A stream: a socket, what has come from it, and what is queued for it.
 *
 * At most one receive and one send are in flight, each on the worker that submitted it, while the
 * tasks that wait for them may be anywhere. So the lock guards all but `head`, which only the
 * reader uses. No worker cancels another's operation: shutdown(2) ends both, wherever they are.
 *
 * The owner has a reference, and so has each task from its call to receive or send. The stream and
 * its socket last until those are gone and neither operation is in flight, so no operation can name
 * a descriptor that has been reused.
 */
#ifndef NET_STREAM_H
#define NET_STREAM_H

#include "io/buffers.h"
#include "run/engine.h"
#include <dagring/net.h>

/* In read_error: the peer has ended its side. */
#define STREAM_END 1

/* Every idle connection costs this, so the state of sending is allocated apart, in `output`. */
struct dgr_net_stream {
	struct io_op receive;
	struct engine *engine;
	struct list link; /* among the engine's streams */

	struct io_buffer *head;	  /* what the reader sees, or NULL; never an empty buffer */
	struct io_buffer *newest; /* of a circular list of the buffers behind that */
	size_t queued;		  /* the bytes in that list */
	struct reader *reader;	  /* the task that waits to receive */
	struct output *output;	  /* NULL unless something is queued or being sent */

	struct lock lock;
	_Atomic uint32_t refs;
	int fd;
	uint32_t buffer_limit, zero_copy_size;
	int16_t read_error, write_error;
	bool receiving; /* the operation is in flight */
	/* A receive has met the end, but a send in flight may have met an error in its place. */
	bool end_is_unsure;
	bool shut_down, closed;
	bool unreferenced; /* refs has reached 0 */
};

/* stream.c */
int stream_import_opts(struct dgr_stream_opts *opts, const struct dgr_stream_opts *callers);
/* NULL if there is no memory, and @fd is then still the caller's. */
struct dgr_net_stream *stream_new(struct engine *engine, int fd,
				  const struct dgr_stream_opts *opts);
void stream_unref(struct dgr_net_stream *stream);
void stream_destroy(struct dgr_net_stream *stream);
/* Whether @fd is a SOCK_STREAM socket that listens, or that does not: 0 or an error. */
int socket_check(int fd, bool listens);
/* Set TCP_NODELAY, if @fd has that. Accepted sockets inherit it. */
void socket_set_no_delay(int fd);

/* receive.c, with the lock held: a send has ended while end_is_unsure was set. */
void stream_settle_end(struct dgr_net_stream *stream, struct io *io);

/* receive.c and send.c: their parts in closing, with the lock held. */
void stream_close_input(struct dgr_net_stream *stream);
void stream_close_output(struct dgr_net_stream *stream);

/* close.c: once no run is left. Each worker reaps what this ends before it stops. */
void streams_close_all(struct engine *engine);

static inline void stream_ref(struct dgr_net_stream *stream)
{
	/* Relaxed: the caller has a reference already. */
	fetch(add, &stream->refs, 1, relaxed);
}

/* Release the lock after a section that may have ended the last use of the stream. */
static inline void stream_unlock_or_destroy(struct dgr_net_stream *stream)
{
	bool is_unused = stream->unreferenced && !stream->receiving && !stream->output;

	lock_release(&stream->lock);
	if (unlikely(is_unused))
		stream_destroy(stream);
}

/* Of the buffers behind the head, of which there must be one. */
static inline struct io_buffer *stream_take_oldest(struct dgr_net_stream *stream)
{
	struct io_buffer *oldest = stream->newest->next;

	stream->newest->next = oldest->next;
	if (oldest == stream->newest)
		stream->newest = NULL;
	stream->queued -= io_buffer_size(oldest);
	return oldest;
}

/* Whether @stream can be used here: 0, -EINVAL or -ECHILD. */
static inline int stream_check(const struct dgr_net_stream *stream)
{
	if (unlikely(!stream))
		return -EINVAL;
	return engine_is_forked(stream->engine) ? -ECHILD : 0;
}

/* The calling thread's I/O, if it is one of the stream's workers. */
static inline struct io *stream_current_io(const struct dgr_net_stream *stream)
{
	struct worker *worker = sched_current(&stream->engine->sched);

	return worker ? &worker->io : NULL;
}

#endif
