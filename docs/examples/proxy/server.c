/*
 * A connection's task goes round four waits: for the next request to begin, for the last one's
 * handler to end, for room behind its reply, and for the rest of the request. So it is listening to
 * the client while a handler works, and a reset cancels that.
 */
#include "server.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_REQUEST (1UL << 20)

void exchange_answer(struct exchange *exchange, const void *reply, size_t size, bool keep_alive)
{
	if (atomic_exchange(&exchange->answered, true))
		return;
	exchange->last = dgr_stream_write(exchange->client, reply, size) < 0 || !keep_alive;
	if (exchange->last)
		dgr_stream_shutdown(exchange->client);
}

static void reply(struct exchange *exchange, enum http_status status, const char *text)
{
	const http_parser *request = &exchange->request.parser;
	bool keep_alive = !exchange->last && http_should_keep_alive(request);
	char data[512];
	int size = snprintf(data, sizeof(data),
			    "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			    "Connection: %s\r\n\r\n%.256s",
			    status, http_status_str(status), strnlen(text, 256),
			    keep_alive ? "keep-alive" : "close",
			    request->method == HTTP_HEAD ? "" : text);

	exchange_answer(exchange, data, (size_t)size, keep_alive);
}

int exchange_end(struct exchange *exchange, enum http_status status, const char *text)
{
	if (!exchange->answered)
		reply(exchange, status, text);
	free((void *)exchange->request.data);
	exchange->server->requests--;
	return 0;
}

static dgr_then_fn request_begun;

static int64_t await_request(struct dgr_task *task, struct exchange *exchange)
{
	dgr_task_timeout(task, exchange->server->idle_ns);
	dgr_task_until_shutdown(task);
	dgr_task_then(task, request_begun, exchange);
	return dgr_task_receive(task, exchange->client, 1);
}

static void start_handler(struct dgr_task *task, struct exchange *exchange)
{
	struct server *server = exchange->server;
	const struct dgr_spawn_opts opts = { .sz = sizeof(opts),
					     .name = "request",
					     .timeout_ns = server->deadline_ns };
	struct message *request = &exchange->request;
	void *copy = malloc(request->size);

	request->data = copy ? memcpy(copy, request->data, request->size) : NULL;
	dgr_stream_consume(exchange->client, request->size);
	if (++server->requests > server->most_requests || !copy ||
	    dgr_task_spawn(task, server->handler, exchange, &opts) < 0)
		exchange_end(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "");
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * DGR_SECOND + (uint64_t)now.tv_nsec;
}

static int64_t read_request(struct dgr_task *task, int64_t received, void *arg)
{
	struct exchange *exchange = arg;
	struct message *request = &exchange->request;
	int err = message_parse(request, exchange->client, received, MAX_REQUEST);

	/* One limit for all of the request, or a client could stay for ever by sending slowly. */
	if (!err && !request->complete) {
		uint64_t time_ns = now_ns();

		if (!exchange->request_end_ns)
			exchange->request_end_ns = time_ns + exchange->server->idle_ns;
		dgr_task_timeout(task, MAX(exchange->request_end_ns, time_ns) - time_ns);
		dgr_task_then(task, read_request, exchange);
		return dgr_task_receive(task, exchange->client, request->size + 1);
	}
	exchange->last = err || request->parser.upgrade;
	if (exchange->last)
		reply(exchange,
		      !err		  ? HTTP_STATUS_NOT_IMPLEMENTED
		      : err == -EMSGSIZE  ? HTTP_STATUS_PAYLOAD_TOO_LARGE
		      : err == -ETIMEDOUT ? HTTP_STATUS_REQUEST_TIMEOUT
					  : HTTP_STATUS_BAD_REQUEST,
		      "");
	else
		start_handler(task, exchange);
	return await_request(task, exchange);
}

