/* The writes of a round share a send, but do not wait behind slow callbacks. The clock is virtual.
 */
#include "support/sockets.h"
#include "support/virtual_clock.h"
#include "support/workers.h"

#include <linux/tcp.h>
#include <netinet/in.h>

enum { COUNT = 1000 };

/* TCP_NODELAY is set, so each send makes a segment. */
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

/* Returns how many sends it took for COUNT actions that alternate between two callbacks. */
static uint32_t count_sends(struct dgr_executor *executor)
{
	struct link link = link_new(executor, AF_INET, NULL);
	struct dgr_graph *graph = new_graph();
	char heard[COUNT];

	for (int i = 0; i < COUNT; i++)
		assert_int_equal(
			dgr_graph_add(graph, NULL, i % 2 ? write_byte : send_byte, link.stream), i);
	assert_ok(finish_run(start_once(executor, graph, NULL)));
	assert_int_equal(peer_read(&link, heard, COUNT), COUNT);

	uint32_t sends = segments_sent(link.stream);

	link_free(&link);
	return sends;
}

/* A new worker sends its first hundred entries singly. */
static void test_the_writes_of_different_callbacks(void **state)
{
	count_sends(*state);
	assert_in_range(count_sends(*state), 1, COUNT / 20);
}

static int64_t look_and_be_slow(struct dgr_task *task, void *arg)
{
	const struct link *link = arg;

	(void)task;
	virtual_ns += DGR_MS;
	return unread(link->peer);
}

static void test_a_write_waits_behind_a_slow_callback_only_once(void **state)
{
	struct link link = link_new(*state, AF_UNIX, NULL);
	struct dgr_graph *graph = graph_of(1, write_byte, link.stream);
	int held_back = 0;

	assert_int_equal(dgr_graph_add(graph, NULL, look_and_be_slow, &link), 1);
	assert_ok(dgr_graph_require(graph, 1, 0));
	count_sends(*state);
	for (int i = 0; i < 10; i++) {
		struct dgr_run *run = start_run(*state, graph, NULL);

		assert_ok(dgr_run_wait(run));
		held_back += !dgr_run_result(run, 1);
		dgr_run_free(run);
		peer_expect(&link, "x", 1);
	}
	assert_in_range(held_back, 0, 1);
	dgr_graph_free(graph);
	link_free(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_the_writes_of_one_callback),
		WITH_ONE_WORKER(test_the_writes_of_different_callbacks),
		WITH_ONE_WORKER(test_a_write_waits_behind_a_slow_callback_only_once),
	};

	is_test_thread = true;
	noise();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
