/*
 * Connect, send and receive, as a chain of continuations on the ring.
 *
 * A continuation gets every completion, a cancel's too, so each path ends in finish(). That is how
 * the loser of a race gives up its connection and its buffer.
 */
#include "fetch.h"

#include <netinet/tcp.h>
#include <unistd.h>

#define MAX_RESPONSE (64UL << 20)

struct call {
	struct backend *backend;
	int fd;
	bool reused;
	struct message response;
};

bool is_repeatable(const struct exchange *exchange)
{
	unsigned int method = exchange->request.parser.method;

	return method == HTTP_GET || method == HTTP_HEAD || method == HTTP_OPTIONS;
}

static int64_t connect_anew(struct dgr_task *task, struct call *call);

static int64_t finish(struct dgr_task *task, struct call *call, int64_t result)
{
	struct exchange *exchange = dgr_task_data(task);
	struct backend *backend = call->backend;
	struct message *response = &call->response;
	bool keep_alive =
		result >= 0 && !exchange->last && http_should_keep_alive(&response->parser);

	/* Bytes past the response would be taken for the answer to somebody else's request. */
	if (keep_alive && response->size == response->buffer.size && is_repeatable(exchange) &&
	    backend->idle_count < MAX_IDLE)
		backend->idle[backend->idle_count++] = call->fd;
	else
		close(call->fd);

	/* A backend may close an idle connection at any moment. */
	if (result < 0 && call->reused && !response->buffer.size && !dgr_task_canceled(task))
		return connect_anew(task, call);

	if (result < 0 || exchange->reply.size) {
		buffer_fini(&response->buffer);
		return result;
	}
	exchange->reply = response->buffer;
	exchange->reply.size = response->size;
	exchange->last = !keep_alive;
	return dgr_task_emit(task, "answered");
}

static dgr_then_fn received;

static int64_t receive(struct dgr_task *task, int64_t result, void *arg)
{
	struct call *call = arg;
	struct buffer *buffer = &call->response.buffer;
	int64_t room = result < 0 ? result : buffer_reserve(buffer, MAX_RESPONSE);

	if (room < 0)
		return finish(task, call, room);
	io_uring_prep_recv(dgr_task_sqe(task), call->fd, buffer->data + buffer->size, (size_t)room,
			   0);
	dgr_task_then(task, received, call);
	return DGR_PENDING;
}

static int64_t received(struct dgr_task *task, int64_t size, void *arg)
{
	struct call *call = arg;

	if (size < 0)
		return finish(task, call, size);
	call->response.buffer.size += (size_t)size;

	int err = message_parse(&call->response, size == 0);

	return call->response.complete ? finish(task, call, 0) : receive(task, err, call);
}

static int64_t send_request(struct dgr_task *task, int64_t result, void *arg)
{
	const struct exchange *exchange = dgr_task_data(task);
	struct call *call = arg;

	if (result < 0)
		return finish(task, call, result);
	message_begin(&call->response, HTTP_RESPONSE);
	call->response.answers_head = exchange->request.parser.method == HTTP_HEAD;
	dgr_task_then(task, receive, call);
	result = dgr_task_write_all(task, call->fd, exchange->request.buffer.data,
				    exchange->request.size, -1, NULL);
	return result == DGR_PENDING ? result : finish(task, call, result);
}

static int64_t connect_anew(struct dgr_task *task, struct call *call)
{
	const struct addrinfo *address = call->backend->address;
	const int on = 1;

	call->reused = false;
	call->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (call->fd < 0)
		return finish(task, call, -errno);
	setsockopt(call->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	io_uring_prep_connect(dgr_task_sqe(task), call->fd, address->ai_addr, address->ai_addrlen);
	dgr_task_then(task, send_request, call);
	return DGR_PENDING;
}

int64_t fetch(struct dgr_task *task, void *arg)
{
	struct backend *backend = arg;
	struct call *call = dgr_task_alloc(task, sizeof(*call));
	char byte;

	if (!call)
		return -ENOMEM;
	call->backend = backend;
	/* Only a request that could be sent again takes the risk of an old connection. */
	while (is_repeatable(dgr_task_data(task)) && backend->idle_count) {
		call->fd = backend->idle[--backend->idle_count];
		call->reused = recv(call->fd, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN;
		if (call->reused)
			return send_request(task, 0, call);
		close(call->fd); /* the backend has hung up, or said something unasked */
	}
	return connect_anew(task, call);
}

void backend_fini(struct backend *backend)
{
	while (backend->idle_count)
		close(backend->idle[--backend->idle_count]);
	freeaddrinfo(backend->address);
}
