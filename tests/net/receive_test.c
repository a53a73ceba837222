/* Reading a stream: in place, in pieces of any size, to each kind of end, and under pressure. */
#include "io/buffers.h"
#include "support/sockets.h"
#include "support/test.h"
#include <netinet/in.h>
#include <netinet/tcp.h>

static void test_a_parser_consumes_part_in_place(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	const void *first, *rest;

	assert_int_equal(dgr_stream_peek(link.stream, &first), -EAGAIN);
	peer_say(&link, "one two", 7);
	assert_int_equal(link_receive(&link, 7), 7);
	assert_int_equal(dgr_stream_peek(link.stream, &first), 7);
	assert_ok(dgr_stream_consume(link.stream, 4));
	assert_int_equal(dgr_stream_consume(link.stream, 4), -EINVAL);
	assert_int_equal(link_receive(&link, 1), 3);

	/* What comes meanwhile moves nothing. */
	peer_say(&link, " three", 6);
	pump_until(*state, !unread(dgr_stream_fd(link.stream)));
	assert_int_equal(dgr_stream_peek(link.stream, &rest), 3);
	assert_ptr_equal(rest, (const char *)first + 4);
	link_expect(&link, "two three", 9);
	assert_int_equal(dgr_stream_peek(link.stream, &first), -EAGAIN);
	link_free(&link);
}

static void test_bytes_that_come_one_at_a_time(void **state)
{
	enum { SIZE = 3 * IO_BUFFER_SLOTS };

	for (int family = AF_UNIX; family <= AF_INET; family++) {
		struct link link = link_new(*state, family, NULL);
		struct stream_call whole = { .stream = link.stream, .size = SIZE / 2 };

		call_start(*state, &whole);
		for (int i = 0; i < SIZE / 2; i++) {
			assert_int_equal(dgr_run_poll(whole.run), -EINPROGRESS);
			peer_say(&link, noise() + i, 1);
			pump_until(*state, !unread(dgr_stream_fd(link.stream)));
		}
		assert_int_equal(call_finish(&whole), SIZE / 2);
		for (int i = SIZE / 2; i < SIZE; i++) {
			peer_say(&link, noise() + i, 1);
			assert_int_equal(link_receive(&link, i + 1), i + 1);
		}
		link_expect(&link, noise(), SIZE);
		link_free(&link);
	}
}

static void test_a_message_may_be_larger_than_the_limit(void **state)
{
	struct link link = link_new(*state, AF_INET, OPTS(stream, .buffer_limit = 1));
	struct stream_call call = { .stream = link.stream, .size = OVERFULL };

	call_start(*state, &call);
	peer_say(&link, noise(), OVERFULL);
	assert_int_equal(call_finish(&call), OVERFULL);
	link_expect(&link, noise(), OVERFULL);
	link_free(&link);
}

static void test_a_half_close_leaves_the_rest_to_see_and_the_way_back_open(void **state)
{
	for (int family = AF_UNIX; family <= AF_INET; family++) {
		for (int early = 0; early < 2; early++) {
			struct link link = link_new(*state, family, NULL);
			struct stream_call call = { .stream = link.stream, .size = 100 };
			const void *data;

			if (early)
				call_start(*state, &call);
			peer_say(&link, "short", 5);
			assert_ok(shutdown(link.peer, SHUT_WR));
			assert_ok(early ? call_finish(&call) : link_receive(&link, 100));
			link_expect(&link, "short", 5);
			assert_ok(link_receive(&link, 1));
			assert_ok(dgr_stream_peek(link.stream, &data));
			assert_int_equal(link_send(&link, "reply", 5), 5);
			peer_expect(&link, "reply", 5);
			link_free(&link);
		}
	}
}

