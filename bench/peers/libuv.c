/* libuv's way to do the rows that it can: its thread pool for requests and files, and streams. */
#include "graphs/engine.h"
#include "rows/reads.h"
#include "rows/scatter.h"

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

/* Returns whether the peer's message is now whole. */
static bool fill(struct peer *peer, ssize_t count)
{
	if (count < 0) {
		uv_close((uv_handle_t *)peer, NULL);
		return false;
	}
	peer->filled += (size_t)count;
	if (peer->filled < sizeof(struct message))
		return false;
	peer->filled = 0;
	return true;
}

/* With one message at most on its way, the socket always has room. */
static void write_to(struct peer *peer, struct message *message)
{
	uv_buf_t buffer = uv_buf_init((char *)message, sizeof(*message));

	if (uv_try_write((uv_stream_t *)peer, &buffer, 1) != sizeof(*message))
		bench_fail("a message was not written whole");
}

static void open_peer(struct peer *peer, int fd, uv_read_cb on_data, void *data)
{
	must(uv_tcp_init(uv_default_loop(), &peer->stream));
	must(uv_tcp_open(&peer->stream, fd));
	must(uv_read_start((uv_stream_t *)peer, lend_buffer, on_data));
	peer->stream.data = data;
}

static void on_bytes(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
	struct peer *peer = (struct peer *)stream;

	(void)buffer;
	if (!fill(peer, count))
		return;
	answer(&peer->message);
	write_to(peer, &peer->message);
}

static void serve(const int sockets[CONNECTIONS])
{
	static struct peer peers[CONNECTIONS];

	for (int i = 0; i < CONNECTIONS; i++)
		open_peer(&peers[i], sockets[i], on_bytes, NULL);
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

const struct server libuv_server = { serve };

struct request {
	struct peer client, backends[BACKENDS];
	uv_timer_t timers[BACKENDS];
	struct message reply;
	int awaited;
};

static void on_timeout(uv_timer_t *timer)
{
	(void)timer;
	bench_fail("a call timed out");
}

static void on_request(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
	struct request *request = stream->data;

	(void)buffer;
	if (!fill(&request->client, count))
		return;
	request->reply.sequence = 0;
	request->awaited = BACKENDS;
	for (int i = 0; i < BACKENDS; i++) {
		write_to(&request->backends[i], &request->client.message);
		uv_timer_start(&request->timers[i], on_timeout, CALL_TIMEOUT_NS / DGR_MS, 0);
	}
}

static void on_answer(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
	struct request *request = stream->data;
	struct peer *backend = (struct peer *)stream;

	(void)buffer;
	if (!fill(backend, count))
		return;
	uv_timer_stop(&request->timers[backend - request->backends]);
	request->reply.sequence += backend->message.sequence;
	if (!--request->awaited)
		write_to(&request->client, &request->reply);
}

static void scatter(const struct sockets *sockets)
{
	static struct request requests[CONNECTIONS];

	for (int i = 0; i < CONNECTIONS; i++) {
		struct request *request = &requests[i];

		open_peer(&request->client, sockets->clients[i], on_request, request);
		for (int j = 0; j < BACKENDS; j++) {
			open_peer(&request->backends[j], sockets->backends[i][j], on_answer,
				  request);
			must(uv_timer_init(uv_default_loop(), &request->timers[j]));
		}
	}
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

const struct gateway libuv_gateway = { scatter };
