/*
 * Connect, send and receive. A continuation gets every completion, a cancel's too, so each path
 * ends in finish(). That is how the loser of a race gives up its connection.
 */
#include "fetch.h"

#define MAX_RESPONSE (64UL << 20)

struct call {
	struct exchange *exchange;
	struct backend *backend;
	struct dgr_net_stream *stream;
	bool reused;
	struct message response;
};

struct dgr_net_stream *take_idle(struct backend *backend)
{
	struct dgr_net_stream *stream;

	pthread_mutex_lock(&backend->lock);
	stream = backend->idle_count ? backend->idle[--backend->idle_count] : NULL;
	pthread_mutex_unlock(&backend->lock);
	return stream;
}

static bool keep_idle(struct backend *backend, struct dgr_net_stream *stream)
{
	bool kept;

	pthread_mutex_lock(&backend->lock);
	if ((kept = backend->idle_count < MAX_IDLE))
		backend->idle[backend->idle_count++] = stream;
	pthread_mutex_unlock(&backend->lock);
	return kept;
}

bool is_repeatable(const struct exchange *exchange)
{
	unsigned int method = exchange->request.parser.method;

	return method == HTTP_GET || method == HTTP_HEAD || method == HTTP_OPTIONS;
}

static int64_t connect_anew(struct dgr_task *task, struct call *call);

static int64_t finish(struct dgr_task *task, struct call *call, int64_t result)
{
	const struct message *response = &call->response;
	bool keep_alive = result >= 0 && http_should_keep_alive(&call->exchange->request.parser) &&
			  http_should_keep_alive(&response->parser);

	if (result >= 0) {
		exchange_answer(call->exchange, response->data, response->size, keep_alive);
		dgr_stream_consume(call->stream, response->size);
	}
	if (!keep_alive || !is_repeatable(call->exchange) ||
	    !keep_idle(call->backend, call->stream))
		dgr_stream_free(call->stream);
	/* A backend may close an idle connection at any moment. */
	if (result < 0 && call->reused && !response->data && !dgr_task_canceled(task))
		return connect_anew(task, call);
	return result;
}

static int64_t read_response(struct dgr_task *task, int64_t received, void *arg)
{
	struct call *call = arg;
	int err = message_parse(&call->response, call->stream, received, MAX_RESPONSE);

	if (err || call->response.complete)
		return finish(task, call, err);
	dgr_task_then(task, read_response, call);
	return dgr_task_receive(task, call->stream, call->response.size + 1);
}

static int64_t send_request(struct dgr_task *task, int64_t connected, void *arg)
{
	struct call *call = arg;
	const struct message *request = &call->exchange->request;

	if (connected < 0)
		return connected;
	message_begin(&call->response, HTTP_RESPONSE);
	call->response.answers_head = request->parser.method == HTTP_HEAD;

	int err = dgr_stream_write(call->stream, request->data, request->size);

	if (err)
		return finish(task, call, err);
	dgr_task_then(task, read_response, call);
	return dgr_task_receive(task, call->stream, 1);
}

static int64_t connect_anew(struct dgr_task *task, struct call *call)
{
	call->reused = false;
	dgr_task_then(task, send_request, call);
	return dgr_task_connect(task, &call->backend->address, NULL, &call->stream);
}

static int64_t begin(struct dgr_task *task, void *arg)
{
	struct call *call = arg;
	const void *unasked;

	/* Only a request that could be sent again takes the risk of an old connection. */
	while (is_repeatable(call->exchange) && (call->stream = take_idle(call->backend))) {
		call->reused = dgr_stream_peek(call->stream, &unasked) == -EAGAIN;
		if (call->reused)
			return send_request(task, 0, call);
		dgr_stream_free(call->stream); /* the backend has hung up, or said too much */
	}
	return connect_anew(task, call);
}

int fetch(struct dgr_task *task, struct exchange *exchange, struct backend *backend)
{
	const struct dgr_spawn_opts opts = { sizeof(opts), DGR_SPAWN_KEEP, .name = backend->name };
	struct call *call = dgr_task_alloc(task, sizeof(*call));

	if (!call)
		return -ENOMEM;
	*call = (struct call){ .exchange = exchange, .backend = backend };
	return dgr_task_spawn(task, begin, call, &opts);
}
