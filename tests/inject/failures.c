/* Stand-ins for each function through which the library can be refused something. */
#include "inject/failures.h"
#include "support/test.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/timerfd.h>

#define MOST_NAMES 64
#define MOST_BLOCKS 65536

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct failure planned;
static bool failing, injected[EHWPOISON + 1];
static int calls, block_count;
static const char *first, *names[MOST_NAMES];
static void *blocks[MOST_BLOCKS];
static atomic_int others_held;

#define LOCKED(expression)                                                                         \
	({                                                                                         \
		pthread_mutex_lock(&lock);                                                         \
		__typeof__(expression) value = (expression);                                       \
		pthread_mutex_unlock(&lock);                                                       \
		value;                                                                             \
	})

void plan_failure(struct failure failure)
{
	pthread_mutex_lock(&lock);
	planned = failure;
	calls = 0;
	first = NULL;
	memset(injected, 0, sizeof(injected));
	pthread_mutex_unlock(&lock);
}

void start_failing(void)
{
	(void)LOCKED(failing = true);
}

void stop_failing(void)
{
	(void)LOCKED(failing = false);
}

const char *first_failure(void)
{
	return LOCKED(first);
}

bool was_injected(int64_t error)
{
	return error < 0 && error >= -EHWPOISON && LOCKED(injected[-error]);
}

static const char **slot_for(const char *name)
{
	const char **slot = names;

	while (*slot && strcmp(*slot, name) != 0)
		slot++;
	return slot;
}

bool has_ever_failed(const char *name)
{
	return LOCKED(*slot_for(name));
}

int resources_held(void)
{
	return LOCKED(block_count) + others_held;
}

static bool fails(enum call_kind kind, const char *name, int error)
{
	pthread_mutex_lock(&lock);

	bool doomed = failing && kind == planned.kind &&
		      (++calls == planned.nth || (planned.onward && calls > planned.nth));

	if (doomed) {
		first = first ?: name;
		*slot_for(name) = name;
		injected[error] = true;
	}
	pthread_mutex_unlock(&lock);
	if (doomed)
		errno = error;
	return doomed;
}

/* Memory. Blocks are listed, not counted, since the library also frees some that libc made. */

static void *remember(void *block)
{
	pthread_mutex_lock(&lock);
	if (block_count == MOST_BLOCKS)
		abort();
	if (block)
		blocks[block_count++] = block;
	pthread_mutex_unlock(&lock);
	return block;
}

static void *forget(void *block)
{
	pthread_mutex_lock(&lock);
	for (int i = block ? block_count : 0; i--;) {
		if (blocks[i] == block) {
			blocks[i] = blocks[--block_count];
			break;
		}
	}
	pthread_mutex_unlock(&lock);
	return block;
}

typedef void *block_pointer;

#define ALLOCATOR(name, parameters, ...)                                                           \
	block_pointer __wrap_##name parameters                                                     \
	{                                                                                          \
		return fails(ALLOCATION, #name, ENOMEM) ? NULL : remember(name(__VA_ARGS__));      \
	}

ALLOCATOR(malloc, (size_t size), size)
ALLOCATOR(calloc, (size_t count, size_t size), count, size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), alignment, size)
ALLOCATOR(realloc, (void *block, size_t size), forget(block), size)
ALLOCATOR(strdup, (const char *text), text)

void __wrap_free(void *block)
{
	free(forget(block));
}

int __wrap_vasprintf(char **text, const char *format, va_list args)
{
	int length = fails(ALLOCATION, "vasprintf", ENOMEM) ? -1 : vasprintf(text, format, args);

	if (length >= 0)
		remember(*text);
	return length;
}

FILE *__wrap_open_memstream(char **text, size_t *size)
{
	return fails(ALLOCATION, "open_memstream", ENOMEM) ? NULL : open_memstream(text, size);
}

/* Mappings and threads. */

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (fails(SYSTEM_CALL, "mmap", ENOMEM))
		return MAP_FAILED;
	others_held++;
	return mmap(address, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *address, size_t size)
{
	others_held--;
	return munmap(address, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*fn)(void *arg), void *arg)
{
	if (fails(SYSTEM_CALL, "pthread_create", EAGAIN))
		return EAGAIN;
	others_held++;
	return pthread_create(thread, attributes, fn, arg);
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
	others_held--;
	return pthread_join(thread, result);
}

/* The other system calls. Those of libc return -1, and those of liburing the error. */

