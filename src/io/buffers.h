/*
 * The buffers that a worker provides for receiving: an entry with IOSQE_BUFFER_SELECT and
 * IO_BUFFER_GROUP gets one only when data comes.
 *
 * A buffer that has been filled leaves the ring for good, and another takes its slot at once. So
 * however long a reader keeps buffers, the ring has its full number again after every reap.
 */
#ifndef IO_BUFFERS_H
#define IO_BUFFERS_H

#include "io/io.h"

#define IO_BUFFER_GROUP 0xd6c7
#define IO_BUFFER_SLOTS 128U
#define IO_BUFFER_SIZE (16384 - sizeof(struct io_buffer))

/* A block from malloc(), of any capacity. The bytes from start to end are in use. */
struct io_buffer {
	struct io_buffer *next;
	size_t start, end, capacity;
	char bytes[];
};

struct io_buffers {
	struct io_uring_buf_ring *ring;
	struct io_buffer *slots[IO_BUFFER_SLOTS]; /* by buffer id */
	uint32_t vacant;			  /* slots for which there was no memory */
	/* Enough to refill the whole ring while readers still hold a ringful from the last reap. */
	struct io_buffer *spares[2 * IO_BUFFER_SLOTS];
	uint32_t spare_count;
	bool taken;	       /* a buffer has been taken since the worker was last idle */
	bool lacks_byte_limit; /* the kernel cannot end a multishot receive after so many bytes */
};

/* Before a receive is submitted: set the ring up, or refill it. Fails only if it is left empty. */
int io_buffers_provide(struct io *io);
/* Take the buffer that a completion with IORING_CQE_F_BUFFER names. It counts as empty. */
struct io_buffer *io_buffers_take(struct io *io, uint32_t flags);
/* After the back end has let go of the ring. */
void io_buffers_fini(struct io *io);

/*
 * An empty buffer for at least @capacity bytes, or NULL. Here and in io_buffer_free(), @io is the
 * calling worker's, or NULL on any other thread.
 */
struct io_buffer *io_buffer_new(struct io *io, size_t capacity);
void io_buffer_free(struct io *io, struct io_buffer *buffer);

static inline size_t io_buffer_size(const struct io_buffer *buffer)
{
	return buffer ? buffer->end - buffer->start : 0;
}

static inline size_t io_buffer_room(const struct io_buffer *buffer)
{
	return buffer ? buffer->capacity - buffer->end : 0;
}

/* There must be room. */
static inline void io_buffer_append(struct io_buffer *buffer, const void *data, size_t size)
{
	__builtin_memcpy(buffer->bytes + buffer->end, data, size);
	buffer->end += size;
}

#endif
