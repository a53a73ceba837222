/* Subtasks that spawn in turn: depth first, shared among workers, and still fair and stoppable. */
#include "support/test.h"

/* A tree of this depth is never finished. */
#define ENDLESS ((void *)60)

struct scene {
	atomic_long live, most_live, leaves;
	atomic_uint workers;
	atomic_bool older_ran;
};

static int64_t leave(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = dgr_task_data(task);

	(void)arg;
	scene->live--;
	return result;
}

static int64_t branch(struct dgr_task *task, void *depth);

static int spawn_two(struct dgr_task *task, char *depth)
{
	return dgr_task_spawn(task, branch, depth - 1, NULL)
		       ?: dgr_task_spawn(task, branch, depth - 1, NULL);
}

static int64_t branch_again(struct dgr_task *task, int64_t error, void *depth)
{
	dgr_task_then(task, leave, NULL);
	return error ?: spawn_two(task, depth) ?: dgr_task_join(task);
}

/* Some levels join once, and some twice. */
static int64_t branch(struct dgr_task *task, void *depth)
{
	struct scene *scene = dgr_task_data(task);

	scene->workers |= 1U << dgr_task_worker(task);
	if (!depth)
		return scene->leaves++;

	long live = ++scene->live;

	if (live > scene->most_live)
		scene->most_live = live;
	dgr_task_then(task, (intptr_t)depth % 4 == 1 ? branch_again : leave, depth);
	return spawn_two(task, depth) ?: dgr_task_join(task);
}

static int64_t grow_tree(struct dgr_task *task, void *scene)
{
	(void)scene;
	return branch(task, (void *)14);
}

static void test_few_tasks_are_alive_at_once(void **state)
{
	struct scene scene = { 0 };

	assert_ok(run_action(*state, grow_tree, &scene));
	assert_int_equal(scene.leaves, 1 << 18);
	assert_int_equal(scene.live, 0);
	assert_in_range(scene.most_live, 14, 1000);
}

static int64_t grow_for_ever(struct dgr_task *task, void *scene)
{
	(void)scene;
	return dgr_task_spawn(task, branch, ENDLESS, NULL);
}

static void test_quick_subtasks_are_shared_and_stopped(void **state)
{
	struct scene scene = { 0 };
	struct dgr_run *run = start_action(*state, grow_for_ever, &scene);

	pump_until(*state, scene.workers == 3);
	dgr_run_cancel(run);
	assert_int_equal(finish_action(run), -ECANCELED);
}

static void test_a_small_run_does_not_wait_for_a_recursion(void **state)
{
	struct scene scene = { 0 };
	struct dgr_graph *small = graph_of(4, succeed, NULL);
	struct dgr_run *run = start_action(*state, grow_for_ever, &scene);

	pump_until(*state, scene.leaves > 1000);
	assert_ok(finish_run(start_run(*state, small, NULL)));
	dgr_run_cancel(run);
	assert_int_equal(finish_action(run), -ECANCELED);
	dgr_graph_free(small);
}

static int64_t cancel_tree(struct dgr_task *task, int64_t result, void *arg)
{
	(void)arg;
	dgr_task_cancel_subtasks(task);
	return result == -ETIMEDOUT ? 0 : -EBADE;
}

static int64_t grow_for_a_while(struct dgr_task *task, void *scene)
{
	dgr_task_timeout(task, 5 * DGR_MS);
	dgr_task_then(task, cancel_tree, NULL);
	return grow_for_ever(task, scene) ?: dgr_task_join(task);
}

static void test_a_parent_cancels_a_recursion(void **state)
{
	assert_ok(run_action(*state, grow_for_a_while, &(struct scene){ 0 }));
}

static int64_t note_older(struct dgr_task *task, void *arg)
{
	struct scene *scene = dgr_task_data(task);

	(void)arg;
	scene->older_ran = true;
	return 0;
}

static int64_t loop_on(struct dgr_task *task, int64_t error, void *arg)
{
	const struct scene *scene = dgr_task_data(task);

	if (error || scene->older_ran)
		return error;
	dgr_task_then(task, loop_on, arg);
	return dgr_task_spawn(task, succeed, NULL, NULL) ?: dgr_task_join(task);
}

static int64_t loop(struct dgr_task *task, void *arg)
{
	return loop_on(task, 0, arg);
}

static int64_t spawn_loop_and_older(struct dgr_task *task, void *levels)
{
	if (levels)
		return dgr_task_spawn(task, spawn_loop_and_older, NULL, NULL);
	return dgr_task_spawn(task, note_older, NULL, NULL)
		       ?: dgr_task_spawn(task, loop, NULL, NULL);
}

static void test_a_loop_of_joins_lets_older_subtasks_run(void **state)
{
	assert_ok(run_action(*state, spawn_loop_and_older, &(struct scene){ 0 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_few_tasks_are_alive_at_once),
		WITH_ONE_WORKER(test_few_tasks_are_alive_at_once),
		WITH_TWO_WORKERS(test_quick_subtasks_are_shared_and_stopped),
		IN_EACH_MODE(test_a_small_run_does_not_wait_for_a_recursion),
		IN_EACH_MODE(test_a_parent_cancels_a_recursion),
		IN_EACH_MODE(test_a_loop_of_joins_lets_older_subtasks_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
