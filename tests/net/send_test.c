/* Writing to a stream: from many tasks, to peers that are slow or gone, and with interrupts. */
#include "support/sockets.h"
#include "support/test.h"

#include <netinet/in.h>

enum { WRITERS = 8, MESSAGES = 150, MOST_BYTES = 40000 };

struct header {
	uint32_t writer, number, size;
};

struct writer {
	struct dgr_net_stream *stream;
	struct header header;
	char body[MOST_BYTES];
};

/* Every third message is copied, if there is room for it. */
static int64_t write_next(struct dgr_task *task, int64_t result, void *arg)
{
	struct writer *writer = arg;
	struct header *header = &writer->header;

	do {
		if (result < 0 || header->number == MESSAGES)
			return result;
		header->number++;
		header->size = (header->number * 7919 + header->writer) %
			       (header->number % 10 ? 200 : MOST_BYTES);
		memcpy(writer->body, noise() + header->number, header->size);
	} while (header->number % 3 == 0 &&
		 !dgr_stream_write(writer->stream, header, sizeof(*header) + header->size));
	dgr_task_then(task, write_next, writer);
	return dgr_task_send(task, writer->stream, header, sizeof(*header) + header->size);
}

static int64_t write_messages(struct dgr_task *task, void *stream)
{
	struct writer *writer = dgr_task_alloc(task, sizeof(*writer));

	writer->stream = stream;
	writer->header.writer = dgr_task_action(task);
	return write_next(task, 0, writer);
}

static void test_messages_of_many_tasks_go_whole_and_in_order(void **state)
{
	noise();
	for (uint32_t zero_copy_size = 0; zero_copy_size <= 1000; zero_copy_size += 1000) {
		struct link link =
			link_new(*state, AF_INET, OPTS(stream, .zero_copy_size = zero_copy_size));
		struct dgr_graph *graph = graph_of(WRITERS, write_messages, link.stream);
		struct dgr_run *run = start_run(*state, graph, NULL);
		uint32_t last[WRITERS] = { 0 };
		struct header header;

		for (int i = 0; i < WRITERS * MESSAGES; i++) {
			assert_int_equal(peer_read(&link, &header, sizeof(header)), sizeof(header));
			assert_in_range(header.writer, 0, WRITERS - 1);
			assert_int_equal(header.number, ++last[header.writer]);
			peer_expect(&link, noise() + header.number, header.size);
		}
		assert_ok(finish_run(run));
		dgr_graph_free(graph);
		link_free(&link);
	}
}

static int64_t send_a_byte(struct dgr_task *task, void *stream)
{
	return dgr_task_send(task, stream, noise() + dgr_task_action(task), 1);
}

/* Returns once the socket is full. */
static void start_overfull_send(const struct link *link, struct stream_call *call)
{
	struct pollfd room = { dgr_stream_fd(link->stream), POLLOUT, 0 };

	*call = (struct stream_call){ .stream = link->stream, noise(), OVERFULL };
	call_start(link->executor, call);
	pump_until(link->executor, !poll(&room, 1, 0));
	assert_int_equal(dgr_run_poll(call->run), -EINPROGRESS);
}

static void test_a_slow_peer_makes_writers_wait(void **state)
{
	struct link link = link_new(*state, AF_INET, OPTS(stream, .buffer_limit = 10));
	struct stream_call large, flush = { .stream = link.stream, "", 0 };

	start_overfull_send(&link, &large);
	assert_ok(dgr_stream_write(link.stream, "123456", 6));
	assert_ok(dgr_stream_write(link.stream, NULL, 0));
	assert_ok(dgr_stream_write(link.stream, "789012", 6));
	assert_int_equal(dgr_stream_write(link.stream, "no", 2), -EAGAIN);
	assert_int_equal(dgr_stream_write(link.stream, NULL, 0), -EAGAIN);
	call_start(*state, &flush);
	assert_int_equal(dgr_run_poll(flush.run), -EINPROGRESS);
	peer_expect(&link, noise(), OVERFULL);
	assert_int_equal(call_finish(&large), OVERFULL);
	assert_ok(call_finish(&flush));
	assert_ok(dgr_stream_write(link.stream, "yes", 3));
	peer_expect(&link, "123456789012yes", 15);
	link_free(&link);
}

