/* Crowds: of blocking calls, which must starve nothing, and of things on one action or ring. */
#include "io/ring.h"
#include "support/job.h"
#include "support/test.h"
#include "support/transfer.h"

#define THREADS 2

static int64_t block_aside(struct dgr_task *task, void *counter)
{
	return dgr_task_blocking(task, block_until_canceled, counter);
}

static void test_a_process_starts_beside_blocking_calls(void **state)
{
	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .side_threads = THREADS));
	atomic_int begun = 0;
	struct dgr_graph *graph = graph_of(2 * THREADS, block_aside, &begun);
	struct dgr_run *blockers = start_run(executor, graph, NULL);
	struct job job;

	pump_until(executor, begun == THREADS);
	job_init(&job, "true");
	assert_ok(run_action(executor, run_job, &job));
	/* Its thread is no way round the limit. */
	assert_ok(run_action(executor, sleep_briefly, NULL));
	assert_int_equal(begun, THREADS);
	dgr_run_cancel(blockers);
	finish_run(blockers);
	dgr_graph_free(graph);
}

struct bridge {
	struct dgr_executor *executor;
	struct dgr_graph *inner;
};

static int64_t wait_for_a_run(struct dgr_task *task, void *arg)
{
	const struct bridge *bridge = arg;
	struct dgr_run *run = NULL;

	(void)task;
	return dgr_run_start(bridge->executor, bridge->inner, NULL, &run) ?: finish_run(run);
}

static int64_t wait_aside(struct dgr_task *task, void *bridge)
{
	return dgr_task_blocking(task, wait_for_a_run, bridge);
}

static void test_blocking_calls_may_wait_for_runs_that_make_more(void **state)
{
	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .side_threads = THREADS));
	atomic_int calls = 0;
	struct bridge last = { executor, graph_of(2, succeed_aside, &calls) };
	struct bridge middle = { executor, graph_of(2, wait_aside, &last) };
	struct dgr_graph *outer = graph_of(4 * THREADS, wait_aside, &middle);

	assert_ok(dgr_graph_seal(last.inner) | dgr_graph_seal(middle.inner));
	assert_ok(finish_run(start_run(executor, outer, NULL)));
	assert_int_equal(calls, 2 * 2 * 4 * THREADS);
	dgr_graph_free(outer);
	dgr_graph_free(middle.inner);
	dgr_graph_free(last.inner);
}

static int64_t receive_item(struct dgr_task *task, void *channel)
{
	(void)task;
	return dgr_channel_receive(channel, &(char){ 0 }, 1, DGR_FOREVER);
}

static int64_t send_item(struct dgr_task *task, void *channel)
{
	(void)task;
	return dgr_channel_send(channel, "x", DGR_FOREVER);
}

static int64_t receive_aside(struct dgr_task *task, void *channel)
{
	return dgr_task_blocking(task, receive_item, channel);
}

static int64_t send_aside(struct dgr_task *task, void *channel)
{
	return dgr_task_blocking(task, send_item, channel);
}

static void test_blocking_calls_may_wait_for_each_other_on_a_channel(void **state)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor, .side_threads = 1));
	struct dgr_channel *channel = NULL;

	assert_ok(dgr_channel_new(executor, 1, 0, &channel));

	struct dgr_run *receiver = start_action(executor, receive_aside, channel);

	assert_ok(run_action(executor, send_aside, channel));
	assert_int_equal(finish_action(receiver), 1);
	dgr_channel_free(channel);
}

/* In quadratic time this many would take far longer than a test is allowed. */
#define MANY 600000

static const char *name_of(int number, char name[static 16])
{
	snprintf(name, 16, "%d", number);
	return name;
}

static int64_t emit_all_but_one(struct dgr_task *task, void *arg)
{
	char name[16];
	int err = 0;

	(void)arg;
	for (int i = 1; i < MANY && !err; i++)
		err = dgr_task_emit(task, name_of(i, name));
	return err;
}