static void test_a_reset_is_an_error_whoever_meets_it_first(void **state)
{
	for (int sends = 0; sends < 2; sends++) {
		struct link link = link_new(*state, AF_INET, NULL);

		peer_reset(&link);
		assert_int_equal(poll(&(struct pollfd){ dgr_stream_fd(link.stream), 0, 0 }, 1, -1),
				 1);
		if (sends)
			assert_int_equal(link_send(&link, "x", 1), -ECONNRESET);
		assert_int_equal(link_receive(&link, 1), -ECONNRESET);
		assert_int_equal(link_receive(&link, 1), -ECONNRESET);
		assert_int_equal(link_send(&link, "x", 1), sends ? -ECONNRESET : -EPIPE);
		link_free(&link);
	}
}

/* The peer takes nothing, so the kernel gives up on the connection, and tells the send. */
static void test_a_connection_that_has_timed_out_has_not_ended(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);

	assert_ok(setsockopt(dgr_stream_fd(link.stream), IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ 1 },
			     sizeof(int)));
	assert_int_equal(link_send(&link, noise(), OVERFULL), -ETIMEDOUT);
	assert_int_equal(link_receive(&link, 1), -ETIMEDOUT);
	link_free(&link);
}

struct late_sender {
	struct link link;
	atomic_int step;
};

static int64_t write_a_byte(struct dgr_task *task, void *arg)
{
	(void)task;
	return dgr_stream_write(((struct late_sender *)arg)->link.stream, "x", 1);
}

/* The send is made just before this call, and its result is not looked at until afterwards. */
static void keep_the_worker(struct dgr_run *run, int status, void *arg)
{
	struct late_sender *sender = arg;

	(void)run;
	(void)status;
	sender->step++;
	wait_for_count(&sender->step, 2);
}

static void test_a_reset_that_a_send_has_met_and_not_yet_reported(void **state)
{
	struct late_sender sender = { link_new(*state, AF_INET, NULL), 0 };
	struct pollfd reset = { dgr_stream_fd(sender.link.stream), 0, 0 };
	struct stream_call call = { .stream = sender.link.stream, .size = 1 };
	struct dgr_graph *graph = graph_of(1, write_a_byte, &sender);

	peer_reset(&sender.link);
	assert_int_equal(poll(&reset, 1, -1), 1);

	struct dgr_run *run =
		start_run(*state, graph, OPTS(run, .done = keep_the_worker, .data = &sender));

	wait_for_count(&sender.step, 1);
	assert_int_equal(poll(&reset, 1, 0), 1);
	assert_false(reset.revents & POLLERR);
	call_start(*state, &call);
	/* The other worker reaps the receive before it has ended two more runs. */
	for (int i = 0; i < 2; i++)
		assert_ok(run_action(*state, sleep_briefly, NULL));
	sender.step++;
	assert_int_equal(call_finish(&call), -ECONNRESET);
	assert_ok(finish_run(run));
	link_free(&sender.link);
	dgr_graph_free(graph);
}

static void test_a_timeout_or_a_cancel_loses_no_byte(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	struct stream_call timed = { .stream = link.stream, .size = 6, .timeout_ns = DGR_MS };
	struct stream_call canceled = { .stream = link.stream, .size = 6 };

	peer_say(&link, "ab", 2);
	call_start(*state, &timed);
	assert_int_equal(call_finish(&timed), -ETIMEDOUT);
	call_start(*state, &canceled);
	peer_say(&link, "cd", 2);
	dgr_run_cancel(canceled.run);
	assert_int_equal(call_finish(&canceled), -ECANCELED);
	peer_say(&link, "ef", 2);
	link_expect(&link, "abcdef", 6);
	link_free(&link);
}

static void test_a_cancel_that_races_with_data(void **state)
{
	struct link link = link_new(*state, AF_UNIX, NULL);

	for (int i = 0; i < 300; i++) {
		struct stream_call call = { .stream = link.stream, .size = 1 };

		call_start(*state, &call);
		if (i % 2)
			dgr_run_cancel(call.run);
		peer_say(&link, noise() + i, 1);
		spin_for(i * 100ULL);
		dgr_run_cancel(call.run);

		int64_t result = call_finish(&call);

		assert_true(result == 1 || result == -ECANCELED);
		link_expect(&link, noise() + i, 1);
	}
	link_free(&link);
}

