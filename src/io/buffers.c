/* Keeping a worker's ring of provided buffers full, and a list of spare ones. */
#include "io/buffers.h"
#include <stdlib.h>
#include <sys/mman.h>

#define RING_BYTES (IO_BUFFER_SLOTS * sizeof(struct io_uring_buf))

/* It does not touch a spare buffer, which is likely to have left the cache. */
static struct io_buffer *allocate(struct io_buffers *buffers, size_t capacity)
{
	if (capacity == IO_BUFFER_SIZE && buffers && buffers->spare_count)
		return buffers->spares[--buffers->spare_count];
	return capacity > PTRDIFF_MAX / 2 ? NULL : malloc(sizeof(struct io_buffer) + capacity);
}

struct io_buffer *io_buffer_new(struct io *io, size_t capacity)
{
	capacity = MAX(capacity, IO_BUFFER_SIZE);

	struct io_buffer *buffer = allocate(io ? io->buffers : NULL, capacity);

	if (buffer)
		*buffer = (struct io_buffer){ .capacity = capacity };
	return buffer;
}

void io_buffer_free(struct io *io, struct io_buffer *buffer)
{
	struct io_buffers *buffers = io ? io->buffers : NULL;

	if (!buffer || buffer->capacity != IO_BUFFER_SIZE || !buffers ||
	    buffers->spare_count == ARRAY_SIZE(buffers->spares))
		free(buffer);
	else
		buffers->spares[buffers->spare_count++] = buffer;
}

static void fill_slot(struct io *io, uint16_t id)
{
	struct io_buffers *buffers = io->buffers;
	struct io_buffer *buffer = buffers->slots[id] = allocate(buffers, IO_BUFFER_SIZE);

	if (unlikely(!buffer))
		return;
	buffers->vacant--;
	io_uring_buf_ring_add(buffers->ring, buffer->bytes, IO_BUFFER_SIZE, id, IO_BUFFER_SLOTS - 1,
			      0);
	io_uring_buf_ring_advance(buffers->ring, 1);
}

static int set_up(struct io *io)
{
	struct io_buffers *buffers = calloc(1, sizeof(*buffers));
	int err = -ENOMEM;

	if (!buffers)
		return err;
	buffers->vacant = IO_BUFFER_SLOTS;
	/* The kernel pins the ring's page, so that has to be one of its own. */
	buffers->ring =
		mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (buffers->ring == MAP_FAILED)
		goto free_buffers;
	err = io->backend->add_buffer_ring(io, buffers->ring);
	if (err)
		goto unmap;
	io->buffers = buffers;
	return 0;

unmap:
	munmap(buffers->ring, RING_BYTES);
free_buffers:
	free(buffers);
	return err;
}

int io_buffers_provide(struct io *io)
{
	int err = likely(io->buffers) ? 0 : set_up(io);

	if (err)
		return err;
	for (uint16_t id = 0; unlikely(io->buffers->vacant) && id < IO_BUFFER_SLOTS; id++)
		if (!io->buffers->slots[id])
			fill_slot(io, id);
	return io->buffers->vacant < IO_BUFFER_SLOTS ? 0 : -ENOMEM;
}

struct io_buffer *io_buffers_take(struct io *io, uint32_t flags)
{
	uint16_t id = (uint16_t)(flags >> IORING_CQE_BUFFER_SHIFT);
	struct io_buffer *buffer = io->buffers->slots[id];

	*buffer = (struct io_buffer){ .capacity = IO_BUFFER_SIZE };
	io->buffers->taken = true;
	io->buffers->vacant++;
	fill_slot(io, id);
	return buffer;
}

void io_buffers_fini(struct io *io)
{
	struct io_buffers *buffers = io->buffers;

	if (!buffers)
		return;
	for (uint32_t id = 0; id < IO_BUFFER_SLOTS; id++)
		free(buffers->slots[id]);
	while (buffers->spare_count)
		free(buffers->spares[--buffers->spare_count]);
	munmap(buffers->ring, RING_BYTES);
	free(buffers);
}
