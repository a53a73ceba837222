/* Moving bytes as late as a kernel may, so that a buffer that was freed too soon is touched. */
#include "inject/stream.h"

#include <sys/param.h>

#define FIRST_FD 1000000
#define MOST_STREAMS 4096

const char stream_text[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUV";

static struct stream streams[MOST_STREAMS];
static int count;

void streams_reset(void)
{
	count = 0;
}

struct stream *stream_make(void)
{
	assert_true(count < MOST_STREAMS);
	streams[count] = (struct stream){ .fd = FIRST_FD + count, .end = STREAM_SIZE };
	return &streams[count++];
}

static struct stream *stream_of(const struct io_uring_sqe *sqe)
{
	return sqe->fd >= FIRST_FD ? &streams[sqe->fd - FIRST_FD] : NULL;
}

bool stream_take(const struct io_uring_sqe *sqe)
{
	struct stream *stream = stream_of(sqe);

	if (!stream)
		return true;
	assert_int_equal(stream->in_flight++, 0);
	assert_int_equal(stream->closes, 0);
	return !stream->silent || sqe->opcode == IORING_OP_CLOSE;
}

static int move_bytes(struct stream *stream, const struct io_uring_sqe *sqe)
{
	char *buffer = (char *)(uintptr_t)sqe->addr;
	int size = MIN((int)sqe->len, stream->end - stream->moved);

	assert_true(sqe->off == UINT64_MAX || sqe->off == (uint64_t)stream->moved);
	assert_int_equal(sqe->len, STREAM_SIZE - stream->moved);
	if (size > 1 && befalls(SHORT_TRANSFER))
		size = 1 + choose(size - 1);
	if (sqe->opcode == IORING_OP_READ)
		memcpy(buffer, stream_text + stream->moved, size);
	else
		assert_ok(memcmp(buffer, stream_text + stream->moved, size));
	stream->moved += size;
	return size;
}

int stream_carry_out(const struct io_uring_sqe *sqe)
{
	struct stream *stream = stream_of(sqe);

	if (!stream)
		return 0;
	if (sqe->opcode == IORING_OP_CLOSE)
		return stream->closes++;
	if (befalls(TRANSIENT_ERROR))
		return choose(2) ? -EINTR : -EAGAIN;
	if (stream->breakable && befalls(HARD_ERROR))
		return -EIO;
	return move_bytes(stream, sqe);
}

void stream_post(const struct io_uring_sqe *sqe, int result)
{
	struct stream *stream = stream_of(sqe);

	if (!stream)
		return;
	stream->in_flight--;
	stream->last_result = result;
}
