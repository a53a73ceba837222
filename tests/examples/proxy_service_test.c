/* The proxy example as a service: draining, idle clients, load and monitoring. */
#include "proxy_rig.h"

static void test_the_end_of_the_grace_period_answers_those_who_wait(void **state)
{
	int primary = begin(NEVER, GET);

	(void)state;
	server_stop(&rig.proxy);
	hear_status(rig.client, "503");
	hear_end(primary);
}

static void test_a_drain_drops_the_idle_and_finishes_the_rest(void **state)
{
	(void)state;
	rig.option = "-g" NEVER;

	int primary = begin(NEVER, GET), idle = rig.client;

	relay(primary, OK("one"));
	rig.client = connect_to(&rig.proxy);
	say(rig.client, POST);
	primary = asked(PRIMARY, POST);
	assert_ok(kill(rig.proxy.pid, SIGTERM));
	hear_end(idle);
	relay(primary, OK("two"));
	hear_end(rig.client);
}

static void test_silent_and_slow_clients_are_dropped(void **state)
{
	(void)state;
	rig.option = "-i20";
	proxy_start(NEVER, "0");
	hear_end(rig.client);

	/* Each byte comes well within the limit, but the request never ends. */
	struct pollfd slow = { connect_to(&rig.proxy), POLLIN, 0 };

	say(slow.fd, "GET /");
	while (!poll(&slow, 1, 2))
		send(slow.fd, "x", 1, MSG_NOSIGNAL);
	assert_not_asked(PRIMARY);
}

static void test_load_past_the_limit_is_shed(void **state)
{
	(void)state;
	rig.option = "-m1";

	int primary = begin(NEVER, GET), other = connect_to(&rig.proxy);

	say(other, GET);
	hear_status(other, "503");
	assert_not_asked(PRIMARY);
	relay(primary, OK("one"));
	say(rig.client, GET);
	hear(primary, GET);
}

static void test_many_clients_and_the_backend_program(void **state)
{
	static const char program[] = BUILD_DIR "/examples/backend";
	struct server slow, fast;
	int clients[32];

	(void)state;
	server_start(&slow, (const char *[]){ program, "-w", NEVER, "slow", NULL });
	server_start(&fast, (const char *[]){ program, "-w", "1", "-e", "3", "fast", NULL });
	memcpy(rig.ports[PRIMARY], slow.port, sizeof(slow.port));
	memcpy(rig.ports[BACKUP], fast.port, sizeof(fast.port));
	proxy_start("1", "0");
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = connect_to(&rig.proxy);
		say(clients[i], GET GET GET GET);
	}
	for (size_t i = 0; i < 4 * ARRAY_SIZE(clients); i++) {
		hear_status(clients[i / 4], "200");
		hear(clients[i / 4], "fast");
	}
	server_stop(&slow);
	server_stop(&fast);
}

/* The reply lasts until the next call. */
static const char *ask_monitor(const char *request)
{
	static char reply[16384];
	struct server monitor;

	memcpy(monitor.port, rig.proxy.monitor_port, sizeof(monitor.port));

	int fd = connect_to(&monitor);

	say(fd, request);
	memset(reply, 0, sizeof(reply));
	assert_true(recv(fd, reply, sizeof(reply) - 1, MSG_WAITALL) > 0);
	return reply;
}

static void test_the_monitor_shows_a_request_that_hangs(void **state)
{
	(void)state;
	rig.option = "-M0";
	proxy_start(NEVER, "0");
	say(rig.client, GET);

	int backend = asked(PRIMARY, GET);

	while (!strstr(ask_monitor("GET /tasks HTTP/1.1\r\n\r\n"),
		       " serve/connection/request/primary tag 0 waits for stream receive, fd "))
		;
	assert_non_null(
		strstr(ask_monitor("GET /metrics HTTP/1.1\r\n\r\n"),
		       "\ndagring_action_in_flight{graph=\"\",action=\"serve/request\"} 1\n"));
	assert_non_null(strstr(ask_monitor("GET /other HTTP/1.0\r\n\r\n"), "HTTP/1.1 404 "));
	relay(backend, OK("one"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		proxy_test(test_the_end_of_the_grace_period_answers_those_who_wait),
		proxy_test(test_a_drain_drops_the_idle_and_finishes_the_rest),
		proxy_test(test_silent_and_slow_clients_are_dropped),
		proxy_test(test_load_past_the_limit_is_shed),
		proxy_test(test_many_clients_and_the_backend_program),
		proxy_test(test_the_monitor_shows_a_request_that_hangs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
