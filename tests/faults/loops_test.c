/* A task that starts one kind of wait again and again, each complete at once, can be stopped. */
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>

enum kind {
	ENTRY,
	READ_ALL,
	WRITE_ALL,
	SLEEP,
	BLOCKING,
	TOKEN,
	EMPTY_CHILD,
	CHILD,
	PROCESS,
	EMPTY_JOIN,
	JOIN,
	JOIN_NEXT,
	CHANNEL,
	CLOSED_CHANNEL,
	RECEIVE,
	SEND,
	POLL,
	WAIT_TIMEOUT,
	KINDS
};

enum stop { CANCEL, ABORT, ACTION_TIMEOUT, RUN_TIMEOUT, STOPS };

struct loop {
	enum kind kind;
	bool in_subtask;
	atomic_int turns;
	int zero;
	char byte;
	struct dgr_graph *empty, *child;
	struct dgr_channel *open, *closed;
	struct dgr_net_stream *stream; /* with a byte that is never consumed */
	struct dgr_poller *poller;
	struct pollfd event;
};

static int64_t start_wait(struct dgr_task *task, struct loop *loop)
{
	switch (loop->kind) {
	case ENTRY:
		return ring_nop(task, NULL);
	case READ_ALL:
		return dgr_task_read_all(task, loop->zero, &loop->byte, 1, -1, NULL);
	case WRITE_ALL:
		return dgr_task_write_all(task, loop->zero, &loop->byte, 0, -1, NULL);
	case SLEEP:
		return dgr_task_sleep(task, 0);
	case BLOCKING:
		return succeed_aside(task, NULL);
	case TOKEN:
		dgr_token_complete(dgr_task_token(task), 0);
		return DGR_PENDING;
	case EMPTY_CHILD:
	case CHILD:
		return dgr_task_child(task, loop->kind == CHILD ? loop->child : loop->empty, NULL);
	case PROCESS:
		return dgr_task_process(
			task, OPTS(process, .argv = (const char *const[]){ "true", NULL }));
	case EMPTY_JOIN:
		return dgr_task_join(task);
	case JOIN:
		dgr_task_spawn(task, succeed, NULL, NULL);
		return dgr_task_join(task);
	case JOIN_NEXT:
		return dgr_task_spawn(task, succeed, NULL, OPTS(spawn, .flags = DGR_SPAWN_KEEP))
			       ?: dgr_task_join_next(task, NULL);
	case CHANNEL:
		return loop->turns % 2 ? dgr_task_channel_receive(task, loop->open, &loop->byte, 1)
				       : dgr_task_channel_send(task, loop->open, "x");
	case CLOSED_CHANNEL:
		return dgr_task_channel_receive(task, loop->closed, &loop->byte, 1);
	case RECEIVE:
		return dgr_task_receive(task, loop->stream, 1);
	case SEND:
		return dgr_task_send(task, loop->stream, "", 0);
	case POLL:
		return dgr_task_poll(task, loop->poller, &loop->event, 1);
	default:
		dgr_task_timeout(task, 0);
		return dgr_task_sleep(task, HOUR_NS);
	}
}

static int64_t turn(struct dgr_task *task, int64_t result, void *arg)
{
	struct loop *loop = arg;
	bool expected = result >= 0 || (loop->kind == WAIT_TIMEOUT && result == -ETIMEDOUT &&
					(!dgr_task_canceled(task) || dgr_task_time_left(task)));

	if (!expected)
		return result;
	dgr_task_then(task, turn, loop);
	result = start_wait(task, loop);
	loop->turns++;
	return result;
}

static int64_t first_turn(struct dgr_task *task, void *loop)
{
	return turn(task, 0, loop);
}

static int64_t begin(struct dgr_task *task, void *arg)
{
	const struct loop *loop = arg;

	return loop->in_subtask ? dgr_task_spawn(task, first_turn, arg, NULL)
				: first_turn(task, arg);
}

static int64_t stop_loop(struct dgr_executor *executor, struct loop *loop, enum stop stop)
{
	struct dgr_graph *graph = graph_of(1, begin, loop);

	loop->turns = 0;
	assert_ok(dgr_channel_new(executor, 1, 1, &loop->open));
	assert_ok(dgr_action_set_timeout(graph, 0, stop == ACTION_TIMEOUT ? DGR_MS : 0));

	struct dgr_run *run = start_run(
		executor, graph, OPTS(run, .timeout_ns = stop == RUN_TIMEOUT ? 2 * DGR_MS : 0));

	if (stop == CANCEL || stop == ABORT) {
		pump_until(executor, loop->turns > 3);
		(stop == CANCEL ? dgr_run_cancel : dgr_run_abort)(run);
	}

	int status = dgr_run_wait(run);
	int64_t result = stop == RUN_TIMEOUT ? status : dgr_run_result(run, 0);

	dgr_run_free(run);
	dgr_graph_free(graph);
	dgr_channel_free(loop->open);
	return result;
}

static void test_each_loop_obeys_each_stop(void **state)
{
	struct loop loop = { .zero = open("/dev/zero", O_RDWR | O_CLOEXEC),
			     .empty = new_graph(),
			     .child = graph_of(1, succeed, NULL) };
	int ends[2];

	open_pair(ends);
	assert_int_equal(write(ends[1], "x", 1), 1);
	assert_ok(dgr_stream_new(*state, ends[0], NULL, &loop.stream));
	assert_ok(dgr_poller_new(&loop.poller));
	assert_ok(dgr_poller_watch(loop.poller, ends[1], POLLOUT));
	assert_ok(dgr_graph_seal(loop.empty) | dgr_graph_seal(loop.child));
	assert_ok(dgr_channel_new(*state, 1, 1, &loop.closed));
	dgr_channel_close(loop.closed);
	for (int row = 0; row < 2 * KINDS * STOPS; row++) {
		enum stop stop = row % STOPS;

		loop.kind = row / STOPS % KINDS;
		loop.in_subtask = row / STOPS / KINDS;

		int64_t result = stop_loop(*state, &loop, stop);

		if (result != (stop < ACTION_TIMEOUT ? -ECANCELED : -ETIMEDOUT))
			fail_msg("kind %d, stop %d, in a subtask %d: %s", loop.kind, stop,
				 loop.in_subtask, dgr_strerror(result));
	}
	dgr_poller_free(loop.poller);
	dgr_stream_free(loop.stream);
	dgr_channel_free(loop.closed);
	dgr_graph_free(loop.empty);
	dgr_graph_free(loop.child);
	assert_ok(close(loop.zero) | close(ends[1]));
}

int main(void)
{
	const struct CMUnitTest tests[] = { IN_EACH_MODE(test_each_loop_obeys_each_stop) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