/* Sends until the stream has stopped receiving and the socket is full. Returns how much went. */
static size_t flood(const struct link *link)
{
	size_t sent = peer_offer(link, noise(), 1), more;

	assert_int_equal(link_receive(link, 1), 1);
	do {
		pump(link->executor);
		sent += more = peer_offer(link, noise() + sent, OVERFULL - sent);
		assert_true(sent < OVERFULL);
	} while (more || counters_of(link->executor).in_flight);
	return sent;
}

static void test_slow_readers_stop_their_own_receiving_alone(void **state)
{
	/* Together they hold more buffers than a worker provides. */
	enum { LIMIT = 512 << 10, SLOW = IO_BUFFER_SLOTS * IO_BUFFER_SIZE / LIMIT + 2 };
	struct link slow[SLOW], brisk = link_new(*state, AF_INET, NULL);
	size_t sent[SLOW];

	for (int i = 0; i < SLOW; i++) {
		slow[i] = link_new(*state, AF_UNIX, OPTS(stream, .buffer_limit = LIMIT));
		sent[i] = flood(&slow[i]);
		assert_true(sent[i] >= LIMIT);
	}
	peer_say(&brisk, "hello", 5);
	link_expect(&brisk, "hello", 5);
	for (int i = 0; i < SLOW; i++) {
		for (size_t at = 0; at < sent[i]; at += 10000)
			link_expect(&slow[i], noise() + at, MIN(10000, sent[i] - at));
		link_free(&slow[i]);
	}
	link_free(&brisk);
}

struct crowd {
	struct link links[3 * IO_BUFFER_SLOTS];
	atomic_int waiting;
};

static int64_t receive_in_crowd(struct dgr_task *task, void *arg)
{
	struct crowd *crowd = arg;

	crowd->waiting++;
	return dgr_task_receive(task, crowd->links[dgr_task_action(task)].stream, 8);
}

/* The worker is kept here, so that it finds all the data at once. */
static int64_t speak_to_crowd(struct dgr_task *task, void *arg)
{
	struct crowd *crowd = arg;

	(void)task;
	for (size_t i = 0; i < ARRAY_SIZE(crowd->links); i++)
		if (send(crowd->links[i].peer, noise() + i, 8, 0) != 8)
			return -EIO;
	return 0;
}

static void test_more_streams_get_data_at_once_than_there_are_buffers(void **state)
{
	struct crowd crowd = { .waiting = 0 };
	const int count = ARRAY_SIZE(crowd.links);
	struct dgr_graph *graph = graph_of(count, receive_in_crowd, &crowd);

	noise();
	for (int i = 0; i < count; i++)
		crowd.links[i] = link_new(*state, AF_UNIX, NULL);

	struct dgr_run *run = start_run(*state, graph, NULL);

	pump_until(*state, crowd.waiting == count);
	assert_ok(run_action(*state, speak_to_crowd, &crowd));
	assert_ok(finish_run(run));
	for (int i = 0; i < count; i++) {
		link_expect(&crowd.links[i], noise() + i, 8);
		link_free(&crowd.links[i]);
	}
	dgr_graph_free(graph);
}

static void test_closing_ends_the_wait_and_the_peer_sees_it(void **state)
{
	for (int family = AF_UNIX; family <= AF_INET; family++) {
		for (int frees = 0; frees < 2; frees++) {
			struct link link = link_new(*state, family, NULL);
			struct stream_call call = { .stream = link.stream, .size = 1 };

			call_start(*state, &call);
			pump_until(*state, counters_of(*state).in_flight);
			if (frees)
				dgr_stream_free(link.stream);
			else
				dgr_stream_close(link.stream);
			/* No worker is needed for that. */
			assert_ok(recv(link.peer, (char[1]){ 0 }, 1, 0));
			assert_int_equal(call_finish(&call), -ECONNABORTED);
			if (frees)
				link.stream = NULL;
			else
				assert_int_equal(link_receive(&link, 1), -ECONNABORTED);
			link_free(&link);
			pump_until(*state, !counters_of(*state).in_flight);
		}
	}
}

