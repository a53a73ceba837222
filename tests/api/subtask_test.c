/* Subtasks: spawning, joining, canceling, and what a parent's end means to them. */
#include "support/test.h"

#define KEEP OPTS(spawn, .flags = DGR_SPAWN_KEEP)

struct scene {
	atomic_int started, ended;
	int64_t results[8];
	void *arg;
	int count;
	struct dgr_graph *graph;
};

static int64_t give(struct dgr_task *task, void *value)
{
	(void)task;
	return (intptr_t)value;
}

static int64_t count_end(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = dgr_task_data(task);

	(void)arg;
	scene->ended++;
	return result;
}

static int64_t sleep_for(struct dgr_task *task, void *duration_ns)
{
	struct scene *scene = dgr_task_data(task);

	scene->started++;
	dgr_task_then(task, count_end, NULL);
	return dgr_task_sleep(task, (uintptr_t)duration_ns);
}

#define HOUR ((void *)HOUR_NS)

static int64_t add_halves(struct dgr_task *task, int64_t error, void *arg)
{
	const int64_t *halves = arg;

	(void)task;
	return error ?: halves[0] + halves[1];
}

static int64_t fibonacci(struct dgr_task *task, void *arg)
{
	intptr_t n = (intptr_t)arg;

	if (n < 2)
		return n;

	int64_t *halves = dgr_task_alloc(task, 2 * sizeof(*halves));

	for (int i = 0; i < 2; i++)
		if (dgr_task_spawn(task, fibonacci, (void *)(n - 1 - i),
				   OPTS(spawn, .result = &halves[i])))
			return -EIO;
	dgr_task_then(task, add_halves, halves);
	return dgr_task_join(task);
}

static void test_recursive_fan_out_gives_results(void **state)
{
	assert_int_equal(run_action(*state, fibonacci, (void *)20), 6765);
}

static int64_t descend(struct dgr_task *task, void *depth)
{
	return depth ? dgr_task_spawn(task, descend, (char *)depth - 1, NULL) : -EXDEV;
}

static void test_an_error_climbs_any_depth(void **state)
{
	assert_int_equal(run_action(*state, descend, (void *)100000), -EXDEV);
}

static int64_t spawn_and_meet(struct dgr_task *task, void *arrived)
{
	return dgr_task_spawn(task, meet_another, arrived, NULL) ?: meet_another(task, arrived);
}

static void test_a_subtask_runs_beside_its_parents_callback(void **state)
{
	atomic_int arrived = 0;

	assert_true(run_action(*state, spawn_and_meet, &arrived) >= 0);
}

static int64_t leave_sleepers(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	for (int i = 0; i < 8; i++)
		dgr_task_spawn(task, sleep_for, scene->arg,
			       OPTS(spawn, .result = &scene->results[i]));
	return scene->count;
}

static void test_a_parent_that_succeeds_waits(void **state)
{
	struct scene scene = { .arg = (void *)DGR_MS, .count = 7 };

	assert_int_equal(run_action(*state, leave_sleepers, &scene), 7);
	assert_int_equal(scene.ended, 8);
	assert_int_equal(scene.results[7], 0);
}

static void test_a_parent_that_fails_cancels_and_waits(void **state)
{
	struct scene scene = { .arg = HOUR, .count = -EIO };

	assert_int_equal(run_action(*state, leave_sleepers, &scene), -EIO);
	assert_int_equal(scene.ended, 8);
	assert_int_equal(scene.results[7], -ECANCELED);
}

static int64_t note_ended(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = arg;

	scene->count = scene->ended;
	scene->results[0] = dgr_task_spawn(task, give, NULL, NULL);
	return result;
}

static int64_t join_two_levels(struct dgr_task *task, void *scene)
{
	dgr_task_spawn(task, leave_sleepers, scene, NULL);
	dgr_task_then(task, note_ended, scene);
	return dgr_task_join(task);
}

static void test_a_cancel_reaches_every_level_before_the_join_ends(void **state)
{
	struct scene scene = { .arg = HOUR };
	struct dgr_run *run = start_action(*state, join_two_levels, &scene);

	pump_until(*state, scene.started == 8);
	dgr_run_cancel(run);
	assert_int_equal(finish_action(run), -ECANCELED);
	assert_int_equal(scene.count, 8);
	assert_int_equal(scene.results[0], -ECANCELED);
}