#define REFUSABLE(type, name, error, refusal, parameters, ...)                                     \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		return fails(SYSTEM_CALL, #name, error) ? (refusal) : name(__VA_ARGS__);           \
	}
#define LIBC(name, error, ...) REFUSABLE(int, name, error, -1, __VA_ARGS__)
#define URING(name, error, ...) REFUSABLE(int, name, error, -(error), __VA_ARGS__)

int __clone(int (*fn)(void *), void *stack, int flags, void *arg, ...);

/* clang-format off */
LIBC(eventfd, EMFILE, (unsigned int count, int flags), count, flags)
LIBC(timerfd_create, ENFILE, (int clock, int flags), clock, flags)
LIBC(epoll_create1, EMFILE, (int flags), flags)
LIBC(epoll_ctl, ENOSPC, (int set, int op, int fd, struct epoll_event *event), set, op, fd, event)
LIBC(madvise, EAGAIN, (void *address, size_t size, int advice), address, size, advice)
LIBC(sched_getaffinity, EPERM, (pid_t pid, size_t size, cpu_set_t *set), pid, size, set)
LIBC(sched_setaffinity, EPERM, (pid_t pid, size_t size, const cpu_set_t *set), pid, size, set)
LIBC(pipe2, EMFILE, (int ends[2], int flags), ends, flags)
LIBC(__clone, EAGAIN, (int (*fn)(void *), void *stack, int flags, void *arg, int *pidfd),
     fn, stack, flags, arg, pidfd)
LIBC(fstat, EIO, (int fd, struct stat *status), fd, status)
LIBC(ftruncate, EIO, (int fd, off_t size), fd, size)
LIBC(fdatasync, EIO, (int fd), fd)
LIBC(fsync, EIO, (int fd), fd)
REFUSABLE(ssize_t, getrandom, EAGAIN, -1, (void *bytes, size_t size, unsigned int flags),
	  bytes, size, flags)
REFUSABLE(char *, realpath, EACCES, NULL, (const char *path, char *real), path, real)
REFUSABLE(ssize_t, pread, EIO, -1, (int fd, void *bytes, size_t size, off_t offset),
	  fd, bytes, size, offset)
REFUSABLE(ssize_t, pwrite, ENOSPC, -1, (int fd, const void *bytes, size_t size, off_t offset),
	  fd, bytes, size, offset)

URING(io_uring_queue_init_params, ENOMEM,
      (unsigned int entries, struct io_uring *ring, struct io_uring_params *params),
      entries, ring, params)
URING(io_uring_register, ENOMEM,
      (unsigned int fd, unsigned int op, const void *arg, unsigned int count), fd, op, arg, count)
URING(io_uring_register_files, EMFILE,
      (struct io_uring *ring, const int *files, unsigned int count), ring, files, count)
URING(io_uring_register_buffers, ENOMEM,
      (struct io_uring *ring, const struct iovec *buffers, unsigned int count),
      ring, buffers, count)
URING(io_uring_register_iowq_max_workers, ENOMEM, (struct io_uring *ring, unsigned int *limits),
      ring, limits)
URING(io_uring_register_iowq_aff, ENOMEM,
      (struct io_uring *ring, size_t size, const cpu_set_t *set), ring, size, set)
/* clang-format on */

/*
 * An unlock needs no memory, and so cannot fail for want of it. Without one, the lock would last
 * until the kernel had dropped every reference to the file, which a ring may put off.
 */
int __wrap_flock(int fd, int operation)
{
	return operation != LOCK_UN && fails(SYSTEM_CALL, "flock", ENOLCK) ? -1
									   : flock(fd, operation);
}

/* Only a ring's first entry. One that has worked would fail for good, as in threads_test.c. */
int __wrap_io_uring_submit(struct io_uring *ring)
{
	return !*ring->sq.khead && fails(SYSTEM_CALL, "io_uring_submit", EPERM)
		       ? -EPERM
		       : io_uring_submit(ring);
}

int __wrap_open(const char *path, int flags, ...)
{
	va_list args;

	va_start(args, flags);

	mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;

	va_end(args);
	return fails(SYSTEM_CALL, "open", EMFILE) ? -1 : open(path, flags, mode);
}

/* Only the commands that set a descriptor up can run short of anything. */
int __wrap_fcntl(int fd, int command, ...)
{
	va_list args;

	va_start(args, command);

	void *arg = va_arg(args, void *);

	va_end(args);
	if ((command == F_SETFL || command == F_SETSIG) && fails(SYSTEM_CALL, "fcntl", ENOMEM))
		return -1;
	return fcntl(fd, command, arg);
}