static void test_a_stream_may_outlive_its_executor(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	const void *data;

	peer_say(&link, "kept", 4);
	assert_int_equal(link_receive(&link, 4), 4);
	assert_ok(dgr_stream_write(link.stream, noise(), OVERFULL));
	dgr_executor_free(*state);
	*state = NULL;
	assert_int_equal(dgr_stream_peek(link.stream, &data), 4);
	assert_memory_equal(data, "kept", 4);
	assert_int_equal(dgr_stream_write(link.stream, "x", 1), -ECONNABORTED);
	link_free(&link);
}

static void test_misuse_is_refused(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	struct stream_call first = { .stream = link.stream, .size = 1 };
	struct dgr_executor *other;
	struct dgr_address address;
	struct dgr_net_stream *stream;
	int pipes[2], listener = listen_at("0", &address), udp = socket(AF_INET, SOCK_DGRAM, 0);

	assert_ok(pipe(pipes));
	assert_int_equal(dgr_stream_new(*state, -1, NULL, &stream), -EBADF);
	assert_int_equal(dgr_stream_new(*state, pipes[0], NULL, &stream), -ENOTSOCK);
	assert_int_equal(dgr_stream_new(*state, listener, NULL, &stream), -EPROTOTYPE);
	assert_int_equal(dgr_stream_new(*state, udp, NULL, &stream), -EPROTOTYPE);
	assert_int_equal(dgr_stream_new(NULL, link.peer, NULL, &stream), -EINVAL);
	assert_ok(close(pipes[0]) | close(pipes[1]) | close(listener) | close(udp));

	assert_int_equal(link_receive(&link, 0), -EINVAL);
	assert_int_equal(dgr_stream_peek(link.stream, NULL), -EINVAL);
	assert_int_equal(dgr_stream_write(link.stream, NULL, 1), -EINVAL);
	assert_int_equal(dgr_stream_fd(NULL), -EINVAL);
	assert_ok(dgr_executor_new(OPTS(executor, .workers = 1), &other));
	assert_int_equal(link_receive(&(struct link){ other, link.stream, -1 }, 1), -EINVAL);
	assert_int_equal(link_send(&(struct link){ other, link.stream, -1 }, "x", 1), -EINVAL);
	dgr_executor_free(other);

	call_start(*state, &first);
	pump_until(*state, counters_of(*state).in_flight);
	assert_int_equal(link_receive(&link, 1), -EBUSY);
	peer_say(&link, "x", 1);
	assert_int_equal(call_finish(&first), 1);
	link_free(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_parser_consumes_part_in_place),
		IN_EACH_MODE(test_bytes_that_come_one_at_a_time),
		IN_EACH_MODE(test_a_message_may_be_larger_than_the_limit),
		IN_EACH_MODE(test_a_half_close_leaves_the_rest_to_see_and_the_way_back_open),
		IN_EACH_MODE(test_a_reset_is_an_error_whoever_meets_it_first),
		EMBEDDED(test_a_connection_that_has_timed_out_has_not_ended),
		WITH_TWO_WORKERS(test_a_reset_that_a_send_has_met_and_not_yet_reported),
		IN_EACH_MODE(test_a_timeout_or_a_cancel_loses_no_byte),
		IN_EACH_MODE(test_a_cancel_that_races_with_data),
		IN_EACH_MODE(test_slow_readers_stop_their_own_receiving_alone),
		IN_EACH_MODE(test_more_streams_get_data_at_once_than_there_are_buffers),
		IN_EACH_MODE(test_closing_ends_the_wait_and_the_peer_sees_it),
		IN_EACH_MODE(test_a_stream_may_outlive_its_executor),
		IN_EACH_MODE(test_misuse_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
