/* A run that is bound to one worker. */
#include "support/test.h"

#define RUNS 8
#define ACTIONS 12

struct scene {
	int worker, calls; /* plain, since one worker calls them all */
	atomic_int strays;
	struct dgr_graph *children;
	struct dgr_channel *channel;
};

static int64_t note(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = dgr_task_data(task);

	(void)arg;
	scene->calls++;
	scene->strays += dgr_task_worker(task) != scene->worker;
	/* Long enough for the idle workers to steal whatever they may. */
	nap(20 * DGR_US);
	return result;
}

static int64_t note_only(struct dgr_task *task, void *arg)
{
	return note(task, 0, arg);
}

static int64_t spawn_three(struct dgr_task *task, void *fn)
{
	for (int i = 0; i < 3; i++)
		if (dgr_task_spawn(task, fn, note_only, NULL))
			return -EBADE;
	dgr_task_then(task, note, NULL);
	return dgr_task_join(task);
}

static int64_t wait_somehow(struct dgr_task *task, void *arg)
{
	const struct scene *scene = dgr_task_data(task);

	note(task, 0, arg);
	dgr_task_then(task, note, NULL);
	switch (dgr_task_action(task) % 6) {
	case 0:
		return dgr_task_sleep(task, 10 * DGR_US);
	case 1:
		return succeed_aside(task, NULL);
	case 2:
		return run_children(task, scene->children);
	case 3:
		return spawn_three(task, spawn_three);
	case 4:
		return dgr_task_channel_receive(task, scene->channel, dgr_task_alloc(task, 1), 1);
	default:
		io_uring_prep_nop(dgr_task_sqe(task));
		return DGR_PENDING;
	}
}

static struct dgr_run *start_bound(struct dgr_executor *executor, struct dgr_graph *graph,
				   struct scene *scene, uint64_t flags)
{
	return start_run(executor, graph,
			 OPTS(run, .data = scene, .flags = DGR_RUN_BOUND | flags,
			      .worker = (uint64_t)scene->worker));
}

/* The runs share a pool, so the workers of each wake the tasks of others. */
static void test_every_callback_is_on_the_worker(void **state)
{
	struct dgr_graph *graph = graph_of(ACTIONS, wait_somehow, NULL);
	struct dgr_graph *children = graph_of(3, note_only, NULL);
	int workers = (int)counters_of(*state).workers;
	struct scene scenes[RUNS];
	struct dgr_run *runs[RUNS];
	struct dgr_channel *channel;

	assert_ok(dgr_graph_seal(children));
	assert_ok(dgr_channel_new(*state, 1, (size_t)RUNS * ACTIONS, &channel));
	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	assert_ok(dgr_action_add_pool(graph, 0, "one"));
	for (int i = 0; i < RUNS; i++) {
		scenes[i] = (struct scene){ .worker = i % workers,
					    .children = children,
					    .channel = channel };
		runs[i] = start_bound(*state, graph, &scenes[i], i % 3 ? 0 : DGR_RUN_URGENT);
	}
	for (int i = 0; i < RUNS * ACTIONS / 6; i++) {
		pump(*state);
		assert_ok(dgr_channel_send(channel, "", 0));
	}
	for (int i = 0; i < RUNS; i++) {
		assert_ok(finish_run(runs[i]));
		assert_int_equal(scenes[i].strays, 0);
		assert_int_equal(scenes[i].calls, 2 * ACTIONS + (3 + 3 + 9) * ACTIONS / 6);
	}
	dgr_channel_free(channel);
	dgr_graph_free(children);
	dgr_graph_free(graph);
}

static int64_t note_after_an_hour(struct dgr_task *task, void *started)
{
	dgr_task_then(task, note, NULL);
	return sleep_an_hour(task, started);
}

static void test_news_from_outside_is_heeded_on_the_worker(void **state)
{
	for (int worker = 0; worker < (int)counters_of(*state).workers; worker++) {
		atomic_int started = 0;
		struct scene scene = { .worker = worker };
		struct dgr_graph *graph = graph_of(1, note_after_an_hour, &started);

		assert_ok(dgr_graph_want(
			graph, dgr_graph_add(graph, NULL, note_after_an_hour, &started), "go"));
		assert_ok(dgr_graph_set_external(graph, "go"));

		struct dgr_run *run = start_bound(*state, graph, &scene, 0);

		pump_until(*state, started == 1);
		assert_ok(dgr_run_signal(run, "go"));
		pump_until(*state, started == 2);
		dgr_run_cancel(run);
		assert_int_equal(finish_run(run), -ECANCELED);
		assert_int_equal(scene.calls, 2);
		assert_int_equal(scene.strays, 0);
		dgr_graph_free(graph);
	}
}

static void test_a_worker_that_is_absent_or_not_bound_is_refused(void **state)
{
	struct dgr_graph *graph = graph_of(1, succeed, NULL);
	uint64_t workers = counters_of(*state).workers;

	assert_ok(dgr_graph_seal(graph));
	assert_int_equal(dgr_run_start(*state, graph,
				       OPTS(run, .flags = DGR_RUN_BOUND, .worker = workers), NULL),
			 -EINVAL);
	assert_int_equal(dgr_run_start(*state, graph, OPTS(run, .worker = 1), NULL), -EINVAL);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_every_callback_is_on_the_worker),
		IN_EACH_MODE(test_news_from_outside_is_heeded_on_the_worker),
		IN_EACH_MODE(test_a_worker_that_is_absent_or_not_bound_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
