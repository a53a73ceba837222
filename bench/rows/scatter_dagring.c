/* The scatter row's gateways on streams: one worker, and a task for each client. */
#include "scatter.h"

#include <string.h>

struct call {
	struct request *request;
	struct dgr_net_stream *stream;
	unsigned answered; /* on a shared connection */
};

struct request {
	struct dgr_net_stream *client;
	struct call calls[BACKENDS];
	struct message call, reply;
	int answers;
	struct dgr_token token;
};

static struct request requests[CONNECTIONS];
static dgr_action_fn *scatter;

/* Who made each call on the shared connections, which are those of the first request. */
static struct request *callers[CONNECTIONS];
static unsigned called;

static struct message take(struct dgr_net_stream *stream)
{
	struct message message;
	const void *data;

	must(dgr_stream_peek(stream, &data));
	memcpy(&message, data, sizeof(message));
	must(dgr_stream_consume(stream, sizeof(message)));
	return message;
}

static int64_t requested(struct dgr_task *task, int64_t size, void *arg)
{
	struct request *request = arg;

	if (!must(size))
		return 0;
	request->call = take(request->client);
	request->reply.sequence = 0;
	request->answers = 0;
	return scatter(task, request);
}

static int64_t await_request(struct dgr_task *task, void *arg)
{
	const struct request *request = arg;

	dgr_task_then(task, requested, arg);
	return dgr_task_receive(task, request->client, sizeof(struct message));
}

static int64_t reply(struct dgr_task *task, int64_t result, void *arg)
{
	struct request *request = arg;

	must(result);
	must(dgr_stream_write(request->client, &request->reply, sizeof(struct message)));
	return await_request(task, request);
}

static void make_call(const struct call *call, const struct request *request)
{
	must(dgr_stream_write(call->stream, &request->call, sizeof(struct message)));
}

static int64_t await_answer(struct dgr_task *task, struct call *call, dgr_then_fn *then)
{
	dgr_task_timeout(task, CALL_TIMEOUT_NS);
	dgr_task_then(task, then, call);
	return dgr_task_receive(task, call->stream, sizeof(struct message));
}

/* The client's own task makes all the calls, and then waits for each answer in turn. */

static int64_t gather(struct dgr_task *task, int64_t size, void *arg)
{
	const struct call *call = arg;
	struct request *request = call->request;

	must(size);
	request->reply.sequence += take(call->stream).sequence;
	if (++request->answers == BACKENDS)
		return reply(task, 0, request);
	return await_answer(task, &request->calls[request->answers], gather);
}

static int64_t scatter_directly(struct dgr_task *task, void *arg)
{
	struct request *request = arg;

	for (int i = 0; i < BACKENDS; i++)
		make_call(&request->calls[i], request);
	return await_answer(task, request->calls, gather);
}

/* Each call is a subtask. */

static int64_t add_answer(struct dgr_task *task, int64_t size, void *arg)
{
	const struct call *call = arg;

	(void)task;
	must(size);
	call->request->reply.sequence += take(call->stream).sequence;
	return 0;
}

static int64_t call_backend(struct dgr_task *task, void *arg)
{
	struct call *call = arg;

	make_call(call, call->request);
	return await_answer(task, call, add_answer);
}

static int64_t scatter_to_subtasks(struct dgr_task *task, void *arg)
{
	struct request *request = arg;

	for (int i = 0; i < BACKENDS; i++)
		must(dgr_task_spawn(task, call_backend, &request->calls[i], NULL));
	dgr_task_then(task, reply, request);
	return dgr_task_join(task);
}

/* All clients share each connection, and a task of its own hands out the answers. */

static int64_t hand_out(struct dgr_task *task, int64_t size, void *arg)
{
	struct call *call = arg;

	if (size <= 0)
		return size;
	for (; size >= (int64_t)sizeof(struct message); size -= (int64_t)sizeof(struct message)) {
		struct request *request = callers[call->answered++ % CONNECTIONS];

		request->reply.sequence += take(call->stream).sequence;
		if (++request->answers == BACKENDS)
			must(dgr_token_complete(request->token, 0));
	}
	dgr_task_then(task, hand_out, call);
	return dgr_task_receive(task, call->stream, sizeof(struct message));
}

static int64_t read_answers(struct dgr_task *task, void *call)
{
	return hand_out(task, 1, call);
}

static int64_t scatter_in_pipeline(struct dgr_task *task, void *arg)
{
	struct request *request = callers[called++ % CONNECTIONS] = arg;

	for (int i = 0; i < BACKENDS; i++)
		make_call(&requests[0].calls[i], request);
	request->token = dgr_task_token(task);
	dgr_task_timeout(task, CALL_TIMEOUT_NS);
	dgr_task_then(task, reply, request);
	return DGR_PENDING;
}

static void serve(const struct sockets *sockets, dgr_action_fn *way)
{
	struct dgr_executor *executor = bench_executor(1);
	struct dgr_graph *graph;

	scatter = sockets->shared ? scatter_in_pipeline : way;
	must(dgr_graph_new(&graph));
	for (int i = 0; i < CONNECTIONS; i++) {
		struct request *request = &requests[i];

		must(dgr_stream_new(executor, sockets->clients[i], NULL, &request->client));
		must(dgr_graph_add(graph, NULL, await_request, request));
		for (int j = 0; j < BACKENDS && (!i || !sockets->shared); j++) {
			struct call *call = &request->calls[j];

			call->request = request;
			must(dgr_stream_new(executor, sockets->backends[i][j], NULL,
					    &call->stream));
			if (sockets->shared)
				must(dgr_graph_add(graph, NULL, read_answers, call));
		}
	}
	must(dgr_graph_seal(graph));
	bench_run(executor, graph, NULL);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

static void serve_directly(const struct sockets *sockets)
{
	serve(sockets, scatter_directly);
}

static void serve_with_subtasks(const struct sockets *sockets)
{
	serve(sockets, scatter_to_subtasks);
}

const struct gateway dagring_gateway = { serve_directly };
const struct gateway dagring_subtask_gateway = { serve_with_subtasks };