static int64_t spin_until_canceled(struct dgr_task *task, void *scene)
{
	dgr_task_spawn(task, sleep_for, HOUR, NULL);
	while (!dgr_task_canceled(task))
		nap(DGR_MS / 10);
	((struct scene *)scene)->results[dgr_task_attempt(task)] =
		1 + (int64_t)dgr_task_time_left(task);
	return -ECANCELED;
}

static int64_t leave_spinner(struct dgr_task *task, void *scene)
{
	const struct scene *seen = scene;

	return seen->started != seen->ended
		       ? -EBUSY
		       : dgr_task_spawn(task, spin_until_canceled, scene, NULL);
}

static void test_a_timeout_ends_the_subtasks_before_the_retry(void **state)
{
	struct scene scene = { 0 };
	struct dgr_graph *graph = graph_of(1, leave_spinner, &scene);

	assert_ok(dgr_action_set_timeout(graph, 0, 20 * DGR_MS));
	assert_ok(dgr_action_set_retry(graph, 0, OPTS(retry, .attempts = 2, .delay_ns = 1)));
	assert_int_equal(finish_action(start_run(*state, graph, OPTS(run, .data = &scene))),
			 -ETIMEDOUT);
	assert_int_equal(scene.started, scene.ended);
	/* On a busy machine, an attempt may time out before it has spawned. */
	assert_in_range(scene.results[1], 0, 1);
	assert_in_range(scene.results[2], 0, 1);
	dgr_graph_free(graph);
}

static int64_t spawn_with_timeout(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_spawn(task, sleep_for, HOUR,
			      OPTS(spawn, .name = "slow", .timeout_ns = DGR_MS))
		       ?: dgr_task_join(task);
}

static void test_a_subtask_has_a_timeout_of_its_own(void **state)
{
	struct scene scene = { 0 };

	assert_int_equal(run_action(*state, spawn_with_timeout, &scene), -ETIMEDOUT);
}

static int64_t after_the_winner(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = arg;

	scene->results[0] = result;
	scene->count = (int)dgr_task_kept(task);
	dgr_task_cancel_subtasks(task);
	/* This one comes after the cancel. */
	return dgr_task_spawn(task, sleep_for, (void *)DGR_MS,
			      OPTS(spawn, .result = &scene->results[1]))
		       ?: result;
}

static int64_t race(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	dgr_task_spawn(task, sleep_for, HOUR, KEEP);
	dgr_task_spawn(task, give, (void *)42, KEEP);
	dgr_task_spawn(task, sleep_for, HOUR, NULL);
	dgr_task_then(task, after_the_winner, scene);
	return dgr_task_join_next(task, &scene->arg);
}

static void test_a_race_cancels_only_the_losers(void **state)
{
	struct scene scene = { .results[1] = 1 };

	assert_int_equal(run_action(*state, race, &scene), 42);
	assert_ptr_equal(scene.arg, (void *)42);
	assert_int_equal(scene.count, 1);
	assert_int_equal(scene.ended, 3);
	assert_int_equal(scene.results[1], 0);
}

static int64_t after_join(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = arg;

	scene->results[scene->count++] = result;
	if (scene->count == 4)
		return 0;
	if (scene->count == 1)
		dgr_task_spawn(task, give, (void *)-EPIPE, KEEP);
	dgr_task_then(task, after_join, scene);
	return scene->count == 3 ? dgr_task_join_next(task, NULL) : dgr_task_join(task);
}

static int64_t join_often(struct dgr_task *task, void *scene)
{
	dgr_task_spawn(task, give, (void *)-EIO, NULL);
	dgr_task_spawn(task, sleep_for, (void *)DGR_MS, NULL);
	dgr_task_then(task, after_join, scene);
	return dgr_task_join(task);
}

static void test_each_error_is_reported_once(void **state)
{
	struct scene scene = { 0 };

	assert_int_equal(run_action(*state, join_often, &scene), -ENODATA);
	assert_int_equal(scene.results[0], -EIO);
	assert_int_equal(scene.results[1], -EPIPE);
	assert_int_equal(scene.results[2], 0);
	assert_int_equal(scene.ended, 1);
}

static int64_t join_again(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = arg;

	scene->results[scene->count++] = result;
	if (scene->count == 4)
		return scene->arg == HOUR ? 0 : -EBADE;
	if (scene->count < 3 && (scene->ended || (scene->count == 2 && scene->arg)))
		return -EBADE;
	if (scene->count == 1)
		dgr_task_timeout(task, DGR_MS);
	else
		dgr_task_cancel_subtasks(task);
	dgr_task_then(task, join_again, scene);
	return scene->count < 3 ? dgr_task_join_next(task, &scene->arg) : dgr_task_join(task);
}

