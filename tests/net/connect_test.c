/* Addresses, and connecting to them. */
#include "support/sockets.h"
#include "support/test.h"

static void test_addresses_as_text(void **state)
{
	static const struct {
		const char *text, *shown; /* NULL if it is refused */
	} cases[] = {
		{ "80", "127.0.0.1:80" },
		{ "0.0.0.0:65535", "0.0.0.0:65535" },
		{ "[::0001]:443", "[::1]:443" },
		{ "[fe80::1%lo]:1", "[fe80::1%1]:1" },
		{ "[fe80::1%7]:1", "[fe80::1%7]:1" },
		{ "./a:b", "./a:b" },
		{ "@name", "@name" },
		{ "", NULL },
		{ "65536", NULL },
		{ "-1", NULL },
		{ ":80", NULL },
		{ "1.2.3.4", NULL },
		{ "1.2.3.4:", NULL },
		{ "1.2.3.4:80 ", NULL },
		{ "localhost:80", NULL },
		{ "::1:80", NULL },
		{ "[::1]", NULL },
		{ "[:80", NULL },
		{ "[]:80", NULL },
		{ "[::1%no-such]:80", NULL },
	};
	struct dgr_address address;
	char text[2 * DGR_ADDRESS_SIZE] = "";

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (dgr_address_parse(cases[i].text, &address) != (cases[i].shown ? 0 : -EINVAL))
			fail_msg("'%s' was judged wrongly", cases[i].text);
		if (!cases[i].shown)
			continue;
		assert_int_equal(dgr_address_format(&address, text, sizeof(text)),
				 strlen(cases[i].shown));
		assert_string_equal(text, cases[i].shown);
	}
	memset(text, '/', 107);
	assert_ok(dgr_address_parse(text, &address));
	assert_int_equal(dgr_address_format(&address, NULL, 0), 107);
	text[107] = '/';
	assert_int_equal(dgr_address_parse(text, &address), -ENAMETOOLONG);
	assert_int_equal(dgr_address_format(&(struct dgr_address){ 0 }, NULL, 0), -EAFNOSUPPORT);
}

struct dialing {
	struct dgr_address address;
	struct dgr_net_stream *stream;
};

static int64_t connect_to(struct dgr_task *task, void *arg)
{
	struct dialing *dialing = arg;

	return dgr_task_connect(task, &dialing->address, NULL, &dialing->stream);
}

static void talk_over(struct dgr_executor *executor, const char *text)
{
	struct dialing dialing;

	assert_ok(dgr_address_parse(text, &dialing.address));

	int listener = dgr_address_listen(&dialing.address);

	if (text[0] == '[' && (listener == -EAFNOSUPPORT || listener == -EADDRNOTAVAIL))
		skip_because("the host has no IPv6 on loopback");
	assert_int_equal(dgr_address_listen(&dialing.address), -EADDRINUSE);
	assert_ok(run_action(executor, connect_to, &dialing));
	assert_int_equal(poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, -1), 1);

	struct link link = { executor, dialing.stream, accept(listener, NULL, NULL) };

	assert_int_equal(link_send(&link, "ping", 4), 4);
	peer_expect(&link, "ping", 4);
	peer_say(&link, "pong", 4);
	link_expect(&link, "pong", 4);
	link_free(&link);
	close(listener);
	dialing.stream = NULL;
	assert_int_equal(run_action(executor, connect_to, &dialing), -ECONNREFUSED);
	assert_null(dialing.stream);
}

static void test_ipv4(void **state)
{
	talk_over(*state, "127.0.0.1:0");
}

static void test_ipv6(void **state)
{
	talk_over(*state, "[::1]:0");
}

static void test_unix(void **state)
{
	char name[64];

	snprintf(name, sizeof(name), "@dagring-test-%d", getpid());
	talk_over(*state, name);
}

static int64_t connect_briefly(struct dgr_task *task, void *dialing)
{
	dgr_task_timeout(task, 5 * DGR_MS);
	return connect_to(task, dialing);
}

static int64_t connect_and_give_up(struct dgr_task *task, void *dialing)
{
	return connect_to(task, dialing) == DGR_PENDING ? -EIO : 0;
}

/* A listener whose backlog is full ignores further connections. The teardown finds any leak. */
static void test_connecting_is_interrupted(void **state)
{
	struct dialing dialing = { 0 };
	int listener = listen_at("0", &dialing.address);

	assert_ok(listen(listener, 0));

	int filler = dial(&dialing.address);

	assert_int_equal(poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, -1), 1);
	assert_int_equal(run_action(*state, connect_briefly, &dialing), -ETIMEDOUT);
	assert_int_equal(run_action(*state, connect_and_give_up, &dialing), -EIO);

	struct dgr_run *run = start_action(*state, connect_to, &dialing);

	pump_until(*state, counters_of(*state).in_flight);
	dgr_run_cancel(run);
	assert_int_equal(finish_action(run), -ECANCELED);
	assert_null(dialing.stream);
	assert_ok(close(filler) | close(listener));
	assert_int_equal(run_action(*state, connect_to, &(struct dialing){ 0 }), -EAFNOSUPPORT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_addresses_as_text),
		IN_EACH_MODE(test_ipv4),
		IN_EACH_MODE(test_ipv6),
		IN_EACH_MODE(test_unix),
		IN_EACH_MODE(test_connecting_is_interrupted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
