/* Whichever allocation or system call fails, a connection gives the right bytes or an error. */
#include "inject/sweep.h"
#include "support/sockets.h"

/* More than one buffer holds. */
#define SIZE 40000

struct scene {
	struct dgr_address address;
	struct dgr_net_stream *stream;
	int listener;
};

static int64_t echo(struct dgr_task *task, int64_t size, void *stream)
{
	const void *data;

	if (size <= 0)
		return size;
	dgr_stream_peek(stream, &data);
	return dgr_task_send(task, stream, data, size);
}

static int64_t connected(struct dgr_task *task, void *stream)
{
	dgr_task_then(task, echo, stream);
	return dgr_task_receive(task, stream, SIZE);
}

static int64_t serve(struct dgr_task *task, void *arg)
{
	const struct scene *scene = arg;

	return dgr_task_serve(task, scene->listener, connected, NULL);
}

static int64_t ask(struct dgr_task *task, int64_t err, void *arg)
{
	const struct scene *scene = arg;

	if (err || (err = dgr_stream_write(scene->stream, noise(), SIZE)))
		return err;
	return dgr_task_receive(task, scene->stream, SIZE);
}

static int64_t call(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	dgr_task_then(task, ask, scene);
	return dgr_task_connect(task, &scene->address, NULL, &scene->stream);
}

static bool has_ended(struct dgr_run *run)
{
	return dgr_run_poll(run) != -EINPROGRESS;
}

static void an_echo(struct dgr_executor *executor)
{
	struct scene scene = { 0 };
	struct dgr_graph *serving = graph_of(1, serve, &scene),
			 *calling = graph_of(1, call, &scene);
	struct dgr_run *server = NULL, *client = NULL;
	const void *data;

	scene.listener = listen_at("0", &scene.address);
	noise();
	assert_ok(dgr_graph_seal(serving) | dgr_graph_seal(calling));
	start_failing();
	INSIST(dgr_run_start(executor, serving, NULL, &server));
	INSIST(dgr_run_start(executor, calling, NULL, &client));
	/* A listener waits a shortage out, so that has to end. */
	pump_until(executor, has_ended(client) || first_failure());
	stop_failing();
	pump_until(executor, has_ended(client) || has_ended(server));
	if (has_ended(server))
		dgr_run_cancel(client);

	int64_t result = finish_action(client);

	if (result > 0) {
		assert_int_equal(dgr_stream_peek(scene.stream, &data), SIZE);
		assert_memory_equal(data, noise(), SIZE);
	} else {
		assert_non_null(first_failure());
		assert_true(!result || result == -ECONNRESET || result == -ECANCELED ||
			    was_injected(result));
	}
	dgr_stream_free(scene.stream);
	dgr_run_cancel(server);
	result = finish_action(server);
	assert_true(result == -ECANCELED || was_injected(result));
	close(scene.listener);
	dgr_graph_free(serving);
	dgr_graph_free(calling);
}

static void a_poller(struct dgr_executor *executor)
{
	struct dgr_poller *poller = NULL;

	(void)executor;
	start_failing();
	INSIST(dgr_poller_new(&poller));
	dgr_poller_free(poller);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SWEEP_ONCE(an_echo),
		SWEEP_ONCE(a_poller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
