/* libuv's way to do the rows that it can: its thread pool for requests and files, and streams. */
#include "graphs/engine.h"
#include "rows/network.h"
#include "rows/reads.h"

#include <stdlib.h>
#include <uv.h>

/* libuv reads this when it first needs its pool. */
static void set_pool_size(int threads)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", threads);
	must_sys(setenv("UV_THREADPOOL_SIZE", text, 1));
}

/* libuv has no graphs, so a whole request is one piece of work: the serial loop. */

static void host(int threads, void (*user)(void))
{
	set_pool_size(threads);
	user();
}

static void *build(const struct graph_job *job)
{
	return serial_engine.build(job);
}

static void do_request(uv_work_t *work)
{
	serial_engine.run(work->data);
}

static void run(void *graph)
{
	uv_work_t work;

	work.data = graph;
	must(uv_queue_work(uv_default_loop(), &work, do_request, NULL));
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void drop(void *graph)
{
	serial_engine.drop(graph);
}

const struct engine libuv_engine = { host, build, run, drop };

struct lane {
	uv_fs_t request;
	const struct reads *reads;
	int index;
};

static void on_read(uv_fs_t *request);

static void start_read(struct lane *lane)
{
	uv_buf_t buffer = uv_buf_init(read_buffer(lane->reads, lane->index), READ_SIZE);

	must(uv_fs_read(uv_default_loop(), &lane->request, lane->reads->fd, &buffer, 1,
			(int64_t)read_begin(lane->reads, lane->index), on_read));
}

static void on_read(uv_fs_t *request)
{
	struct lane *lane = (struct lane *)request;

	if (request->result != READ_SIZE)
		bench_fail("a read gave %zd", request->result);
	uv_fs_req_cleanup(request);
	lane->index += lane->reads->lanes;
	if (lane->index < READ_COUNT)
		start_read(lane);
}

static void read_all(const struct reads *reads)
{
	static struct lane lanes[MAX_LANES];

	for (int i = 0; i < reads->lanes; i++) {
		lanes[i].reads = reads;
		lanes[i].index = i;
		start_read(&lanes[i]);
	}
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void libuv_reads(const struct contender *self, const void *work)
{
	set_pool_size(self->n);
	measure_reads(work, read_all);
}

struct peer {
	uv_tcp_t stream;
	union {
		struct message message;
		/* A read that fills its buffer makes libuv read again at once, so there is more. */
		char bytes[2 * sizeof(struct message)];
	};
	size_t filled;
};

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
	struct peer *peer = (struct peer *)handle;

	(void)suggested;
	*buffer = uv_buf_init(peer->bytes + peer->filled,
			      (unsigned)(sizeof(peer->bytes) - peer->filled));
}

static void on_bytes(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
	struct peer *peer = (struct peer *)stream;
	uv_buf_t reply = uv_buf_init(peer->bytes, sizeof(struct message));

	(void)buffer;
	if (count < 0) {
		uv_close((uv_handle_t *)stream, NULL);
		return;
	}
	peer->filled += (size_t)count;
	if (peer->filled < sizeof(struct message))
		return;
	peer->filled = 0;
	answer(&peer->message);
	/* With one reply at most on its way, the socket always has room. */
	if (uv_try_write(stream, &reply, 1) != sizeof(struct message))
		bench_fail("a reply was not written whole");
}

static void serve(const int sockets[CONNECTIONS])
{
	static struct peer peers[CONNECTIONS];

	for (int i = 0; i < CONNECTIONS; i++) {
		must(uv_tcp_init(uv_default_loop(), &peers[i].stream));
		must(uv_tcp_open(&peers[i].stream, sockets[i]));
		must(uv_read_start((uv_stream_t *)&peers[i].stream, lend_buffer, on_bytes));
	}
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

const struct server libuv_server = { serve };
