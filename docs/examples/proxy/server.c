/*
 * The host's side of an embedded executor: one thread, one epoll set, and the executor's descriptor
 * as one more member of it. The loop talks to the clients, and a run answers each request.
 *
 * A client is reading a request, waiting for its run, or writing the reply. While it waits, the
 * run has the exchange to itself, and the client is not freed.
 */
#include "server.h"

#include <err.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define MAX_REQUEST (1UL << 20)
#define MAX_CLIENTS 10000
#define PATIENCE_S 60 /* for a client to send a request, or to take a reply */
#define BATCH 256

struct server {
	struct dgr_executor *executor;
	const struct dgr_graph *graph;
	uint64_t deadline_ns;
	int epoll_fd, listen_fd, signal_fd;
	time_t now_s;
	size_t vacancies; /* for more clients */
	bool backlog;	  /* connections may be waiting to be accepted */
	LIST_HEAD(, client) clients;
};

struct client {
	struct exchange exchange; /* first, so that a run's data is both */
	struct server *server;
	LIST_ENTRY(client) link;
	struct dgr_run *run;
	int fd;
	size_t sent;
	time_t since_s;
};

int exchange_reply(struct exchange *exchange, enum http_status status, const char *text)
{
	const http_parser *request = &exchange->request.parser;
	char *data;
	int size = asprintf(&data,
			    "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
			    "Connection: %s\r\n\r\n%s",
			    status, http_status_str(status), strlen(text),
			    exchange->last ? "close" : "keep-alive",
			    request->method == HTTP_HEAD ? "" : text);

	if (size < 0)
		return -ENOMEM;
	exchange->reply = (struct buffer){ data, (size_t)size, (size_t)size };
	return 0;
}

static void client_free(struct client *client)
{
	LIST_REMOVE(client, link);
	client->server->vacancies++;
	close(client->fd);
	buffer_fini(&client->exchange.request.buffer);
	buffer_fini(&client->exchange.reply);
	free(client);
}

static int refuse(struct client *client, enum http_status status)
{
	client->exchange.last = true;
	return exchange_reply(&client->exchange, status, "");
}

static dgr_done_fn run_done;

static int start_run(struct client *client)
{
	const struct server *server = client->server;
	const http_parser *request = &client->exchange.request.parser;
	const struct dgr_run_opts opts = {
		.sz = sizeof(opts),
		.data = client,
		.timeout_ns = server->deadline_ns,
		.done = run_done,
	};

	if (request->upgrade)
		return refuse(client, HTTP_STATUS_NOT_IMPLEMENTED);
	client->exchange.last = !http_should_keep_alive(request);
	if (dgr_run_start(server->executor, server->graph, &opts, &client->run) < 0)
		return refuse(client, HTTP_STATUS_SERVICE_UNAVAILABLE);
	return 0;
}

static int read_request(struct client *client)
{
	struct message *request = &client->exchange.request;
	struct buffer *buffer = &request->buffer;

	if (message_parse(request, false) < 0)
		return refuse(client, HTTP_STATUS_BAD_REQUEST);
	if (request->complete)
		return start_run(client);

	ssize_t size = buffer_reserve(buffer, MAX_REQUEST);

	if (size < 0)
		return refuse(client, size == -EMSGSIZE ? HTTP_STATUS_PAYLOAD_TOO_LARGE
							: HTTP_STATUS_SERVICE_UNAVAILABLE);
	size = recv(client->fd, buffer->data + buffer->size, (size_t)size, 0);
	if (size <= 0)
		return size ? -errno : -ENOTCONN;
	buffer->size += (size_t)size;
	return 0;
}

/* Closing with input unread would reset the connection, and could destroy the last reply. */
static int linger(const struct client *client)
{
	char ignored[4096];
	ssize_t size;

	shutdown(client->fd, SHUT_WR);
	size = recv(client->fd, ignored, sizeof(ignored), 0);
	return size > 0 ? 0 : size ? -errno : -ENOTCONN;
}

static int write_reply(struct client *client)
{
	struct exchange *exchange = &client->exchange;

	if (client->sent == exchange->reply.size)
		return linger(client);

	ssize_t size = send(client->fd, exchange->reply.data + client->sent,
			    exchange->reply.size - client->sent, MSG_NOSIGNAL);

	if (size < 0)
		return -errno;
	client->sent += (size_t)size;
	client->since_s = client->server->now_s;
	if (client->sent == exchange->reply.size && !exchange->last) {
		client->sent = 0;
		buffer_fini(&exchange->reply);
		message_begin(&exchange->request, HTTP_REQUEST);
	}
	return 0;
}

/* Clients are edge-triggered: go on until the socket would block or a run has taken over. */
static void advance(struct client *client)
{
	int err = 0;

	while (!err && !client->run)
		err = client->exchange.reply.size ? write_reply(client) : read_request(client);
	if (err && err != -EAGAIN)
		client_free(client);
}

