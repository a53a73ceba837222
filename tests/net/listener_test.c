/* Serving connections: on every worker, up to a limit, without descriptors, and to each end. */
#include "support/sockets.h"
#include "support/test.h"

#include <sys/param.h>
#include <sys/resource.h>

struct server {
	struct dgr_executor *executor;
	struct dgr_address address;
	struct dgr_serve_opts opts;
	dgr_action_fn *fn;
	uint64_t timeout_ns;
	struct dgr_run *run;
	int fd;
	atomic_int begun, ended, by_worker[4];
};

static int64_t echo_received(struct dgr_task *task, int64_t size, void *stream)
{
	struct server *server = dgr_task_data(task);
	const void *data;

	if (size <= 0) {
		server->ended++;
		return size;
	}
	if ((size = dgr_stream_peek(stream, &data)) > 0 &&
	    (dgr_stream_write(stream, data, size) || dgr_stream_consume(stream, size)))
		return -EIO;
	dgr_task_then(task, echo_received, stream);
	return dgr_task_receive(task, stream, 1);
}

static int64_t echo(struct dgr_task *task, void *stream)
{
	struct server *server = dgr_task_data(task);

	server->by_worker[dgr_task_worker(task)]++;
	server->begun++;
	return echo_received(task, 1, stream);
}

static int64_t serve(struct dgr_task *task, void *arg)
{
	struct server *server = arg;

	if (server->timeout_ns)
		dgr_task_timeout(task, server->timeout_ns);
	return dgr_task_serve(task, server->fd, server->fn, &server->opts);
}

static void server_init(struct server *server, struct dgr_executor *executor, uint64_t limit)
{
	*server = (struct server){ .executor = executor,
				   .opts = { .sz = sizeof(server->opts), .limit = limit },
				   .fn = echo };
	server->fd = listen_at("0", &server->address);
}

static void server_start(struct server *server)
{
	server->run = start_action(server->executor, serve, server);
}

static void server_stop(struct server *server)
{
	dgr_run_cancel(server->run);
	assert_int_equal(finish_action(server->run), -ECANCELED);
	assert_int_equal(server->ended, server->begun);
	close(server->fd);
}

static struct link client_of(const struct server *server)
{
	return (struct link){ server->executor, NULL, dial(&server->address) };
}

static void expect_echo(const struct link *client)
{
	peer_say(client, "hello", 5);
	peer_expect(client, "hello", 5);
}

static void expect_end(struct link *client)
{
	assert_ok(peer_read(client, (char[1]){ 0 }, 1));
	link_free(client);
}

static void test_connections_are_spread_and_end_with_their_listener(void **state)
{
	int workers = (int)counters_of(*state).workers, moved = 0;
	struct link clients[40];
	struct server server;

	server_init(&server, *state, 0);
	server_start(&server);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = client_of(&server);
		expect_echo(&clients[i]);
	}
	/* Each gets its share, less those stolen: one a steal, as one was queued at a time. */
	for (int i = 0; i < workers; i++)
		moved += MAX((int)ARRAY_SIZE(clients) / workers - server.by_worker[i], 0);
	assert_in_range(moved, 0, counters_of(*state).steals);
	server_stop(&server);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		expect_end(&clients[i]);
}

/* With the larger limit the accept is multishot at first, and the burst is all there before it. */
static void test_no_more_are_served_than_the_limit(void **state)
{
	for (int limit = 2; limit <= 200; limit *= 100) {
		struct link clients[203];
		struct server server;

		server_init(&server, *state, limit);
		for (int i = 0; i < limit + 3; i++)
			clients[i] = client_of(&server);
		server_start(&server);
		for (int gone = 0; gone < 3; gone++) {
			for (int i = gone; i < limit + gone; i += limit - 1)
				expect_echo(&clients[i]);
			pump_until(*state, server.begun >= limit + gone);
			assert_int_equal(server.begun, limit + gone);
			if (limit == 2)
				assert_int_equal(
					poll(&(struct pollfd){ server.fd, POLLIN, 0 }, 1, 0), 1);
			if (gone == 2)
				server_stop(&server);
			link_free(&clients[gone]);
		}
		for (int i = 3; i < limit + 3; i++)
			link_free(&clients[i]);
	}
}

static void test_a_connection_that_fails_harms_no_other(void **state)
{
	struct server server;

	server_init(&server, *state, 1);

	struct link early = client_of(&server), first = client_of(&server);

	peer_reset(&early);
	server_start(&server);
	expect_echo(&first);
	peer_reset(&first);

	struct link last = client_of(&server);

	expect_echo(&last);
	server_stop(&server);
	expect_end(&last);
}

static void test_running_out_of_descriptors_is_waited_out(void **state)
{
	struct pollfd work = { dgr_executor_fd(*state), POLLIN, 0 };
	struct rlimit saved, none;
	struct server server;

	server_init(&server, *state, 0);

	struct link client = client_of(&server);

	assert_ok(getrlimit(RLIMIT_NOFILE, &saved));
	none = (struct rlimit){ 3, saved.rlim_max };
	assert_ok(setrlimit(RLIMIT_NOFILE, &none));
	server_start(&server);

	/* A listener that spun would give every step work to do. */
	for (int round = 0; round < 2; round++) {
		assert_int_equal(poll(&work, 1, -1), 1);
		while (dgr_executor_step(*state, 0))
			;
	}
	assert_ok(setrlimit(RLIMIT_NOFILE, &saved));
	assert_int_equal(server.begun, 0);
	expect_echo(&client);
	server_stop(&server);
	expect_end(&client);
}

