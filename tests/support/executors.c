/* Executors in each mode, and short ways to build and run small graphs on them. */
#include "support/test.h"

#include <poll.h>
#include <pthread.h>

static uint32_t mode_workers;
static int descriptors_before;

int guard_setup(void **state)
{
	(void)state;
	guard_against_hangs();
	return 0;
}

int mode_setup(void **state)
{
	guard_against_hangs();
	descriptors_before = count_descriptors();
	mode_workers = (uintptr_t)*state;
	*state = NULL;
	executor_with(state, OPTS(executor));
	return 0;
}

int mode_teardown(void **state)
{
	dgr_executor_free(*state);
	assert_int_equal(count_descriptors(), descriptors_before);
	return 0;
}

struct dgr_executor *executor_with(void **state, const struct dgr_executor_opts *opts)
{
	struct dgr_executor_opts own = *opts;
	struct dgr_executor *executor = NULL;
	struct dgr_error error = { "" };

	dgr_executor_free(*state);
	*state = NULL;
	own.workers = mode_workers;
	own.flags |= mode_workers ? 0 : DGR_EXECUTOR_EMBEDDED;
	own.error = &error;
	if (dgr_executor_new(&own, &executor) < 0)
		fail_msg("no executor: %s", error.text);
	*state = executor;
	return executor;
}

void pump(struct dgr_executor *executor)
{
	struct pollfd ready = { .fd = dgr_executor_fd(executor), .events = POLLIN };

	if (ready.fd < 0)
		nap(50 * DGR_US);
	else if (poll(&ready, 1, 1) > 0)
		assert_true(dgr_executor_step(executor, 0) >= 0);
}

void on_another_thread(void *(*fn)(void *arg), void *arg)
{
	pthread_t thread;

	assert_ok(pthread_create(&thread, NULL, fn, arg));
	assert_ok(pthread_join(thread, NULL));
}

struct dgr_counters counters_of(const struct dgr_executor *executor)
{
	struct dgr_counters counters = { .sz = sizeof(counters) };

	assert_ok(dgr_executor_counters(executor, &counters));
	return counters;
}

struct dgr_graph *new_graph(void)
{
	struct dgr_graph *graph = NULL;

	assert_ok(dgr_graph_new(&graph));
	return graph;
}

struct dgr_graph *graph_of(int actions, dgr_action_fn *fn, void *arg)
{
	struct dgr_graph *graph = new_graph();

	for (int i = 0; i < actions; i++)
		assert_int_equal(dgr_graph_add(graph, NULL, fn, arg), i);
	return graph;
}

struct dgr_graph *chain_of(int actions, dgr_action_fn *fn, void *arg)
{
	struct dgr_graph *graph = graph_of(actions, fn, arg);

	for (int i = 1; i < actions; i++)
		assert_ok(dgr_graph_require(graph, i, i - 1));
	return graph;
}

struct dgr_run *start_run(struct dgr_executor *executor, struct dgr_graph *graph,
			  const struct dgr_run_opts *opts)
{
	struct dgr_run *run = NULL;

	if (dgr_graph_seal(graph) < 0)
		fail_msg("not sealed: %s", dgr_graph_error(graph));
	assert_ok(dgr_run_start(executor, graph, opts, &run));
	return run;
}

int finish_run(struct dgr_run *run)
{
	int status = dgr_run_wait(run);

	dgr_run_free(run);
	return status;
}

struct dgr_run *start_action(struct dgr_executor *executor, dgr_action_fn *fn, void *arg)
{
	struct dgr_graph *graph = graph_of(1, fn, arg);
	struct dgr_run *run = start_run(executor, graph, OPTS(run, .data = arg));

	dgr_graph_free(graph);
	return run;
}

int64_t finish_action(struct dgr_run *run)
{
	dgr_run_wait(run);
	int64_t result = dgr_run_result(run, 0);

	dgr_run_free(run);
	return result;
}

int64_t run_action(struct dgr_executor *executor, dgr_action_fn *fn, void *arg)
{
	return finish_action(start_action(executor, fn, arg));
}

int64_t succeed(struct dgr_task *task, void *counter)
{
	(void)task;
	if (counter)
		++*(atomic_int *)counter;
	return 0;
}

int64_t fail_with_eio(struct dgr_task *task, void *counter)
{
	succeed(task, counter);
	return -EIO;
}

int64_t succeed_aside(struct dgr_task *task, void *counter)
{
	return dgr_task_blocking(task, succeed, counter);
}

int64_t sleep_briefly(struct dgr_task *task, void *counter)
{
	succeed(task, counter);
	return dgr_task_sleep(task, DGR_MS);
}

int64_t sleep_an_hour(struct dgr_task *task, void *counter)
{
	succeed(task, counter);
	return dgr_task_sleep(task, HOUR_NS);
}

int64_t block_until_canceled(struct dgr_task *task, void *counter)
{
	succeed(task, counter);
	while (!dgr_task_canceled(task))
		nap(50 * DGR_US);
	return 0;
}

int64_t meet_another(struct dgr_task *task, void *arrived)
{
	(void)task;
	meet(arrived, 2);
	return 0;
}

void tally_done(struct dgr_run *run, int status, void *counter)
{
	(void)run, (void)status;
	tally_release(counter);
}

void tally_release(void *counter)
{
	++*(atomic_int *)counter;
}

int64_t run_children(struct dgr_task *task, void *graph)
{
	return dgr_task_child(task, graph, dgr_task_data(task));
}
