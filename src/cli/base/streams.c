/* stdio streams with a write function of our own. */
#include "cli/base/streams.h"

#include "cli/base/common.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static struct stream {
	int fd;
	int error;
	FILE *file;
} output = { .fd = STDOUT_FILENO }, errors = { .fd = STDERR_FILENO };

static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
	struct stream *stream = cookie;

	for (size_t done = 0; done < size && !stream->error;) {
		ssize_t written = write(stream->fd, bytes + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = stream->fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			stream->error = errno;
	}
	return (ssize_t)size;
}

static FILE *file_of(struct stream *stream, int buffering)
{
	if (stream->file)
		return stream->file;
	stream->file = fopencookie(stream, "w", (cookie_io_functions_t){ .write = write_all });
	if (!stream->file)
		out_of_memory();
	setvbuf(stream->file, NULL, buffering, BUFSIZ);
	return stream->file;
}

FILE *standard_output(void)
{
	return file_of(&output, _IOFBF);
}

FILE *standard_error(void)
{
	return file_of(&errors, _IOLBF);
}

int standard_output_error(void)
{
	fflush(standard_output());
	return output.error;
}
