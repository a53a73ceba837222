/*
 * Registered files and buffers, kept once for all workers. Only the last worker changes them, since
 * an entry that sets a slot is refused unless the executor has just one.
 *
 * As in io_uring, an operation keeps the file that it began with. Its entry then has the descriptor
 * in place of the slot.
 */
#include "base/error.h"
#include "io/epoll.h"
#include <fcntl.h>
#include <string.h>

/* Above the standard streams, which a daemon may have closed and may yet reopen. */
static int duplicate(int fd)
{
	return result_of(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

static void unref(struct reactor_shared *shared, int fd)
{
	if (fd < 0)
		return;
	lock_acquire(&shared->lock);

	bool is_last = !--shared->refs.items[fd];

	lock_release(&shared->lock);
	if (is_last)
		close(fd);
}

/* It takes @fd over, and closes it if there is no memory. */
static int replace(struct reactor_shared *shared, uint32_t slot, int fd)
{
	lock_acquire(&shared->lock);
	while ((ssize_t)shared->refs.count <= fd && array_reserve(&shared->refs, 1))
		*array_push(&shared->refs) = 0;

	bool fits = (ssize_t)shared->refs.count > fd;
	int old = shared->files[slot];

	if (fits)
		shared->files[slot] = fd;
	if (fits && fd >= 0)
		shared->refs.items[fd] = 1;
	lock_release(&shared->lock);
	if (fits)
		unref(shared, old);
	else
		close(fd);
	return fits ? 0 : -ENOMEM;
}

static int copy_to_slot(struct reactor_shared *shared, uint32_t slot, int fd)
{
	return fd != -1 && (fd = duplicate(fd)) < 0 ? fd : replace(shared, slot, fd);
}

int shared_new(const struct dgr_executor_opts *opts, struct reactor_shared **out)
{
	size_t buffers_size = opts->buffer_count * sizeof(struct iovec);
	struct reactor_shared *shared =
		calloc(1, sizeof(*shared) + buffers_size + opts->file_count * sizeof(int));
	int err = 0;

	if (!shared)
		return -ENOMEM;
	shared->users = 1;
	list_init(&shared->claims);
	shared->buffers = (struct iovec *)(shared + 1);
	shared->buffer_count = opts->buffer_count;
	if (buffers_size)
		memcpy(shared->buffers, opts->buffers, buffers_size);
	shared->files = (int *)(shared->buffers + shared->buffer_count);
	for (uint32_t slot = 0; slot < opts->file_count && !err; slot++) {
		shared->files[shared->file_count++] = -1;
		err = copy_to_slot(shared, slot, opts->files[slot]);
	}
	if (err) {
		shared_unref(shared);
		return error_set(opts->error, err, "cannot register the files: %s",
				 dgr_strerror(err));
	}
	*out = shared;
	return 0;
}

void shared_unref(struct reactor_shared *shared)
{
	if (!shared || --shared->users)
		return;
	for (uint32_t slot = 0; slot < shared->file_count; slot++)
		replace(shared, slot, -1);
	free(shared->refs.items);
	free(shared);
}

int fixed_hold_file(struct reactor_shared *shared, struct io_op *op, uint8_t which)
{
	int *named = which == HOLDS_FILE ? &op->sqe.fd : &op->sqe.splice_fd_in;

	if (op->holds & which)
		return 0;
	lock_acquire(&shared->lock);

	int fd = (uint32_t)*named < shared->file_count ? shared->files[*named] : -1;

	if (fd >= 0)
		shared->refs.items[fd]++;
	lock_release(&shared->lock);
	if (fd < 0)
		return -EBADF;
	*named = fd;
	op->holds |= which;
	return 0;
}

int fixed_hold_buffer(struct reactor_shared *shared, struct io_op *op)
{
	const struct io_uring_sqe *sqe = &op->sqe;

	if (op->holds & HOLDS_BUFFER)
		return 0;
	if (sqe->buf_index >= shared->buffer_count)
		return -EFAULT;
	lock_acquire(&shared->lock);

	struct iovec buffer = shared->buffers[sqe->buf_index];
	uint64_t start = sqe->addr - (uintptr_t)buffer.iov_base;

	lock_release(&shared->lock);
	op->holds |= HOLDS_BUFFER;
	return start <= buffer.iov_len && sqe->len <= buffer.iov_len - start ? 0 : -EFAULT;
}

void fixed_release(struct reactor_shared *shared, struct io_op *op)
{
	if (op->holds & HOLDS_FILE)
		unref(shared, op->sqe.fd);
	if (op->holds & HOLDS_SOURCE)
		unref(shared, op->sqe.splice_fd_in);
}

int reactor_set_resource(struct io *io, const struct io_resource *resource)
{
	struct reactor_shared *shared = reactor_of(io)->shared;

	if (resource->slot >= (resource->is_buffer ? shared->buffer_count : shared->file_count))
		return -EINVAL;
	if (!resource->is_last)
		return 0;
	if (!resource->is_buffer)
		return copy_to_slot(shared, resource->slot, resource->fd);
	lock_acquire(&shared->lock);
	shared->buffers[resource->slot] = resource->buffer;
	lock_release(&shared->lock);
	return 0;
}

static int free_slot(const struct reactor_shared *shared)
{
	for (uint32_t slot = 0; slot < shared->file_count; slot++)
		if (shared->files[slot] < 0)
			return (int)slot;
	return -ENFILE;
}

int fixed_install(struct reactor_shared *shared, uint32_t file_index, int fd)
{
	bool allocates = file_index == IORING_FILE_INDEX_ALLOC && fd >= 0;
	int slot = allocates			     ? free_slot(shared)
		   : !shared->file_count	     ? -ENXIO
		   : file_index > shared->file_count ? -EINVAL
						     : (int)file_index - 1;

	if (slot < 0) {
		if (fd >= 0)
			close(fd);
		return slot;
	}
	if (fd < 0 && shared->files[slot] < 0)
		return -EBADF;
	return replace(shared, (uint32_t)slot, fd) ?: allocates ? slot : 0;
}

int call_files_update(struct call *call)
{
	struct reactor_shared *shared = call->reactor->shared;
	const struct io_uring_sqe *sqe = call->sqe;
	uint32_t first = (uint32_t)sqe->off, count = 0;
	bool allocates = first == IORING_FILE_INDEX_ALLOC;
	int *fds = (int *)(uintptr_t)sqe->addr, err = 0;

	if (!sqe->len || !shared->file_count)
		return sqe->len ? -ENXIO : -EINVAL;
	if (!allocates && (uint64_t)first + sqe->len > shared->file_count)
		return -EINVAL;
	if (!fds)
		return -EFAULT;
	for (; count < sqe->len; count++) {
		int slot = allocates ? free_slot(shared) : (int)(first + count);

		if (!allocates && fds[count] == IORING_REGISTER_FILES_SKIP)
			continue;
		err = slot < 0 ? slot : copy_to_slot(shared, (uint32_t)slot, fds[count]);
		if (err)
			break;
		if (allocates)
			fds[count] = slot;
	}
	return count ? (int)count : err;
}