static int64_t join_briefly(struct dgr_task *task, void *scene)
{
	dgr_task_spawn(task, sleep_for, HOUR, KEEP);
	dgr_task_timeout(task, DGR_MS);
	dgr_task_then(task, join_again, scene);
	return dgr_task_join(task);
}

static void test_a_join_that_times_out_leaves_the_subtasks(void **state)
{
	struct scene scene = { .arg = &scene };
	const int64_t expected[] = { -ETIMEDOUT, -ETIMEDOUT, -ECANCELED, 0 };

	assert_ok(run_action(*state, join_briefly, &scene));
	assert_memory_equal(scene.results, expected, sizeof(expected));
}

static int64_t misuse_aside(struct dgr_task *task, void *scene)
{
	((struct scene *)scene)->results[3] = dgr_task_worker(task);
	return dgr_task_spawn(task, give, NULL, NULL);
}

static int64_t misuse(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	scene->results[0] = dgr_task_spawn(task, NULL, NULL, NULL);
	scene->results[1] = dgr_task_spawn(task, give, NULL, OPTS(spawn, .flags = 1U << 20));
	scene->results[2] = dgr_task_spawn(task, give, NULL, &(struct dgr_spawn_opts){ 0 });
	return dgr_task_blocking(task, misuse_aside, scene);
}

static void test_misuse_is_refused(void **state)
{
	struct scene scene = { 0 };

	assert_int_equal(run_action(*state, misuse, &scene), -EINVAL);
	for (int i = 0; i < 4; i++)
		assert_int_equal(scene.results[i], -EINVAL);
}

static int64_t give_data(struct dgr_task *task, void *arg)
{
	(void)arg;
	return (intptr_t)dgr_task_data(task) + dgr_task_action(task);
}

static int64_t read_children(struct dgr_task *task, int64_t status, void *arg)
{
	(void)arg;
	return status ?: dgr_run_result(dgr_task_child_run(task), 1);
}

static int64_t run_graph(struct dgr_task *task, void *data)
{
	const struct scene *scene = dgr_task_data(task);

	if (dgr_task_child_run(task))
		return -EEXIST;
	dgr_task_then(task, read_children, NULL);
	return dgr_task_child(task, scene->graph, data);
}

static int64_t run_graphs(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	for (intptr_t i = 0; i < 8; i++)
		dgr_task_spawn(task, run_graph, (void *)(10 * i),
			       OPTS(spawn, .result = &scene->results[i]));
	return run_graph(task, (void *)100);
}

static void test_each_task_reads_its_own_childrens_results(void **state)
{
	struct scene scene = { .graph = graph_of(2, give_data, NULL) };
	struct dgr_graph *pooled = graph_of(1, run_graphs, &scene);

	assert_ok(dgr_graph_seal(scene.graph));
	assert_int_equal(run_action(*state, run_graphs, &scene), 101);
	for (int i = 0; i < 8; i++)
		assert_int_equal(scene.results[i], 10 * i + 1);
	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	assert_ok(dgr_action_add_pool(pooled, 0, "one"));
	assert_int_equal(finish_action(start_run(*state, pooled, OPTS(run, .data = &scene))),
			 -EDEADLK);
	dgr_graph_free(pooled);
	dgr_graph_free(scene.graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_recursive_fan_out_gives_results),
		IN_EACH_MODE(test_an_error_climbs_any_depth),
		WITH_TWO_WORKERS(test_a_subtask_runs_beside_its_parents_callback),
		IN_EACH_MODE(test_a_parent_that_succeeds_waits),
		IN_EACH_MODE(test_a_parent_that_fails_cancels_and_waits),
		IN_EACH_MODE(test_a_cancel_reaches_every_level_before_the_join_ends),
		IN_EACH_MODE(test_a_timeout_ends_the_subtasks_before_the_retry),
		IN_EACH_MODE(test_a_subtask_has_a_timeout_of_its_own),
		IN_EACH_MODE(test_a_race_cancels_only_the_losers),
		IN_EACH_MODE(test_each_error_is_reported_once),
		IN_EACH_MODE(test_a_join_that_times_out_leaves_the_subtasks),
		IN_EACH_MODE(test_misuse_is_refused),
		IN_EACH_MODE(test_each_task_reads_its_own_childrens_results),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