/* Called within dgr_executor_step(), once the kernel holds none of the run's buffers. */
static void run_done(struct dgr_run *run, int status, void *data)
{
	struct client *client = data;
	enum http_status excuse = status == -ETIMEDOUT	 ? HTTP_STATUS_GATEWAY_TIMEOUT
				  : status == -ECANCELED ? HTTP_STATUS_SERVICE_UNAVAILABLE
							 : HTTP_STATUS_BAD_GATEWAY;

	dgr_run_free(run);
	client->run = NULL;
	client->since_s = client->server->now_s;
	if (client->exchange.reply.size || exchange_reply(&client->exchange, excuse, "") == 0)
		advance(client);
	else
		client_free(client);
}

static int watch(const struct server *server, int fd, uint32_t events, void *owner)
{
	struct epoll_event event = { .events = events, .data.ptr = owner };

	if (fd < 0 || epoll_ctl(server->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return -errno;
	return 0;
}

static void accept_clients(struct server *server)
{
	while (server->backlog && server->vacancies) {
		int fd = accept4(server->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0) {
			server->backlog = errno != EAGAIN;
			return;
		}

		struct client *client = calloc(1, sizeof(*client));

		if (!client || watch(server, fd, EPOLLIN | EPOLLOUT | EPOLLET, client) < 0) {
			free(client);
			close(fd);
			return;
		}
		*client = (struct client){ .server = server, .fd = fd, .since_s = server->now_s };
		message_begin(&client->exchange.request, HTTP_REQUEST);
		LIST_INSERT_HEAD(&server->clients, client, link);
		server->vacancies--;
	}
}

static void drop_clients_idle_since(struct server *server, time_t since_s)
{
	for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
		next = LIST_NEXT(client, link);
		if (!client->run && client->since_s <= since_s)
			client_free(client);
	}
}

static void keep_time(struct server *server)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (now.tv_sec != server->now_s)
		drop_clients_idle_since(server, now.tv_sec - PATIENCE_S);
	server->now_s = now.tv_sec;
}

static void client_event(struct client *client, uint32_t events)
{
	if (!client->run)
		advance(client);
	else if (events & (EPOLLERR | EPOLLHUP))
		dgr_run_cancel(client->run); /* nobody is left to hear the answer */
}

static void loop(struct server *server)
{
	for (;;) {
		struct epoll_event events[BATCH];
		int count = epoll_wait(server->epoll_fd, events, BATCH, 1000);

		for (int i = 0; i < count; i++) {
			void *owner = events[i].data.ptr;

			if (owner == &server->signal_fd)
				return;
			if (owner == &server->listen_fd)
				server->backlog = true;
			else if (owner != server->executor)
				client_event(owner, events[i].events);
		}
		/* These may free any client, so they wait until the batch has been handled. */
		keep_time(server);
		must(dgr_executor_step(server->executor, 0), "step");
		accept_clients(server);
	}
}

static int listen_on(const char *text)
{
	struct addrinfo *address = parse_address(text);
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	char host[NI_MAXHOST], port[NI_MAXSERV];
	const int on = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, address->ai_addr, &address->ai_addrlen) < 0 ||
	    getnameinfo(address->ai_addr, address->ai_addrlen, host, sizeof(host), port,
			sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		err(1, "cannot listen on %s", text);
	printf(strchr(host, ':') ? "listening on [%s]:%s\n" : "listening on %s:%s\n", host, port);
	fflush(stdout);
	freeaddrinfo(address);
	return fd;
}

/* A client's run may hold two descriptors beside the client's own, and the server needs a few. */
static size_t clients_allowed(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return MIN((MAX(limit.rlim_cur, 19) - 16) / 3, MAX_CLIENTS);
}

void serve(const char *address, const struct dgr_graph *graph, uint64_t deadline_ns)
{
	struct dgr_error error;
	const struct dgr_executor_opts opts = {
		.sz = sizeof(opts),
		.flags = DGR_EXECUTOR_EMBEDDED,
		.error = &error,
	};
	struct server server = { .graph = graph, .deadline_ns = deadline_ns };
	sigset_t signals;

	server.vacancies = clients_allowed();
	if (dgr_executor_new(&opts, &server.executor) < 0)
		errx(1, "%s", error.text);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	server.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	server.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	must(watch(&server, server.signal_fd, EPOLLIN, &server.signal_fd), "signalfd");
	must(watch(&server, dgr_executor_fd(server.executor), EPOLLIN, server.executor), "epoll");
	server.listen_fd = listen_on(address);
	must(watch(&server, server.listen_fd, EPOLLIN | EPOLLET, &server.listen_fd), "epoll");

	loop(&server);

	close(server.listen_fd);
	dgr_executor_free(server.executor); /* each run is canceled, and its client gets a 503 */
	drop_clients_idle_since(&server, server.now_s);
	close(server.signal_fd);
	close(server.epoll_fd);
}
