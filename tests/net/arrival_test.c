/*
 * What arrives while no worker is looking, and so comes as one event. A read may stop short of the
 * whole, and no second event then tells of the rest.
 */
#include "io/buffers.h"
#include "support/sockets.h"
#include "support/test.h"
#include <linux/net_tstamp.h>

/* A stream that has been receiving, and has nothing left. Its executor works only when stepped. */
static struct link quiet_link(struct dgr_executor *executor, int family,
			      const struct dgr_stream_opts *opts)
{
	struct link link = link_new(executor, family, opts);

	for (int i = 0; i < 3; i++) {
		peer_say(&link, "x", 1);
		link_expect(&link, "x", 1);
	}
	return link;
}

static void send_now(const struct link *link, const void *data, size_t size, int flags)
{
	assert_int_equal(send(link->peer, data, size, flags | MSG_DONTWAIT), size);
}

static void await_event(const struct link *link, short events)
{
	assert_int_equal(poll(&(struct pollfd){ dgr_stream_fd(link->stream), events, 0 }, 1, -1),
			 1);
}

static void await_bytes(const struct link *link, int size)
{
	while (unread(dgr_stream_fd(link->stream)) < size)
		sched_yield();
}

static void test_data_and_the_end(void **state)
{
	for (int family = AF_UNIX; family <= AF_INET; family++) {
		struct link link = quiet_link(*state, family, NULL);

		send_now(&link, "last", 4, 0);
		assert_ok(shutdown(link.peer, SHUT_WR));
		await_event(&link, POLLRDHUP);
		link_expect(&link, "last", 4);
		assert_ok(link_receive(&link, 1));
		link_free(&link);
	}
}

static void test_data_and_a_reset(void **state)
{
	struct link link = quiet_link(*state, AF_INET, NULL);

	send_now(&link, "last", 4, 0);
	peer_reset(&link);
	await_event(&link, 0);
	link_expect(&link, "last", 4);
	assert_int_equal(link_receive(&link, 1), -ECONNRESET);
	link_free(&link);
}

static void test_data_around_an_urgent_byte(void **state)
{
	struct link link = quiet_link(*state, AF_INET, NULL);

	send_now(&link, "ab!", 3, MSG_OOB);
	send_now(&link, "cd", 2, 0);
	await_event(&link, POLLPRI);
	link_expect(&link, "abcd", 4);
	link_free(&link);
}

static void test_data_around_a_passed_descriptor(void **state)
{
	struct link link = quiet_link(*state, AF_UNIX, NULL);
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ "ab", 2 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	rights->cmsg_len = CMSG_LEN(sizeof(int));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), &link.peer, sizeof(int));
	assert_int_equal(sendmsg(link.peer, &message, 0), 2);
	send_now(&link, "cd", 2, 0);
	link_expect(&link, "abcd", 4);
	link_free(&link);
}

static void test_more_than_one_turn_takes(void **state)
{
	enum { SIZE = IO_BUFFER_SIZE + 1 };
	struct link link = quiet_link(*state, AF_INET, OPTS(stream, .buffer_limit = 100));
	struct stream_call call = { .stream = link.stream, .size = SIZE };

	call_start(*state, &call);
	send_now(&link, noise(), SIZE, 0);
	await_bytes(&link, SIZE);
	assert_int_equal(call_finish(&call), SIZE);
	link_expect(&link, noise(), SIZE);
	link_free(&link);
}

static void test_data_for_more_streams_than_there_are_buffers(void **state)
{
	struct link links[IO_BUFFER_SLOTS + 10];

	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		links[i] = quiet_link(*state, AF_INET, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		send_now(&links[i], noise() + i, 8, 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		link_expect(&links[i], noise() + i, 8);
		link_free(&links[i]);
	}
}

/* A timestamp in the error queue makes a socket report POLLERR for ever, with nothing to read. */
static void test_a_lasting_event_lets_the_worker_rest(void **state)
{
	struct link link = quiet_link(*state, AF_INET, NULL);
	int stamps = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;

	assert_ok(setsockopt(dgr_stream_fd(link.stream), SOL_SOCKET, SO_TIMESTAMPING, &stamps,
			     sizeof(stamps)));
	assert_int_equal(link_send(&link, "x", 1), 1);
	await_event(&link, 0);
	for (int round = 0; round < 2; round++) {
		for (int step = 0; step < 5; step++)
			dgr_executor_step(*state, 0);
		assert_ok(poll(&(struct pollfd){ dgr_executor_fd(*state), POLLIN, 0 }, 1, 0));
		send_now(&link, "y", 1, 0);
		link_expect(&link, "y", 1);
	}
	link_free(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_data_and_the_end),
		EMBEDDED(test_data_and_a_reset),
		EMBEDDED(test_data_around_an_urgent_byte),
		EMBEDDED(test_data_around_a_passed_descriptor),
		EMBEDDED(test_more_than_one_turn_takes),
		EMBEDDED(test_data_for_more_streams_than_there_are_buffers),
		EMBEDDED(test_a_lasting_event_lets_the_worker_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