/* If the poll for room ended at once, every step would find work. */
static void test_waiting_for_a_half_closed_peer_takes_no_time(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	struct stream_call large;

	assert_ok(shutdown(link.peer, SHUT_WR));
	start_overfull_send(&link, &large);
	while (dgr_executor_step(*state, 0))
		;
	peer_expect(&link, noise(), OVERFULL);
	assert_int_equal(call_finish(&large), OVERFULL);
	link_free(&link);
}

static void test_an_interrupted_message_goes_whole_or_not_at_all(void **state)
{
	for (int family = AF_UNIX; family <= AF_INET; family++) {
		struct link link = link_new(*state, family, NULL);
		struct stream_call begun = { .stream = link.stream,
					     memcpy(malloc(OVERFULL), noise(), OVERFULL),
					     OVERFULL };
		struct stream_call timed = {
			.stream = link.stream, "never", 5, .timeout_ns = DGR_MS
		};
		struct stream_call next = { .stream = link.stream, "next", 4 };

		call_start(*state, &begun);
		peer_expect(&link, noise(), 1);
		call_start(*state, &timed);
		assert_int_equal(call_finish(&timed), -ETIMEDOUT);
		call_start(*state, &next);
		dgr_run_cancel(begun.run);
		assert_int_equal(call_finish(&begun), -ECANCELED);
		memset((void *)begun.data, 0, OVERFULL);
		peer_expect(&link, noise() + 1, OVERFULL - 1);
		peer_expect(&link, "next", 4);
		assert_int_equal(call_finish(&next), 4);
		free((void *)begun.data);
		link_free(&link);
	}
}

static int64_t cancel_own_run(struct dgr_task *task, void *arg)
{
	(void)arg;
	dgr_run_cancel(dgr_task_run(task));
	return 0;
}

/* The cancel comes after each number of steps in turn: queued, in flight, in part, and done. */
static void test_a_cancel_at_every_step(void **state)
{
	enum { SIZE = 600000 };
	static char heard[SIZE + 1];
	int64_t result = -ECANCELED;

	for (int steps = 0; result < 0; steps++) {
		struct link link = link_new(*state, AF_UNIX, NULL);
		char *message = memcpy(malloc(SIZE), noise(), SIZE);
		struct stream_call call = { .stream = link.stream, message, SIZE };
		int64_t count = 0;

		call_start(*state, &call);
		for (int i = 0; i < steps; i++) {
			ssize_t got = recv(link.peer, heard + count, 50000, MSG_DONTWAIT);

			count += got > 0 ? got : 0;
			if (dgr_executor_step(*state, 1) < 0)
				spin_for(5 * DGR_US);
		}
		dgr_run_cancel(call.run);
		result = call_finish(&call);
		memset(message, 0, SIZE);
		dgr_stream_shutdown(link.stream);
		count += peer_read(&link, heard + count, sizeof(heard) - count);
		assert_true(result == SIZE || result == -ECANCELED);
		assert_true(count == SIZE || (!count && result < 0));
		assert_ok(memcmp(heard, noise(), count));
		free(message);
		link_free(&link);
	}
}

/* The sibling runs before the worker has flushed or reaped. */
static void test_a_cancel_before_the_send_has_been_reaped(void **state)
{
	struct link link = link_new(*state, AF_UNIX, NULL);
	struct dgr_graph *graph = graph_of(1, send_a_byte, link.stream);
	char heard[2];

	noise();
	assert_int_equal(dgr_graph_add(graph, NULL, cancel_own_run, NULL), 1);

	int64_t result = finish_action(start_run(*state, graph, NULL));

	dgr_stream_shutdown(link.stream);
	assert_int_equal(peer_read(&link, heard, 2), result == 1);
	dgr_graph_free(graph);
	link_free(&link);
}

