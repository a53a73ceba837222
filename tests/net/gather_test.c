/* The writes of a round share a send, but do not wait behind slow callbacks. The clock is virtual.
 */
#include "support/sockets.h"
#include "support/virtual_clock.h"
#include "support/workers.h"

#include <linux/tcp.h>
#include <netinet/in.h>

enum { COUNT = 1000 };

/* TCP_NODELAY is set, so a first send makes a segment of its own. */
static uint32_t segments_sent(const struct dgr_net_stream *stream)
{
	struct tcp_info info = { 0 };

	getsockopt(dgr_stream_fd(stream), IPPROTO_TCP, TCP_INFO, &info,
		   &(socklen_t){ sizeof(info) });
	return info.tcpi_data_segs_out;
}

static int64_t send_byte(struct dgr_task *task, void *stream)
{
	return dgr_task_send(task, stream, noise() + COUNT, 1);
}

static int64_t write_bytes(struct dgr_task *task, void *stream)
{
	for (int i = 0; i < COUNT; i++)
		if (dgr_stream_write(stream, noise() + i, 1))
			return -EIO;
	return send_byte(task, stream);
}

static void test_the_writes_of_one_callback(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);

	assert_int_equal(run_action(*state, write_bytes, link.stream), 1);
	peer_expect(&link, noise(), COUNT + 1);
	assert_int_equal(segments_sent(link.stream), 1);
	link_free(&link);
}

static int64_t write_byte(struct dgr_task *task, void *stream)
{
	(void)task;
	return dgr_stream_write(stream, "x", 1);
}

struct watch {
	struct link link;
	int arrived, sends;
};

/* Over a Unix socket, what is sent arrives at once. */
static int64_t count_and_write(struct dgr_task *task, void *arg)
{
	struct watch *watch = arg;
	int arrived = unread(watch->link.peer);

	watch->sends += arrived != watch->arrived;
	watch->arrived = arrived;
	return write_byte(task, watch->link.stream);
}

/* Returns how many sends it took for COUNT actions, none of which has begun a wait. */
static int count_sends(struct dgr_executor *executor)
{
	struct watch watch = { .link = link_new(executor, AF_UNIX, NULL) };
	char heard[COUNT];

	assert_ok(finish_run(start_once(executor, graph_of(COUNT, count_and_write, &watch), NULL)));
	assert_int_equal(peer_read(&watch.link, heard, COUNT), COUNT);
	link_free(&watch.link);
	return watch.sends;
}

static void test_the_writes_of_many_callbacks(void **state)
{
	assert_in_range(count_sends(*state), 0, COUNT / 5);
}

static int64_t look(struct dgr_task *task, void *arg)
{
	const struct link *link = arg;

	virtual_ns += *(const int64_t *)dgr_task_data(task);
	return unread(link->peer);
}

/* Returns in how many runs a write was still unsent during the next callback. */
static int count_held_back(const struct link *link, int runs, int64_t callback_ns)
{
	struct dgr_graph *graph = graph_of(1, write_byte, link->stream);
	int held_back = 0;

	assert_int_equal(dgr_graph_add(graph, NULL, look, (void *)link), 1);
	assert_ok(dgr_graph_require(graph, 1, 0));
	while (runs--) {
		struct dgr_run *run =
			start_run(link->executor, graph, OPTS(run, .data = &callback_ns));

		assert_ok(dgr_run_wait(run));
		held_back += !dgr_run_result(run, 1);
		dgr_run_free(run);
		peer_expect(link, "x", 1);
		pump_until(link->executor, !counters_of(link->executor).in_flight);
	}
	dgr_graph_free(graph);
	return held_back;
}

/* A new worker sends its first hundred entries singly. */
static void test_a_write_waits_behind_quick_callbacks_and_one_slow_one(void **state)
{
	struct link link = link_new(*state, AF_UNIX, NULL);

	count_held_back(&link, 200, 0);
	assert_int_equal(count_held_back(&link, 10, 0), 10);
	assert_int_equal(count_held_back(&link, 10, DGR_MS), 1);
	link_free(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_the_writes_of_one_callback),
		WITH_ONE_WORKER(test_the_writes_of_many_callbacks),
		WITH_ONE_WORKER(test_a_write_waits_behind_quick_callbacks_and_one_slow_one),
	};

	is_test_thread = true;
	noise();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
