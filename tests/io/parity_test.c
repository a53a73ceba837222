/*
 * The same seeded operations on both back ends, each in its own copy of the same files, pipes and
 * sockets. Every result, every byte that is read, and what is left afterwards must be the same.
 */
#include "io/opcodes.h"
#include "support/seeds.h"
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define STEPS 150
#define MOST_BYTES 20000

/* The streams come in pairs, so the peer of one is the other index with the same upper bits. */
enum {
	PIPE_OUT,
	PIPE_IN,
	STREAM,
	STREAM_PEER,
	DATAGRAM,
	DATAGRAM_PEER,
	STREAMS,
	FILE_RW = STREAMS,
	FILE_RO,
	FOLDER,
	CLOSED,
	FDS
};

enum ending { CANCEL, UNBLOCK, HANG_UP };

struct step {
	int opcode, fd, other, flags, name, second_name;
	unsigned int size;
	uint64_t offset;
	enum ending ending; /* if it has to wait */
};

struct world {
	struct dgr_executor *executor;
	char *path;
	int fds[FDS];
	struct io_uring_sqe sqe;
	int64_t result;
	char bytes[MOST_BYTES];
	struct iovec vector[3];
	struct msghdr header;
	struct statx status;
};

struct coverage {
	int errors, short_transfers, waits, cancels;
};

static struct world worlds[2];
static unsigned int random_state;

static unsigned int pick(unsigned int count)
{
	return rand_r(&random_state) % count;
}

#define ONE_OF(...) ((int[]){ __VA_ARGS__ })[pick(ARRAY_SIZE(((int[]){ __VA_ARGS__ })))]

static void open_streams(struct world *world, int first, bool blocking)
{
	int *ends = &world->fds[first];

	if (first == PIPE_OUT) {
		assert_ok(pipe2(ends, O_CLOEXEC));
		assert_int_equal(fcntl(ends[0], F_SETPIPE_SZ, 8192), 8192);
	} else {
		assert_ok(socketpair(
			AF_UNIX, (first == STREAM ? SOCK_STREAM : SOCK_SEQPACKET) | SOCK_CLOEXEC, 0,
			ends));
	}
	for (int i = 0; i < 2; i++) {
		setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int));
		assert_ok(fcntl(ends[i], F_SETFL, blocking ? 0 : O_NONBLOCK));
	}
}

static void world_init(struct world *world, uint32_t backend, bool blocking)
{
	*world = (struct world){ .path = temp_folder_new() };
	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED | backend),
				   &world->executor));
	for (int first = 0; first < STREAMS; first += 2)
		open_streams(world, first, blocking);
	world->fds[FOLDER] = open(world->path, O_RDONLY | O_CLOEXEC);
	world->fds[FILE_RW] = openat(world->fds[FOLDER], "a", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	world->fds[FILE_RO] = openat(world->fds[FOLDER], "a", O_RDONLY | O_CLOEXEC);
	world->fds[CLOSED] = INT16_MAX;
}

static void world_fini(struct world *world)
{
	dgr_executor_free(world->executor);
	for (int i = 0; i < CLOSED; i++)
		close(world->fds[i]);
	temp_folder_free(world->path);
}

static bool writes(const struct step *step)
{
	return step->opcode == IORING_OP_WRITE || step->opcode == IORING_OP_WRITEV ||
	       step->opcode == IORING_OP_SEND || step->opcode == IORING_OP_SENDMSG;
}

static bool reads(const struct step *step)
{
	return step->opcode == IORING_OP_READ || step->opcode == IORING_OP_READV ||
	       step->opcode == IORING_OP_RECV || step->opcode == IORING_OP_RECVMSG;
}

static bool is_read_or_write(const struct step *step)
{
	return opcodes[step->opcode].traits & (OPCODE_READS | OPCODE_WRITES);
}

static struct step random_step(void)
{
	struct step step = {
		.opcode = pick(4) ? ONE_OF(IORING_OP_READ, IORING_OP_READV, IORING_OP_WRITE,
					   IORING_OP_WRITEV, IORING_OP_RECV, IORING_OP_RECVMSG,
					   IORING_OP_SEND, IORING_OP_SENDMSG, IORING_OP_POLL_ADD)
				  : ONE_OF(IORING_OP_FSYNC, IORING_OP_FALLOCATE, IORING_OP_STATX,
					   IORING_OP_OPENAT, IORING_OP_RENAMEAT, IORING_OP_UNLINKAT,
					   IORING_OP_MKDIRAT, IORING_OP_SYMLINKAT, IORING_OP_LINKAT,
					   IORING_OP_SHUTDOWN, IORING_OP_ACCEPT, IORING_OP_TIMEOUT,
					   IORING_OP_SPLICE, IORING_OP_FADVISE),
	};