static void test_an_interrupted_zero_copy_send_resets_the_connection(void **state)
{
	struct link link = link_new(*state, AF_INET, OPTS(stream, .zero_copy_size = 1000));
	struct stream_call call;
	char *heard = test_malloc(OVERFULL + 1);

	start_overfull_send(&link, &call);
	dgr_run_cancel(call.run);
	assert_int_equal(call_finish(&call), -ECANCELED);

	/* On epoll there is no zero-copy, so it was an ordinary send. */
	bool was_reset = strcmp(dgr_executor_backend(*state), "io_uring") == 0;

	dgr_stream_shutdown(link.stream);
	assert_int_equal(peer_read(&link, heard, OVERFULL + 1),
			 was_reset ? -ECONNRESET : (int64_t)OVERFULL);
	test_free(heard);
	link_free(&link);
}

static void test_zero_copy_falls_back_on_a_unix_socket(void **state)
{
	struct link link = link_new(*state, AF_UNIX, OPTS(stream, .zero_copy_size = 1));

	assert_int_equal(link_send(&link, "hello", 5), 5);
	peer_expect(&link, "hello", 5);
	link_free(&link);
}

static void test_a_shutdown_follows_what_is_queued(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);

	assert_ok(dgr_stream_write(link.stream, noise(), OVERFULL));
	dgr_stream_shutdown(link.stream);
	assert_int_equal(dgr_stream_write(link.stream, "x", 1), -EPIPE);
	assert_int_equal(link_send(&link, "x", 1), -EPIPE);
	peer_expect(&link, noise(), OVERFULL);
	assert_ok(peer_read(&link, (char[1]){ 0 }, 1));
	peer_say(&link, "still", 5);
	link_expect(&link, "still", 5);
	link_free(&link);
}

static int64_t write_and_free(struct dgr_task *task, void *stream)
{
	int err = dgr_stream_write(stream, "goodbye", 7);

	(void)task;
	dgr_stream_free(stream);
	return err;
}

static void test_closing_sends_what_needs_no_waiting(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	char heard[8];

	assert_ok(run_action(*state, write_and_free, link.stream));
	assert_int_equal(peer_read(&link, heard, sizeof(heard)), 7);
	close(link.peer);
}

static void test_closing_on_a_peer_that_never_reads(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	struct stream_call large, behind = { .stream = link.stream, "x", 1 };
	struct pollfd end = { link.peer, POLLRDHUP, 0 };

	start_overfull_send(&link, &large);
	call_start(*state, &behind);
	dgr_stream_close(link.stream);
	assert_int_equal(call_finish(&large), -ECONNABORTED);
	assert_int_equal(call_finish(&behind), -ECONNABORTED);
	assert_int_equal(poll(&end, 1, -1), 1);
	assert_true(end.revents & POLLERR);
	link_free(&link);
}

/* Returns how many bytes of noise() have gone, once a send has timed out for lack of room. */
static size_t fill_socket(const struct link *link)
{
	struct link own_end = { .peer = dgr_stream_fd(link->stream) };

	for (size_t sent = 0, more;; sent++) {
		while ((more = peer_offer(&own_end, noise() + sent, OVERFULL - sent)))
			sent += more;

		struct stream_call call = { link->stream, noise() + sent, 1,
					    .timeout_ns = 5 * DGR_MS };

		call_start(link->executor, &call);
		if (call_finish(&call) == -ETIMEDOUT)
			return sent;
	}
}

static void test_closing_with_nothing_queued_loses_nothing_that_was_sent(void **state)
{
	struct link link = link_new(*state, AF_INET, NULL);
	size_t sent = fill_socket(&link);

	dgr_stream_close(link.stream);
	pump_until(*state, !counters_of(*state).in_flight);
	peer_expect(&link, noise(), sent);
	link_free(&link);
}

struct canceled_flush {
	struct dgr_net_stream *stream;
	struct dgr_run *sender;
};

static int64_t cancel_and_flush(struct dgr_task *task, void *arg)
{
	const struct canceled_flush *flush = arg;

	dgr_run_cancel(flush->sender);
	return dgr_task_send(task, flush->stream, NULL, 0);
}

