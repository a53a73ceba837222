/* Limits on runs and waiters, resizing a pool, and shutting down. */
#include "support/test.h"
#include "support/transfer.h"

static void test_runs_past_the_limit_are_refused(void **state)
{
	struct dgr_graph *graph = graph_of(1, sleep_an_hour, NULL);
	struct dgr_run *runs[2];

	assert_ok(dgr_executor_limit_runs(*state, 2));
	for (int i = 0; i < 2; i++)
		runs[i] = start_run(*state, graph, NULL);
	assert_int_equal(dgr_run_start(*state, graph, NULL, NULL), -EAGAIN);
	assert_int_equal(counters_of(*state).runs_started, 2);
	dgr_run_cancel(runs[0]);
	assert_int_equal(finish_run(runs[0]), -ECANCELED);
	for (int i = 0; i < 1000; i++)
		assert_true(run_action(*state, succeed, NULL) >= 0);
	dgr_run_free(runs[1]);
	dgr_graph_free(graph);
}

static struct dgr_graph *sleepers_in_pool(int count, atomic_int *started)
{
	struct dgr_graph *graph = graph_of(count, sleep_an_hour, started);

	for (int i = 0; i < count; i++)
		assert_ok(dgr_action_add_pool(graph, i, "pool"));
	return graph;
}

static int count_results(const struct dgr_run *run, int actions, int64_t result)
{
	int count = 0;

	for (int i = 0; i < actions; i++)
		count += dgr_run_result(run, i) == result;
	return count;
}

static void test_waiters_past_the_limit_fail(void **state)
{
	atomic_int started = 0, cleaned = 0;
	struct dgr_graph *graph = sleepers_in_pool(10, &started),
			 *cleanup = graph_of(1, succeed, &cleaned);

	assert_ok(dgr_executor_add_pool(*state, "pool", 2));
	assert_ok(dgr_executor_limit_waiters(*state, "pool", 3));
	assert_int_equal(dgr_executor_limit_waiters(*state, "other", 3), -ENOENT);
	assert_ok(dgr_action_add_pool(cleanup, 0, "pool"));
	assert_ok(dgr_action_set_cleanup(cleanup, 0));

	struct dgr_run *run = start_run(*state, graph, NULL);

	pump_until(*state, started == 2 && count_results(run, 10, -EAGAIN) >= 5);

	struct dgr_run *cleaning = start_run(*state, cleanup, NULL);

	pump(*state);
	assert_ok(dgr_executor_resize_pool(*state, "pool", 6));
	assert_ok(finish_run(cleaning));
	pump_until(*state, started == 5);
	dgr_run_cancel(run);
	assert_int_equal(dgr_run_wait(run), -ECANCELED);
	assert_int_equal(count_results(run, 10, -EAGAIN), 5);
	dgr_run_free(run);
	dgr_graph_free(graph);
	dgr_graph_free(cleanup);
}

static void test_a_pool_shrinks_as_its_actions_end(void **state)
{
	atomic_int started = 0;
	struct dgr_graph *graph = sleepers_in_pool(1, &started);
	struct dgr_run *runs[3];

	assert_ok(dgr_executor_add_pool(*state, "pool", 3));
	for (int i = 0; i < 3; i++)
		runs[i] = start_run(*state, graph, NULL);
	pump_until(*state, started == 3);
	assert_int_equal(dgr_executor_resize_pool(*state, "pool", 0), -EINVAL);
	assert_int_equal(dgr_executor_resize_pool(*state, "other", 1), -ENOENT);
	assert_ok(dgr_executor_resize_pool(*state, "pool", 1));
	assert_ok(dgr_executor_limit_waiters(*state, "pool", 0));
	for (int i = 0; i < 3; i++) {
		assert_int_equal(finish_action(start_run(*state, graph, NULL)), -EAGAIN);
		dgr_run_cancel(runs[i]);
		finish_run(runs[i]);
	}
	runs[0] = start_run(*state, graph, NULL);
	pump_until(*state, started == 4);
	dgr_run_cancel(runs[0]);
	finish_run(runs[0]);
	dgr_graph_free(graph);
}

struct server {
	int ends[2];
	char byte;
	atomic_int idle, told;
	struct dgr_graph *children;
};

static int64_t wind_down(struct dgr_task *task, int64_t result, void *arg)
{
	struct server *server = arg;

	server->told +=
		result == -ESHUTDOWN && dgr_task_shutting_down(task) && !dgr_task_canceled(task);
	return dgr_task_sleep(task, DGR_MS);
}

static int64_t await_request(struct dgr_task *task, void *arg)
{
	struct server *server = arg;

	server->idle++;
	dgr_task_until_shutdown(task);
	dgr_task_then(task, wind_down, server);
	return dgr_task_read_all(task, server->ends[0], &server->byte, 1, -1, NULL);
}

static int64_t await_again(struct dgr_task *task, int64_t result, void *server)
{
	return result ?: await_request(task, server);
}

