/*
 * O_NONBLOCK would be shared with every other process that has the descriptor. Instead, poll says
 * when there is room, and a write is no larger than the room that poll promises.
 */
#include "cli/show/sink.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void sink_init(struct sink *sink, int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	*sink = (struct sink){
		.fd = fd,
		.backlog = g_string_new(NULL),
		.can_stall = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(fd),
	};
}

/* Ends at a line's end where it can, since other programs may write to the same pipe. */
static size_t piece_size(const char *bytes, size_t size)
{
	if (size <= PIPE_BUF)
		return size;

	const char *end = memrchr(bytes, '\n', PIPE_BUF);

	return end ? (size_t)(end + 1 - bytes) : PIPE_BUF;
}

static void write_backlog(struct sink *sink, int timeout_ms)
{
	struct pollfd room = { .fd = sink->fd, .events = POLLOUT };

	while (!sink->error && sink_pending(sink)) {
		const char *bytes = sink->backlog->str + sink->written;
		size_t size = sink_pending(sink);

		if (sink->can_stall && poll(&room, 1, timeout_ms) == 0)
			break;

		ssize_t written =
			write(sink->fd, bytes, sink->can_stall ? piece_size(bytes, size) : size);

		if (written >= 0)
			sink->written += (size_t)written;
		else if (errno != EINTR && errno != EAGAIN)
			sink->error = errno;
	}
	if (sink->error)
		sink->written = sink->backlog->len;
	/* Compact only once half has gone, so that the copying is linear in the output. */
	if (sink->written >= sink_pending(sink)) {
		drop_front(sink->backlog, sink->written);
		sink->written = 0;
	}
}

void sink_flush(struct sink *sink)
{
	write_backlog(sink, 0);
}

void sink_drain(struct sink *sink)
{
	write_backlog(sink, -1);
}

void sink_write_ahead(struct sink *sink, const char *bytes, size_t size)
{
	struct sink ahead = { .fd = sink->fd,
			      .can_stall = sink->can_stall,
			      .error = sink->error,
			      .backlog = g_string_new_len(bytes, (gssize)size) };

	sink_fini(&ahead, -1);
	sink->error = ahead.error;
}

void sink_fini(struct sink *sink, int timeout_ms)
{
	write_backlog(sink, timeout_ms);
	string_clear(&sink->backlog);
}
