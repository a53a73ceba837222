/*
 * What is queued for a stream's peer: a list of chunks, each either the memory of a task that waits
 * or copies. All of it is under the stream's lock.
 */
#ifndef NET_OUTPUT_H
#define NET_OUTPUT_H

#include "net/stream.h"

struct chunk {
	struct list link;
	const char *data; /* what is left to send */
	size_t size;
	size_t room;	       /* for more copies, behind that */
	struct dgr_task *task; /* NULL for copies, which lie right behind the chunk */
	bool begun;	       /* part of it has gone */
	bool in_flight;	       /* the kernel may be reading it */
	bool interrupted;      /* while in flight: it is withdrawn when that send ends */
};

struct output {
	struct io_op op;
	struct io_deferred deferred;
	struct job job; /* hands it to a worker, if the first writer was on another thread */
	struct dgr_net_stream *stream;
	struct list chunks;
	size_t copied; /* the bytes in chunks that have no task */
	bool waits;    /* on the peer: the operation is a poll for room, or a zero-copy send */
	int result;    /* of a zero-copy send, until the kernel lets go of the memory */
	int epoll_fd;  /* or -1: see await_room() */
	struct msghdr message;
	struct io_buffer *vector; /* holds the message's iovecs, or NULL */
	/* For the first copies that fit, to save an allocation. Its data is NULL until then. */
	struct chunk small;
	char small_bytes[448];
};

/* In all of these, @io is the calling worker's, or NULL on any other thread. */

/* chunks.c */
/* Add a copy of @data in front of @next, which is a chunk's link or the head of the list. */
bool output_copy(struct output *output, struct list *next, const void *data, size_t size);
/* Take @sent bytes off the front, and complete the chunks that have none left. */
void output_advance(struct output *output, struct io *io, size_t sent);
/* End the wait of a task's chunk that is not in flight. If part has gone, the rest is copied. */
void output_withdraw(struct output *output, struct io *io, struct chunk *chunk);
/* Reset the connection, so that the peer cannot take what it got for the whole. */
void output_abort(struct output *output, int error);
/* Complete every chunk with the stream's error. None may be in flight. */
void output_fail(struct output *output, struct io *io);

/* output.c */
/* The stream's output. One that is new is scheduled for sending. NULL if there is no memory. */
struct output *stream_output(struct dgr_net_stream *stream, struct io *io);

/* The first error is kept. */
static inline void stream_fail_writes(struct dgr_net_stream *stream, int error)
{
	if (!stream->write_error)
		stream->write_error = (int16_t)error;
}

static inline struct chunk *chunk_at(struct list *link)
{
	return container_of(link, struct chunk, link);
}

#endif