static int64_t greet(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_send(task, dgr_task_data(task), "hi", 2);
}

static void test_each_connection_may_get_a_run(void **state)
{
	struct dgr_graph *graph = chain_of(2, greet, NULL);
	struct server server;

	assert_ok(dgr_graph_seal(graph));
	server_init(&server, *state, 0);
	server.fn = NULL;
	server.opts.graph = graph;
	server_start(&server);
	for (int i = 0; i < 10; i++) {
		struct link client = client_of(&server);

		peer_expect(&client, "hihi", 4);
		expect_end(&client);
	}
	server_stop(&server);
	dgr_graph_free(graph);
}

static void test_connections_outlast_the_end_of_accepting(void **state)
{
	for (int times_out = 0; times_out < 2; times_out++) {
		struct server server;

		server_init(&server, *state, 0);
		server.timeout_ns = times_out ? 20 * DGR_MS : 0;

		struct link client = client_of(&server);

		server_start(&server);
		pump_until(*state, server.begun || dgr_run_poll(server.run) != -EINPROGRESS);
		if (server.begun) { /* or else the time ran out first */
			expect_echo(&client);
			if (!times_out)
				assert_ok(shutdown(server.fd, SHUT_RDWR));
			pump_until(*state, counters_of(*state).in_flight == 1);
			expect_echo(&client);
			assert_int_equal(dgr_run_poll(server.run), -EINPROGRESS);
			peer_reset(&client);
		}
		link_free(&client);
		assert_int_equal(finish_action(server.run), times_out ? -ETIMEDOUT : -EINVAL);
		close(server.fd);
	}
}

static int64_t say_goodbye(struct dgr_task *task, int64_t result, void *stream)
{
	return result == -ESHUTDOWN ? dgr_task_send(task, stream, "bye", 3) : -EIO;
}

static int64_t await_shutdown(struct dgr_task *task, void *stream)
{
	((struct server *)dgr_task_data(task))->begun++;
	dgr_task_until_shutdown(task);
	dgr_task_then(task, say_goodbye, stream);
	return dgr_task_receive(task, stream, 1);
}

static void test_a_shutdown_stops_accepting_and_lets_connections_finish(void **state)
{
	struct server server;

	server_init(&server, *state, 0);
	server.fn = await_shutdown;
	server_start(&server);

	struct link client = client_of(&server);

	pump_until(*state, server.begun);
	assert_ok(dgr_executor_shutdown(*state, HOUR_NS));
	assert_ok(finish_action(server.run));
	peer_expect(&client, "bye", 3);
	expect_end(&client);
	close(server.fd);
}

/* The teardown finds any socket that is left open. */
static void test_a_cancel_at_every_step(void **state)
{
	for (int steps = 0; steps < 40; steps++) {
		struct link clients[4];
		struct server server;

		server_init(&server, *state, steps % 2 ? 2 : 0);
		for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
			clients[i] = client_of(&server);
			peer_say(&clients[i], "x", 1);
		}
		server_start(&server);
		for (int i = 0; i < steps / 2; i++)
			if (dgr_executor_step(*state, 1) < 0)
				spin_for(10 * DGR_US);
		dgr_run_cancel(server.run);
		assert_int_equal(finish_run(server.run), -ECANCELED);
		assert_int_equal(server.ended, server.begun);
		close(server.fd);
		for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
			int64_t count = peer_read(&clients[i], (char[2]){ 0 }, 2);

			assert_true(count == 0 || count == 1 || count == -ECONNRESET);
			link_free(&clients[i]);
		}
	}
}

static int64_t serve_and_give_up(struct dgr_task *task, void *server)
{
	return serve(task, server) == DGR_PENDING ? -EIO : 0;
}

static void test_misuse_is_refused(void **state)
{
	struct dgr_graph *unsealed = new_graph();
	struct server server;

	server_init(&server, *state, 0);
	assert_int_equal(run_action(*state, serve_and_give_up, &server), -EIO);
	server.opts.graph = unsealed;
	assert_int_equal(run_action(*state, serve, &server), -EINVAL);
	server.fn = NULL;
	assert_int_equal(run_action(*state, serve, &server), -EINVAL);
	server.opts.graph = NULL;
	assert_int_equal(run_action(*state, serve, &server), -EINVAL);
	server.fn = echo;
	assert_ok(shutdown(server.fd, SHUT_RDWR));
	assert_int_equal(run_action(*state, serve, &server), -EPROTOTYPE);
	close(server.fd);
	assert_int_equal(run_action(*state, serve, &server), -EBADF);
	dgr_graph_free(unsealed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_connections_are_spread_and_end_with_their_listener),
		IN_EACH_MODE(test_no_more_are_served_than_the_limit),
		IN_EACH_MODE(test_a_connection_that_fails_harms_no_other),
		EMBEDDED(test_running_out_of_descriptors_is_waited_out),
		IN_EACH_MODE(test_each_connection_may_get_a_run),
		IN_EACH_MODE(test_connections_outlast_the_end_of_accepting),
		IN_EACH_MODE(test_a_shutdown_stops_accepting_and_lets_connections_finish),
		IN_EACH_MODE(test_a_cancel_at_every_step),
		EMBEDDED(test_misuse_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