static int64_t serve(struct dgr_task *task, void *arg)
{
	struct server *server = arg;

	dgr_task_spawn(task, await_request, server, NULL);
	dgr_task_then(task, await_again, server);
	return dgr_task_child(task, server->children, NULL);
}

static void test_a_shutdown_ends_idle_waits_at_every_level(void **state)
{
	struct server server = { .children = graph_of(2, await_request, &server) };

	open_pair(server.ends);
	assert_ok(dgr_graph_seal(server.children));

	struct dgr_run *run = start_action(*state, serve, &server);

	pump_until(*state, server.idle == 3);
	assert_ok(dgr_executor_shutdown(*state, HOUR_NS));
	assert_ok(dgr_run_poll(run));
	assert_int_equal(server.told, 4);
	assert_int_equal(dgr_run_start(*state, server.children, NULL, NULL), -ESHUTDOWN);
	assert_int_equal(counters_of(*state).runs_started, 1);
	assert_ok(dgr_executor_shutdown(*state, 0));
	dgr_run_free(run);
	dgr_graph_free(server.children);
	close_pair(server.ends);
}

static void check_abort_of_cleanup(struct dgr_executor *executor, dgr_action_fn *fn)
{
	struct dgr_graph *graph = graph_of(1, fn, NULL);

	assert_ok(dgr_action_set_cleanup(graph, 0));

	struct dgr_run *run = start_run(executor, graph, NULL);
	uint64_t start_ns = monotonic_ns();

	assert_int_equal(dgr_executor_shutdown(executor, 5 * DGR_MS), -ETIMEDOUT);
	assert_true(monotonic_ns() - start_ns >= 5 * DGR_MS);
	assert_int_equal(dgr_run_poll(run), -ECANCELED);
	dgr_run_free(run);
	dgr_graph_free(graph);
}

static void test_a_shutdown_aborts_a_cleanup_that_waits(void **state)
{
	check_abort_of_cleanup(*state, sleep_an_hour);
}

static void test_a_shutdown_aborts_a_cleanup_that_computes(void **state)
{
	check_abort_of_cleanup(*state, block_until_canceled);
}

static int64_t shut_down(struct dgr_task *task, void *executor)
{
	(void)task;
	return dgr_executor_shutdown(executor, 0);
}

static void test_a_callback_cannot_shut_down(void **state)
{
	assert_int_equal(run_action(*state, shut_down, *state), -EDEADLK);
	assert_true(run_action(*state, succeed, NULL) >= 0);
	assert_int_equal(dgr_executor_shutdown(NULL, 0), -EINVAL);
	assert_ok(dgr_executor_shutdown(*state, 0));
}

struct desk {
	struct server server;
	struct dgr_graph *graph;
	int statuses[2];
};

static int start_item(struct dgr_item *item, void *desk)
{
	return dgr_item_run(item, ((struct desk *)desk)->graph, NULL);
}

static void note_outcome(struct dgr_item *item, struct dgr_run *run, int status, void *desk)
{
	(void)run;
	((struct desk *)desk)->statuses[item->version] = status;
}

static void test_a_shutdown_lets_an_inbox_finish_its_running_items(void **state)
{
	struct desk desk = { .graph = graph_of(1, await_request, &desk.server),
			     .statuses = { 1, 1 } };
	struct dgr_inbox *inbox, *recovering;

	open_pair(desk.server.ends);
	assert_ok(dgr_graph_seal(desk.graph));
	assert_ok(dgr_inbox_new(
		*state, OPTS(inbox, .start = start_item, .outcome = note_outcome, .arg = &desk),
		&inbox));
	assert_ok(dgr_inbox_new(
		*state, OPTS(inbox, .start = start_item, .flags = DGR_INBOX_RECOVER), &recovering));
	for (uint64_t version = 0; version < 2; version++)
		assert_ok(dgr_inbox_post(inbox, "k", 1, version, DGR_ITEM_UPDATE, NULL));
	pump_until(*state, desk.server.idle);
	assert_ok(dgr_executor_shutdown(*state, HOUR_NS));
	assert_int_equal(desk.statuses[0], 0);
	assert_int_equal(desk.statuses[1], -ESHUTDOWN);
	dgr_inbox_free(inbox);
	dgr_inbox_free(recovering);
	dgr_graph_free(desk.graph);
	close_pair(desk.server.ends);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_runs_past_the_limit_are_refused),
		IN_EACH_MODE(test_waiters_past_the_limit_fail),
		IN_EACH_MODE(test_a_pool_shrinks_as_its_actions_end),
		IN_EACH_MODE(test_a_shutdown_ends_idle_waits_at_every_level),
		IN_EACH_MODE(test_a_shutdown_aborts_a_cleanup_that_waits),
		IN_EACH_MODE(test_a_shutdown_aborts_a_cleanup_that_computes),
		IN_EACH_MODE(test_a_callback_cannot_shut_down),
		IN_EACH_MODE(test_a_shutdown_lets_an_inbox_finish_its_running_items),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
