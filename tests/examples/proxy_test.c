/* The proxy example, request by request: hedging, failures, deadlines and HTTP's framing. */
#include "proxy_rig.h"

static void test_a_prompt_primary_serves_alone_on_one_connection(void **state)
{
	int primary = begin(NEVER, GET);

	(void)state;
	for (int i = 0; i < 100; i++) {
		relay(primary, OK("one"));
		say(rig.client, GET);
		hear(primary, GET);
	}
	assert_not_asked(BACKUP);
}

static void test_the_first_answer_wins_and_the_loser_is_dropped(void **state)
{
	(void)state;
	proxy_start("1", "0");
	for (int winner = PRIMARY, fds[2] = { -1, -1 }; winner <= BACKUP; winner++) {
		say(rig.client, GET);
		if (winner == PRIMARY)
			fds[PRIMARY] = asked(PRIMARY, GET);
		else
			hear(fds[PRIMARY], GET);
		fds[BACKUP] = asked(BACKUP, GET);
		relay(fds[winner], OK("won"));
		hear_end(fds[!winner]);
	}
}

static void test_a_failed_primary_brings_in_the_backup_at_once(void **state)
{
	int primary = begin(NEVER, GET);

	(void)state;
	say(primary, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut");
	shutdown(primary, SHUT_WR);
	relay(asked(BACKUP, GET), OK("two"));
}

static void test_two_failures_give_502(void **state)
{
	(void)state;
	shutdown(rig.listeners[BACKUP], SHUT_RDWR);
	say(begin(NEVER, GET), "this is not HTTP\r\n");
	hear_status(rig.client, "502");
}

static void test_the_deadline_gives_504(void **state)
{
	(void)state;
	proxy_start("1", "30");
	for (int i = 0; i < 2; i++) {
		say(rig.client, GET);
		hear_status(rig.client, "504");
	}
}

static void test_a_post_is_sent_only_once(void **state)
{
	(void)state;
	relay(begin("0", POST), OK("one"));
	say(rig.client, POST);
	shutdown(asked(PRIMARY, POST), SHUT_WR);
	hear_status(rig.client, "502");
	assert_not_asked(PRIMARY);
	assert_not_asked(BACKUP);
}

static void test_a_stale_connection_is_replaced(void **state)
{
	int primary = begin(NEVER, GET);

	(void)state;
	relay(primary, OK("one"));
	say(rig.client, GET);
	hear(primary, GET);
	shutdown(primary, SHUT_WR);
	relay(asked(PRIMARY, GET), OK("two"));
}

static void test_bytes_past_a_response_reach_nobody(void **state)
{
	(void)state;
	say(begin(NEVER, GET), OK("one") OK("bad"));
	hear(rig.client, OK("one"));
	say(rig.client, GET);
	relay(asked(PRIMARY, GET), OK("two"));
}

static void test_each_way_that_a_response_ends(void **state)
{
	static const char *const cases[][2] = {
		{ GET, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n" },
		{ GET, "HTTP/1.1 304 Not Modified\r\nContent-Length: 3\r\n\r\n" },
		{ GET, "HTTP/1.1 103 Early Hints\r\n\r\n" OK("one") },
		{ "HEAD / HTTP/1.1\r\n\r\n", OK("") },
	};
	static const char until_closed[] = "HTTP/1.0 200 OK\r\n\r\nall the rest";
	int primary = begin(NEVER, GET);

	(void)state;
	/* All pipelined behind the first, and the client then closes its half. */
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		say(rig.client, cases[i][0]);
	say(rig.client, GET);
	shutdown(rig.client, SHUT_WR);
	relay(primary, OK("one"));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		hear(primary, cases[i][0]);
		relay(primary, cases[i][1]);
	}
	hear(primary, GET);
	say(primary, until_closed);
	shutdown(primary, SHUT_WR);
	hear(rig.client, until_closed);
	hear_end(rig.client);
}

/* @head, then a Content-Length and that many letters. */
static char *with_body(const char *head, size_t size)
{
	char *text = test_calloc(size + 100, 1);
	char *body = text + sprintf(text, "%s\r\nContent-Length: %zu\r\n\r\n", head, size);

	for (size_t i = 0; i < size; i++)
		body[i] = (char)('a' + i % 23);
	return text;
}

static void test_large_messages_pass_whole(void **state)
{
	char *request = with_body("PUT / HTTP/1.1", 1000000);
	char *response = with_body("HTTP/1.1 200 OK", 8 << 20);

	(void)state;
	relay(begin(NEVER, request), response);
	test_free(request);
	test_free(response);
}

static void test_bad_requests_are_refused(void **state)
{
	char *too_large = with_body("PUT / HTTP/1.1", 2 << 20);
	const char *const cases[][2] = {
		{ "hello there\r\n", "400" },
		{ "PUT / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		  "400" },
		{ "GET / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", "501" },
		{ too_large, "413" },
	};

	(void)state;
	proxy_start(NEVER, "0");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int client = connect_to(&rig.proxy);

		say(client, cases[i][0]);
		hear_status(client, cases[i][1]);
		hear_end(client);
	}
	assert_not_asked(PRIMARY);
	test_free(too_large);
}

static void test_a_client_that_resets_cancels_its_request(void **state)
{
	int primary = begin(NEVER, GET);
	const struct sockaddr disconnect = { .sa_family = AF_UNSPEC };

	(void)state;
	assert_ok(connect(rig.client, &disconnect, sizeof(disconnect)));
	hear_end(primary);
	assert_not_asked(BACKUP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		proxy_test(test_a_prompt_primary_serves_alone_on_one_connection),
		proxy_test(test_the_first_answer_wins_and_the_loser_is_dropped),
		proxy_test(test_a_failed_primary_brings_in_the_backup_at_once),
		proxy_test(test_two_failures_give_502),
		proxy_test(test_the_deadline_gives_504),
		proxy_test(test_a_post_is_sent_only_once),
		proxy_test(test_a_stale_connection_is_replaced),
		proxy_test(test_bytes_past_a_response_reach_nobody),
		proxy_test(test_each_way_that_a_response_ends),
		proxy_test(test_large_messages_pass_whole),
		proxy_test(test_bad_requests_are_refused),
		proxy_test(test_a_client_that_resets_cancels_its_request),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