	step.fd = (int)pick(FDS);
	step.other = ONE_OF(FILE_RW, FILE_RO, PIPE_OUT, PIPE_IN, CLOSED);
	step.size = pick(2) ? 1 + pick(100) : 1 + pick(MOST_BYTES);
	step.offset = ONE_OF(-1, -1, 0, 1 + (int)pick(MOST_BYTES));
	step.flags = ONE_OF(0, 0, MSG_DONTWAIT, MSG_WAITALL, reads(&step) ? MSG_PEEK : 0);
	step.name = (int)pick(4);
	step.second_name = (int)pick(4);
	step.ending = ONE_OF(CANCEL, CANCEL, UNBLOCK, UNBLOCK, HANG_UP);
	/* Whether a pipe that is not ready takes a few bytes more depends on the kernel. */
	if (step.fd == PIPE_IN && writes(&step))
		step.size = PIPE_BUF;
	/* So does what becomes of a message that is cut short. */
	if (step.flags == MSG_WAITALL && (step.fd & ~1) == DATAGRAM)
		step.flags = 0;
	return step;
}

static void prepare_on_names(struct world *world, const struct step *step)
{
	static const char *const names[] = { "a", "b", "c", "b/d" };
	const char *name = names[step->name], *second = names[step->second_name];
	int folder = world->fds[step->fd < STREAMS ? FOLDER : step->fd];
	struct io_uring_sqe *sqe = &world->sqe;

	if (step->opcode == IORING_OP_STATX)
		io_uring_prep_statx(sqe, folder, name, 0, STATX_BASIC_STATS, &world->status);
	else if (step->opcode == IORING_OP_OPENAT)
		io_uring_prep_openat(sqe, folder, name,
				     O_CLOEXEC | (step->size & (O_CREAT | O_EXCL | O_WRONLY)),
				     0600);
	else if (step->opcode == IORING_OP_RENAMEAT)
		io_uring_prep_renameat(sqe, folder, name, folder, second, step->size & 1);
	else if (step->opcode == IORING_OP_UNLINKAT)
		io_uring_prep_unlinkat(sqe, folder, name, step->size & 1 ? AT_REMOVEDIR : 0);
	else if (step->opcode == IORING_OP_MKDIRAT)
		io_uring_prep_mkdirat(sqe, folder, name, 0700);
	else if (step->opcode == IORING_OP_SYMLINKAT)
		io_uring_prep_symlinkat(sqe, second, folder, name);
	else
		io_uring_prep_linkat(sqe, folder, name, folder, second, 0);
}

