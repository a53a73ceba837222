/* Cached 4 KiB reads as actions, beside a hand-written ring and libuv. */
#include "reads.h"
#include "graphs/engine.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FILE_BLOCKS = 1024, SCATTER = 389 };

static bool checking;
static atomic_int checked;
static struct io_uring ring;
static struct dgr_executor *executor;
static struct dgr_graph *graph;

static int block_of(int index)
{
	return index * SCATTER % FILE_BLOCKS;
}

/* Each block opens with its number, so a lane's buffer shows which read came last. */
static void check_read(const struct reads *reads, int index)
{
	int block;

	memcpy(&block, read_buffer(reads, index), sizeof(block));
	if (block != block_of(index))
		bench_fail("read %d had not brought its block when the next began", index);
	checked++;
}

uint64_t read_begin(const struct reads *reads, int index)
{
	if (checking && index >= reads->lanes)
		check_read(reads, index - reads->lanes);
	return (uint64_t)block_of(index) * READ_SIZE;
}

void measure_reads(const void *lanes, void (*read_all)(const struct reads *reads))
{
	static _Alignas(READ_SIZE) char buffers[MAX_LANES * READ_SIZE];
	struct reads reads = { open("data", O_RDWR | O_CREAT | O_CLOEXEC, 0600),
			       *(const int *)lanes, buffers };

	must_sys(reads.fd);
	for (int block = 0; block < FILE_BLOCKS; block++) {
		memcpy(buffers, &block, sizeof(block));
		must_sys(write(reads.fd, buffers, READ_SIZE));
	}
	must_sys(fsync(reads.fd));

	checking = true;
	read_all(&reads);
	for (int index = READ_COUNT - reads.lanes; index < READ_COUNT; index++)
		check_read(&reads, index);
	if (checked != READ_COUNT)
		bench_fail("%d reads were made, not %d", checked, READ_COUNT);
	checking = false;

	while (trial_next(READ_COUNT))
		read_all(&reads);
	close(reads.fd);
}

static void prepare_read(struct io_uring_sqe *sqe, const struct reads *reads, int index)
{
	io_uring_prep_read(sqe, reads->fd, read_buffer(reads, index), READ_SIZE,
			   read_begin(reads, index));
}

static int64_t read_action(struct dgr_task *task, void *arg)
{
	prepare_read(dgr_task_sqe(task), dgr_task_data(task), NODE_OF(arg));
	return DGR_PENDING;
}

static void read_by_graph(const struct reads *reads)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts), .data = (void *)reads };

	bench_run(executor, graph, &opts);
}

static void dagring_reads(const struct contender *self, const void *work)
{
	int lanes = *(const int *)work;

	executor = bench_executor(self->n);
	must(dgr_graph_new(&graph));
	for (int index = 0; index < READ_COUNT; index++) {
		must(dgr_graph_add(graph, NULL, read_action, ARG_OF(index)));
		if (index >= lanes)
			must(dgr_graph_require(graph, index, index - lanes));
	}
	must(dgr_graph_seal(graph));
	measure_reads(work, read_by_graph);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

static void epoll_reads(const struct contender *self, const void *work)
{
	must_sys(setenv("DAGRING_BACKEND", "epoll", 1));
	dagring_reads(self, work);
}

void fast_ring_init(struct io_uring *fresh, unsigned entries)
{
	int err = io_uring_queue_init(entries, fresh,
				      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

	if (err == -EPERM || err == -ENOSYS || err == -EINVAL)
		trial_missing("no io_uring here");
	must(err);
	must(io_uring_register_ring_fd(fresh));
}

static void queue_read(const struct reads *reads, int index)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	prepare_read(sqe, reads, index);
	io_uring_sqe_set_data64(sqe, (unsigned)index);
}

static void read_by_ring(const struct reads *reads)
{
	for (int index = 0; index < reads->lanes; index++)
		queue_read(reads, index);
	for (unsigned done = 0; done < READ_COUNT;) {
		struct io_uring_cqe *cqe;
		unsigned head, seen = 0;

		/* A cached read is over when this returns, and asking to wait costs extra. */
		must(io_uring_submit(&ring));
		must(io_uring_wait_cqe(&ring, &cqe));
		io_uring_for_each_cqe(&ring, head, cqe)
		{
			int next = (int)cqe->user_data + reads->lanes;

			if (cqe->res != READ_SIZE)
				bench_fail("a read gave %d", cqe->res);
			if (next < READ_COUNT)
				queue_read(reads, next);
			seen++;
		}
		io_uring_cq_advance(&ring, seen);
		done += seen;
	}
}

static void ring_reads(const struct contender *self, const void *work)
{
	(void)self;
	fast_ring_init(&ring, MAX_LANES);
	measure_reads(work, read_by_ring);
	io_uring_queue_exit(&ring);
}

static void reads_case(const char *name, int lanes, double most_over_ring)
{
	static const struct contender contenders[] = {
		{ "dagring/1", ROLE_DAGRING, dagring_reads, 1 },
		{ "dagring/2", ROLE_DAGRING, dagring_reads, 2 },
		{ "dagring/embedded", ROLE_DAGRING, dagring_reads, 0 },
		{ "dagring/epoll-1", ROLE_DAGRING, epoll_reads, 1 },
		{ "dagring/epoll-2", ROLE_DAGRING, epoll_reads, 2 },
		{ "libuv/1", ROLE_PEER, libuv_reads, 1 },
		{ "libuv/2", ROLE_PEER, libuv_reads, 2 },
		{ "libuv/4", ROLE_PEER, libuv_reads, 4 },
		{ "ring", ROLE_LIMIT, ring_reads },
		{ 0 },
	};

	if (!bench_case(&(struct bench_case){ name, "read", contenders, &lanes, PACE_LONG }))
		return;
	target_at_most(figure("dagring/1", METRIC_TIME) / figure("ring", METRIC_TIME),
		       most_over_ring, "dagring/1's time over the ring's");
	/* libuv has both cores too: its loop is on one, and its pool reads on the other. */
	target_at_least(lead_over_peers("dagring/epoll-2", METRIC_TIME), 2,
			"dagring/epoll-2's lead over libuv");
}

BENCH_ROW(reads, 70, "Cached 4 KiB reads as actions, 32 in flight")
{
	reads_case("32-lanes", MAX_LANES, 1.1);
}

BENCH_ROW(chained, 80, "Cached 4 KiB reads, each depending on the last")
{
	reads_case("1-lane", 1, 1.15);
}