/* The socket stays full. The cancel may find the message queued, in flight, or awaiting room. */
static void test_a_flush_does_not_wait_for_a_canceled_message(void **state)
{
	for (int steps = 0; steps < 6; steps++) {
		struct link link = link_new(*state, AF_UNIX, NULL);
		struct link own_end = { .peer = dgr_stream_fd(link.stream) };
		struct canceled_flush flush = { .stream = link.stream };

		while (peer_offer(&own_end, noise(), OVERFULL))
			;
		flush.sender = start_action(*state, send_a_byte, link.stream);
		for (int i = 0; i < steps; i++)
			dgr_executor_step(*state, 1);
		assert_ok(run_action(*state, cancel_and_flush, &flush));
		assert_int_equal(finish_run(flush.sender), -ECANCELED);
		link_free(&link);
	}
}

static int64_t send_and_free(struct dgr_task *task, void *stream)
{
	int64_t result = dgr_task_send(task, stream, "x", 1);

	dgr_stream_free(stream);
	return result;
}

static int64_t receive_and_free(struct dgr_task *task, void *stream)
{
	int64_t result = dgr_task_receive(task, stream, 1);

	dgr_stream_free(stream);
	return result;
}

static int64_t send_and_give_up(struct dgr_task *task, void *stream)
{
	return send_and_free(task, stream) == DGR_PENDING ? -EIO : 0;
}

static int64_t receive_and_give_up(struct dgr_task *task, void *stream)
{
	return receive_and_free(task, stream) == DGR_PENDING ? -EIO : 0;
}

/* The teardown finds any socket that is left open. */
static void test_a_stream_may_be_freed_before_the_callback_that_waits_returns(void **state)
{
	dgr_action_fn *const fns[] = { send_and_free, receive_and_free, send_and_give_up,
				       receive_and_give_up };

	for (size_t i = 0; i < ARRAY_SIZE(fns); i++) {
		struct link link = link_new(*state, AF_UNIX, NULL);

		assert_int_equal(run_action(*state, fns[i], link.stream),
				 i < 2 ? -ECONNABORTED : -EIO);
		close(link.peer);
	}
}

static void test_a_peer_that_goes_fails_every_writer(void **state)
{
	for (int family = AF_UNIX; family <= AF_INET; family++) {
		struct link link = link_new(*state, family, NULL);
		struct stream_call large, behind = { .stream = link.stream, "x", 1 };

		start_overfull_send(&link, &large);
		call_start(*state, &behind);
		peer_reset(&link);

		int64_t error = call_finish(&large);

		assert_true(error == -ECONNRESET || error == -EPIPE);
		assert_int_equal(call_finish(&behind), error);
		assert_int_equal(dgr_stream_write(link.stream, "x", 1), error);
		link_free(&link);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_messages_of_many_tasks_go_whole_and_in_order),
		IN_EACH_MODE(test_a_slow_peer_makes_writers_wait),
		EMBEDDED(test_waiting_for_a_half_closed_peer_takes_no_time),
		IN_EACH_MODE(test_an_interrupted_message_goes_whole_or_not_at_all),
		IN_EACH_MODE(test_a_cancel_at_every_step),
		IN_EACH_MODE(test_a_cancel_before_the_send_has_been_reaped),
		IN_EACH_MODE(test_an_interrupted_zero_copy_send_resets_the_connection),
		IN_EACH_MODE(test_zero_copy_falls_back_on_a_unix_socket),
		IN_EACH_MODE(test_a_shutdown_follows_what_is_queued),
		IN_EACH_MODE(test_closing_sends_what_needs_no_waiting),
		IN_EACH_MODE(test_closing_on_a_peer_that_never_reads),
		IN_EACH_MODE(test_closing_with_nothing_queued_loses_nothing_that_was_sent),
		EMBEDDED(test_a_flush_does_not_wait_for_a_canceled_message),
		IN_EACH_MODE(test_a_stream_may_be_freed_before_the_callback_that_waits_returns),
		IN_EACH_MODE(test_a_peer_that_goes_fails_every_writer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