static void prepare(struct world *world, const struct step *step)
{
	static struct __kernel_timespec times[] = { { 0, 1000 }, { -1, 0 } };
	struct io_uring_sqe *sqe = memset(&world->sqe, 0, sizeof(*sqe));
	unsigned int size = step->size, third = size / 3;
	int fd = world->fds[step->fd], opcode = step->opcode;

	for (unsigned int i = 0; i < size; i++)
		world->bytes[i] = (char)(writes(step) ? size + i * 7 : 0);
	world->vector[0] = (struct iovec){ world->bytes, third };
	world->vector[1] = (struct iovec){ world->bytes, 0 };
	world->vector[2] = (struct iovec){ world->bytes + third, size - third };
	world->header = (struct msghdr){ .msg_iov = world->vector, .msg_iovlen = 3 };
	if (opcode == IORING_OP_READ || opcode == IORING_OP_WRITE)
		io_uring_prep_rw(opcode, sqe, fd, world->bytes, size, step->offset);
	else if (opcode == IORING_OP_READV || opcode == IORING_OP_WRITEV)
		io_uring_prep_rw(opcode, sqe, fd, world->vector, 3, step->offset);
	else if (opcode == IORING_OP_RECV)
		io_uring_prep_recv(sqe, fd, world->bytes, size, step->flags);
	else if (opcode == IORING_OP_SEND)
		io_uring_prep_send(sqe, fd, world->bytes, size, step->flags);
	else if (opcode == IORING_OP_RECVMSG)
		io_uring_prep_recvmsg(sqe, fd, &world->header, step->flags);
	else if (opcode == IORING_OP_SENDMSG)
		io_uring_prep_sendmsg(sqe, fd, &world->header, step->flags);
	else if (opcode == IORING_OP_POLL_ADD)
		io_uring_prep_poll_add(sqe, fd, size & 1 ? POLLIN : POLLOUT);
	else if (opcode == IORING_OP_FSYNC)
		io_uring_prep_fsync(sqe, fd, size & 1);
	else if (opcode == IORING_OP_FALLOCATE)
		io_uring_prep_fallocate(sqe, fd, 0, (off_t)step->offset, size);
	else if (opcode == IORING_OP_FADVISE) /* so that later reads miss the cache */
		io_uring_prep_fadvise(sqe, fd, size, 0, POSIX_FADV_DONTNEED);
	else if (opcode == IORING_OP_SHUTDOWN)
		io_uring_prep_shutdown(sqe, fd, (int)(size % 4));
	else if (opcode == IORING_OP_ACCEPT)
		io_uring_prep_accept(sqe, fd, NULL, NULL, 0);
	else if (opcode == IORING_OP_TIMEOUT)
		io_uring_prep_timeout(sqe, &times[size % 8 == 0], 0, 0);
	else if (opcode == IORING_OP_SPLICE)
		io_uring_prep_splice(sqe, world->fds[step->other], step->other < STREAMS ? -1 : 0,
				     world->fds[step->other == PIPE_OUT ? FILE_RW : PIPE_IN], -1,
				     size % 1000, SPLICE_F_NONBLOCK);
	else
		prepare_on_names(world, step);
}

static int64_t note_result(struct dgr_task *task, int64_t result, void *world)
{
	(void)task;
	((struct world *)world)->result = result;
	return 0;
}

static int64_t start_entry(struct dgr_task *task, void *world)
{
	dgr_task_then(task, note_result, world);
	*dgr_task_sqe(task) = ((struct world *)world)->sqe;
	return DGR_PENDING;
}

/* Only these can wait without end. Any of them that does not is over after a few steps. */
static bool is_waiting(struct world *world, const struct step *step, struct dgr_run *run)
{
	if (step->fd >= STREAMS ||
	    !(reads(step) || writes(step) || step->opcode == IORING_OP_POLL_ADD))
		return false;
	while (dgr_executor_step(world->executor, 0) > 0)
		continue;
	return dgr_run_poll(run) == -EINPROGRESS;
}

/* Do at the other end what the operation waits for. */
static void unblock(struct world *world, const struct step *step, struct dgr_run *run, int turns)
{
	static char bytes[4 * MOST_BYTES];
	int peer = world->fds[step->fd ^ 1];
	bool feeds = step->opcode == IORING_OP_POLL_ADD ? step->size & 1 : reads(step);

	for (; turns && is_waiting(world, step, run); turns--) {
		if (feeds && write(peer, "a few more bytes", 16) < 0)
			return;
		/* One read empties a pipe, and a second could take what the operation writes. */
		while (!feeds && is_readable(peer) && read(peer, bytes, sizeof(bytes)) > 0 &&
		       step->fd > PIPE_IN)
			continue;
	}
}

/* A pipe may be read or written on another thread, so only its state beforehand can tell. */
static bool pipe_will_wait(const struct world *world, const struct step *step)
{
	struct pollfd end = { world->fds[step->fd], reads(step) ? POLLIN : POLLOUT, 0 };

	return reads(step) == (step->fd == PIPE_OUT) && !poll(&end, 1, 0);
}

static bool play(struct world *world, const struct step *step)
{
	prepare(world, step);

	bool on_pipe = step->fd <= PIPE_IN && is_read_or_write(step);
	bool waited = on_pipe && pipe_will_wait(world, step);
	struct dgr_run *run = start_action(world->executor, start_entry, world);

	if (waited || !on_pipe)
		waited = is_waiting(world, step, run);
	if (waited && step->ending == UNBLOCK)
		unblock(world, step, run, on_pipe ? 1 : 3);
	if (waited && step->ending == HANG_UP) {
		assert_ok(close(world->fds[step->fd ^ 1]));
		world->fds[step->fd ^ 1] = world->fds[CLOSED];
	}
	if (waited && (on_pipe ? step->ending == CANCEL : is_waiting(world, step, run)))
		dgr_run_cancel(run);
	finish_run(run);
	if (step->opcode == IORING_OP_OPENAT && world->result >= 0) {
		int fd = (int)world->result;

		world->result = fcntl(fd, F_GETFL);
		assert_ok(close(fd));
	}
	return waited;
}