static void test_many_events_and_pools_on_one_action(void **state)
{
	struct dgr_graph *graph = graph_of(1, emit_all_but_one, NULL);
	char name[16];

	for (int i = MANY; i--;) {
		assert_ok(dgr_graph_may_emit(graph, 0, name_of(i, name)));
		assert_ok(dgr_executor_add_pool(*state, name, 1));
		assert_ok(dgr_action_add_pool(graph, 0, name));
	}
	for (int i = 0; i < 2; i++)
		assert_ok(dgr_graph_want(graph, dgr_graph_add(graph, NULL, succeed, NULL),
					 name_of(i, name)));

	struct dgr_run *run = start_run(*state, graph, NULL);

	assert_ok(dgr_run_wait(run));
	assert_int_equal(dgr_run_state(run, 1), DGR_STATE_SKIPPED);
	assert_int_equal(dgr_run_state(run, 2), DGR_STATE_SUCCEEDED);
	dgr_run_free(run);
	dgr_graph_free(graph);
}

#define RECEIVERS 4000
#define CANCELS_PER_FLUSH 256

struct receivers {
	int fd, begun, ended;
	int places[RECEIVERS]; /* in the order of ending, by age */
};

static _Thread_local int flushes;

void __real_ring_flush(struct io *io);
void __wrap_ring_flush(struct io *io)
{
	flushes++;
	__real_ring_flush(io);
}

static int64_t note_end(struct dgr_task *task, int64_t result, void *age)
{
	struct receivers *receivers = dgr_task_data(task);

	receivers->places[(intptr_t)age] = receivers->ended++;
	return result;
}

static int64_t receive(struct dgr_task *task, void *arg)
{
	struct receivers *receivers = arg;

	dgr_task_then(task, note_end, (void *)(intptr_t)receivers->begun++);
	io_uring_prep_recv(dgr_task_sqe(task), receivers->fd, dgr_task_alloc(task, 1), 1, 0);
	return DGR_PENDING;
}

/*
 * The kernel searches from the newest, so any other order takes quadratic time. That holds too if
 * the worker gets to work when only the older half of the runs has been stopped.
 */
static void test_a_crowd_of_runs_is_canceled_from_the_newest(void **state)
{
	static struct dgr_run *runs[RECEIVERS];
	int ends[2], out_of_order = 0;

	need_io_uring();
	open_pair(ends);

	struct receivers receivers = { .fd = ends[0] };
	struct dgr_graph *graph = graph_of(1, receive, &receivers);

	for (int i = 0; i < RECEIVERS; i++)
		runs[i] = start_run(*state, graph, OPTS(run, .data = &receivers));
	pump_until(*state, receivers.begun == RECEIVERS);
	flushes = 0;
	for (int i = 0; i < RECEIVERS; i++) {
		if (i == RECEIVERS / 2)
			assert_true(dgr_executor_step(*state, 1) >= 0);
		dgr_run_free(runs[i]);
	}

	/* Each flush so far took a batch of older ones. Linux 6.1 reports a batch in reverse. */
	int slack = (flushes + 1) * CANCELS_PER_FLUSH;

	pump_until(*state, receivers.ended == RECEIVERS);
	assert_in_range(receivers.places[RECEIVERS - 1], 0, slack);
	for (int age = 0; age < RECEIVERS; age++)
		out_of_order += abs(RECEIVERS - 1 - age - receivers.places[age]) > slack;
	assert_in_range(out_of_order, 0, slack);
	dgr_graph_free(graph);
	close_pair(ends);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_process_starts_beside_blocking_calls),
		IN_EACH_MODE(test_blocking_calls_may_wait_for_runs_that_make_more),
		IN_EACH_MODE(test_blocking_calls_may_wait_for_each_other_on_a_channel),
		EMBEDDED(test_many_events_and_pools_on_one_action),
		EMBEDDED(test_a_crowd_of_runs_is_canceled_from_the_newest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
