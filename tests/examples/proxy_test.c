/*
 * The proxy example, over loopback. The test plays the client and both backends, so a slow backend
 * is one that it has not yet let answer, and nothing depends on speed.
 */
#include "support/test.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define NEVER "3600000"
#define GET "GET /thing HTTP/1.1\r\nHost: test\r\n\r\n"
#define POST "POST /thing HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody"
#define OK(word) "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n" word

enum { PRIMARY, BACKUP };

struct server {
	pid_t pid;
	char port[8];
	char monitor_port[8];
};

static struct {
	int listeners[2];
	char ports[2][8];
	const char *workers, *option; /* for the proxy's command line */
	struct server proxy;
	int client;
	int sockets[64], socket_count;
} rig;

static int closed_later(int fd)
{
	assert_in_range(fd, 0, INT32_MAX);
	assert_true(rig.socket_count < (int)ARRAY_SIZE(rig.sockets));
	return rig.sockets[rig.socket_count++] = fd;
}

static struct sockaddr_in loopback(const char *port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(strtol(port, NULL, 10)),
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

static int connect_to(const struct server *server)
{
	struct sockaddr_in address = loopback(server->port);
	int fd = closed_later(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

	assert_ok(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static void server_start(struct server *server, const char *const *argv)
{
	char line[128] = "";
	int out[2];

	assert_ok(pipe2(out, O_CLOEXEC));
	server->pid = fork();
	if (server->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(out[1], STDOUT_FILENO);
		execv(argv[0], (char *const *)argv);
		_exit(127);
	}
	close(out[1]);
	assert_true(read(out[0], line, sizeof(line) - 1) > 0);
	close(out[0]);
	assert_int_equal(sscanf(line, "listening on 127.0.0.1:%7s", server->port), 1);
	sscanf(line, "%*[^\n] monitoring on 127.0.0.1:%7s", server->monitor_port);
}

/* Under a sanitizer, a leak shows in the status. */
static void server_stop(struct server *server)
{
	pid_t pid = server->pid;
	int status;

	if (pid <= 0)
		return;
	server->pid = 0;
	assert_ok(kill(pid, SIGTERM));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_ok(status);
}

static void proxy_start(const char *hedge_ms, const char *deadline_ms)
{
	static const char program[] = BUILD_DIR "/examples/proxy";

	server_start(&rig.proxy, (const char *[]){ program, "-l", "0", "-w", hedge_ms, "-d",
						   deadline_ms, "-g0", rig.workers, rig.option,
						   rig.ports[PRIMARY], rig.ports[BACKUP], NULL });
	rig.client = connect_to(&rig.proxy);
}

static int set_up(void **state)
{
	guard_against_hangs();
	rig.workers = rig.option = *state;
	for (int i = PRIMARY; i <= BACKUP; i++) {
		struct sockaddr_in address = loopback("0");
		socklen_t size = sizeof(address);
		int fd = closed_later(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

		assert_ok(bind(fd, (struct sockaddr *)&address, size));
		assert_ok(listen(fd, 16));
		assert_ok(getsockname(fd, (struct sockaddr *)&address, &size));
		snprintf(rig.ports[i], sizeof(rig.ports[i]), "%d", ntohs(address.sin_port));
		rig.listeners[i] = fd;
	}
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	server_stop(&rig.proxy);
	while (rig.socket_count)
		close(rig.sockets[--rig.socket_count]);
	return 0;
}

static void say(int fd, const char *text)
{
	assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static void hear(int fd, const char *text)
{
	size_t size = strlen(text);
	char *heard = test_calloc(size + 1, 1);

	assert_int_equal(recv(fd, heard, size, MSG_WAITALL), size);
	assert_string_equal(heard, text);
	test_free(heard);
}

/* Reads the head of a response that the proxy, or the backend program, made itself. */
static void hear_status(int fd, const char *status)
{
	char head[512] = "";

	for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++)
		assert_int_equal(recv(fd, head + size, size < sizeof(head) - 1, 0), 1);
	assert_memory_equal(head + strlen("HTTP/1.1 "), status, 3);
}

static void hear_end(int fd)
{
	assert_ok(recv(fd, (char[1]){ 0 }, 1, 0));
}

/* Takes the proxy's next connection to @backend, on which it must send @request. */
static int asked(int backend, const char *request)
{
	int fd = closed_later(accept4(rig.listeners[backend], NULL, NULL, SOCK_CLOEXEC));

	hear(fd, request);
	return fd;
}

static void assert_not_asked(int backend)
{
	assert_ok(poll(&(struct pollfd){ rig.listeners[backend], POLLIN, 0 }, 1, 0));
}

static void relay(int backend_fd, const char *response)
{
	say(backend_fd, response);
	hear(rig.client, response);
}

/* Starts the proxy and sends @request. Returns the primary's end of the connection. */
static int begin(const char *hedge_ms, const char *request)
{
	proxy_start(hedge_ms, "0");
	say(rig.client, request);
	return asked(PRIMARY, request);
}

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

#define with_workers(test, option)                                                                 \
	((struct CMUnitTest){ #test " " option, test, set_up, tear_down, option })
#define proxy_test(test) with_workers(test, "-t1"), with_workers(test, "-t3")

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
		proxy_test(test_the_end_of_the_grace_period_answers_those_who_wait),
		proxy_test(test_a_drain_drops_the_idle_and_finishes_the_rest),
		proxy_test(test_silent_and_slow_clients_are_dropped),
		proxy_test(test_load_past_the_limit_is_shed),
		proxy_test(test_the_monitor_shows_a_request_that_hangs),
		proxy_test(test_many_clients_and_the_backend_program),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