/* A pair that has been hung up or shut down is replaced, after a few more operations on it. */
static void renew_streams(int first, bool blocking)
{
	for (struct world *world = worlds; world < worlds + 2; world++) {
		close(world->fds[first]);
		close(world->fds[first + 1]);
		open_streams(world, first, blocking);
	}
}

static long state_of(const struct world *world, int index)
{
	int fd = world->fds[index], unread = -1;

	ioctl(fd, FIONREAD, &unread);
	return unread * (1L << 32) + (index == FOLDER ? 0 : lseek(fd, 0, SEEK_CUR) * (1L << 16)) +
	       fcntl(fd, F_GETFL);
}

static void compare_worlds(const struct step *step, int number)
{
	const struct world *ring = &worlds[0], *epoll = &worlds[1];
	const char *difference = NULL;

	for (int i = 0; i < CLOSED; i++)
		if (state_of(ring, i) != state_of(epoll, i))
			difference = "a descriptor's position, flags or unread bytes";
	if (memcmp(ring->bytes, epoll->bytes, step->size) != 0)
		difference = "the bytes";
	if (ring->status.stx_size != epoll->status.stx_size ||
	    ring->status.stx_mode != epoll->status.stx_mode)
		difference = "the status";
	/* A poll reports POLLRDHUP unasked, but not always on Linux 6.1. */
	if (ring->result != epoll->result &&
	    !(step->opcode == IORING_OP_POLL_ADD && (ring->result | POLLRDHUP) == epoll->result))
		difference = "the result";
	if (difference)
		fail_msg("step %d differs in %s: opcode %d on %d (other %d), size %u, offset %ld, "
			 "flags %#x, ending %d gave %ld on io_uring and %ld on epoll",
			 number, difference, step->opcode, step->fd, step->other, step->size,
			 (long)step->offset, step->flags, step->ending, ring->result,
			 epoll->result);
}

/* If a socket is full and its peer has stopped sending, it takes that for room, and gives up. */
static bool confuses_io_uring(const struct step *step)
{
	struct pollfd end = { worlds[0].fds[step->fd], POLLRDHUP, 0 };

	return writes(step) && poll(&end, 1, 0) && end.revents == POLLRDHUP;
}

static void try_seed(uint64_t seed, void *arg)
{
	struct coverage *coverage = arg;
	bool blocking = seed % 2;

	random_state = (unsigned int)seed;
	world_init(&worlds[0], DGR_EXECUTOR_IO_URING, blocking);
	world_init(&worlds[1], DGR_EXECUTOR_EPOLL, blocking);
	for (int number = 0; number < STEPS; number++) {
		struct step step = random_step();

		if (confuses_io_uring(&step))
			continue;

		bool waited = play(&worlds[0], &step);

		play(&worlds[1], &step);
		compare_worlds(&step, number);

		int64_t result = worlds[0].result;

		coverage->waits += waited && result > 0;
		coverage->cancels += result == -ECANCELED;
		coverage->errors += result < 0 && result != -ECANCELED;
		coverage->short_transfers += writes(&step) && result > 0 && result < step.size;
		if (!pick(15))
			renew_streams(2 * (int)pick(STREAMS / 2), blocking);
	}
	world_fini(&worlds[0]);
	world_fini(&worlds[1]);
}

static void test_both_back_ends_give_the_same_results(void **state)
{
	struct coverage coverage = { 0 };

	(void)state;
	need_io_uring();
	signal(SIGPIPE, SIG_IGN);
	if (!try_seeds(1, 60, try_seed, &coverage))
		return;
	print_message("%d errors, %d short writes, %d waits, %d cancels\n", coverage.errors,
		      coverage.short_transfers, coverage.waits, coverage.cancels);
	assert_true(coverage.errors && coverage.short_transfers && coverage.waits &&
		    coverage.cancels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_both_back_ends_give_the_same_results, name_the_seed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