static int64_t reply_sent(struct dgr_task *task, int64_t result, void *arg)
{
	struct exchange *exchange = arg;

	if (result < 0 || exchange->awaited <= 0)
		return result;
	/* Closing with input unread would reset the connection, and could destroy the last reply.
	 */
	if (exchange->last) {
		dgr_stream_consume(exchange->client, (size_t)exchange->awaited);
		return await_request(task, exchange);
	}
	message_begin(&exchange->request, HTTP_REQUEST);
	exchange->request_end_ns = 0;
	exchange->answered = false;
	return read_request(task, exchange->awaited, exchange);
}

/* A handler that found no memory to start in has not answered. Before the end, all is sent. */
static int64_t handler_ended(struct dgr_task *task, int64_t result, void *arg)
{
	struct exchange *exchange = arg;

	if (result == -ENOMEM)
		exchange_end(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "");
	if (exchange->awaited > 0 && dgr_stream_write(exchange->client, NULL, 0) == 0)
		return reply_sent(task, 0, exchange);
	dgr_task_timeout(task, exchange->server->idle_ns);
	dgr_task_then(task, reply_sent, exchange);
	return dgr_task_send(task, exchange->client, NULL, 0);
}

static int64_t request_begun(struct dgr_task *task, int64_t result, void *arg)
{
	struct exchange *exchange = arg;

	if (result < 0 && result != -ETIMEDOUT && result != -ESHUTDOWN)
		return result;
	exchange->awaited = result;
	dgr_task_then(task, handler_ended, exchange);
	return dgr_task_join(task);
}

static int64_t converse(struct dgr_task *task, void *client)
{
	struct exchange *exchange = dgr_task_alloc(task, sizeof(*exchange));

	if (!exchange)
		return -ENOMEM;
	*exchange = (struct exchange){ .server = dgr_task_data(task), .client = client };
	return await_request(task, exchange);
}

static int64_t accept_clients(struct dgr_task *task, void *arg)
{
	const struct server *server = arg;
	const struct dgr_serve_opts opts = { .sz = sizeof(opts), .limit = server->most_clients };

	return dgr_task_serve(task, server->fd, converse, &opts);
}

static void stopped(struct dgr_run *run, int status, void *data)
{
	(void)data;
	if (status == DGR_FAILED)
		errx(1, "cannot accept: %s", dgr_strerror(dgr_run_result(run, 0)));
}

static void start_listening(struct server *server, struct dgr_executor *executor, const char *name,
			    const char *verb)
{
	const struct dgr_run_opts opts = { sizeof(opts), .data = server, .done = stopped };
	char address[DGR_ADDRESS_SIZE];
	struct dgr_graph *graph;

	server->executor = executor;
	dgr_address_format(&server->address, address, sizeof(address));
	server->fd = must(dgr_address_listen(&server->address), address);
	must(dgr_graph_new(&graph), "graph");
	must(dgr_graph_add(graph, name, accept_clients, server), "graph");
	must(dgr_graph_seal(graph), "graph");
	must(dgr_run_start(executor, graph, &opts, NULL), "run");
	dgr_graph_free(graph);
	dgr_address_format(&server->address, address, sizeof(address));
	printf("%s on %s\n", verb, address);
}

void serve(struct server *server)
{
	struct dgr_error error;
	struct dgr_executor_opts opts = { sizeof(opts), .workers = server->workers,
					  .error = &error };
	rlim_t reserved = 16 + 4 * (rlim_t)server->workers;
	struct dgr_executor *executor;
	struct rlimit files;
	sigset_t signals;

	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* A request may take two descriptors beside its client's, and each worker has a few. */
	server->most_clients = (MAX(files.rlim_max, reserved + 3) - reserved) / 3;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (dgr_executor_new(&opts, &executor) < 0)
		errx(1, "%s", error.text);

	start_listening(server, executor, "serve", "listening");
	if (server->monitor)
		start_listening(server->monitor, executor, "monitor", "monitoring");
	fflush(stdout);

	sigwait(&signals, &(int){ 0 });
	dgr_executor_shutdown(executor, server->grace_ns);
	dgr_executor_free(executor);
	for (; server; server = server->monitor)
		close(server->fd);
}
