/* A stream's options and memory. */
#include "net/stream.h"
#include "base/opts.h"
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_BUFFER_LIMIT (64U << 10)

int stream_import_opts(struct dgr_stream_opts *opts, const struct dgr_stream_opts *callers)
{
	int err = opts_import(opts, sizeof(*opts), callers);

	opts->buffer_limit = opts->buffer_limit ?: DEFAULT_BUFFER_LIMIT;
	return err;
}

int socket_check(int fd, bool listens)
{
	int type, accepts;
	socklen_t size = sizeof(int);

	if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) ||
	    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &accepts, &size))
		return -errno;
	return type == SOCK_STREAM && accepts == listens ? 0 : -EPROTOTYPE;
}

void socket_set_no_delay(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

struct dgr_net_stream *stream_new(struct engine *engine, int fd, const struct dgr_stream_opts *opts)
{
	struct dgr_net_stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return NULL;
	*stream = (struct dgr_net_stream){ .engine = engine,
					   .refs = 1,
					   .fd = fd,
					   .buffer_limit = opts->buffer_limit,
					   .zero_copy_size = opts->zero_copy_size };
	engine_ref(engine);
	wait_list_add(&engine->streams, &stream->link);
	return stream;
}

void stream_unref(struct dgr_net_stream *stream)
{
	/* Acquire and release: the last to let go sees all that the others did. */
	if (likely(fetch(sub, &stream->refs, 1, acq_rel) > 1))
		return;
	lock_acquire(&stream->lock);
	stream->unreferenced = true;
	stream_unlock_or_destroy(stream);
}

void stream_destroy(struct dgr_net_stream *stream)
{
	struct io *io = stream_current_io(stream);

	wait_list_remove(&stream->engine->streams, &stream->link);
	close(stream->fd);
	io_buffer_free(io, stream->head);
	while (stream->newest)
		io_buffer_free(io, stream_take_oldest(stream));
	engine_unref(stream->engine);
	free(stream);
}

int dgr_stream_fd(const struct dgr_net_stream *stream)
{
	return stream ? stream->fd : -EINVAL;
}
