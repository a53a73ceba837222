/* A timeout for one wait, and the time that a task has left. */
#include "support/test.h"
#include "support/transfer.h"

enum kind { ENTRY, SLEEP, BLOCKING, CHILD, TOKEN, READ_ALL, PROCESS, KINDS };

struct scene {
	enum kind kind;
	uint64_t timeout_ns;
	int ends[2];
	char bytes[2];
	struct dgr_graph *children;
	int64_t first, sibling;
	uint64_t left_ns[3];
};

static int64_t give_up_when_asked(struct dgr_task *task, void *arg)
{
	block_until_canceled(task, arg);
	return -ECANCELED;
}

static int64_t wait_for_ever(struct dgr_task *task, struct scene *scene)
{
	switch (scene->kind) {
	case ENTRY:
		io_uring_prep_recv(dgr_task_sqe(task), scene->ends[0], scene->bytes, 1, 0);
		return DGR_PENDING;
	case SLEEP:
		return dgr_task_sleep(task, HOUR_NS);
	case BLOCKING:
		return dgr_task_blocking(task, give_up_when_asked, NULL);
	case CHILD:
		return dgr_task_child(task, scene->children, NULL);
	case TOKEN:
		dgr_task_token(task);
		return DGR_PENDING;
	case READ_ALL:
		return dgr_task_read_all(task, scene->ends[0], scene->bytes, 2, -1, NULL);
	default:
		return dgr_task_process(task, OPTS(process, .argv = (const char *const[]){
								    "sleep", "3600", NULL }));
	}
}

static int64_t go_on(struct dgr_task *task, int64_t result, void *arg)
{
	struct scene *scene = arg;

	scene->first = result;
	if (dgr_task_canceled(task) || dgr_task_time_left(task) != DGR_FOREVER)
		return -EBADE;
	return dgr_task_sleep(task, 3 * DGR_MS);
}

static int64_t outlast(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_sleep(task, 3 * DGR_MS);
}

static int64_t wait_briefly(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	dgr_task_spawn(task, outlast, NULL, OPTS(spawn, .result = &scene->sibling));
	dgr_task_then(task, go_on, scene);
	dgr_task_timeout(task, scene->timeout_ns);
	return wait_for_ever(task, scene);
}

static void test_only_the_one_wait_times_out(void **state)
{
	struct scene scene = { .children = graph_of(2, sleep_an_hour, NULL) };

	assert_ok(dgr_graph_seal(scene.children));
	open_pair(scene.ends);
	for (scene.timeout_ns = 0; scene.timeout_ns <= DGR_MS; scene.timeout_ns += DGR_MS) {
		for (scene.kind = 0; scene.kind < KINDS; scene.kind++) {
			scene.first = scene.sibling = 1;
			assert_ok(run_action(*state, wait_briefly, &scene));
			assert_int_equal(scene.first, -ETIMEDOUT);
			assert_ok(scene.sibling);
		}
	}
	close_pair(scene.ends);
	dgr_graph_free(scene.children);
}

static int64_t sleep_under_a_limit(struct dgr_task *task, void *duration_ns)
{
	int64_t pending = dgr_task_sleep(task, (uintptr_t)duration_ns);

	dgr_task_timeout(task, HOUR_NS);
	return pending;
}

static void test_a_limit_that_is_not_reached_changes_nothing(void **state)
{
	struct dgr_graph *graph = graph_of(1, sleep_under_a_limit, (void *)HOUR_NS);

	assert_ok(run_action(*state, sleep_under_a_limit, (void *)DGR_MS));
	assert_ok(dgr_action_set_timeout(graph, 0, DGR_MS));
	assert_int_equal(finish_action(start_run(*state, graph, NULL)), -ETIMEDOUT);
	dgr_graph_free(graph);
}

static int64_t note_time_left(struct dgr_task *task, void *left_ns)
{
	*(uint64_t *)left_ns = dgr_task_time_left(task);
	return dgr_task_worker(task);
}

static int64_t ask_at_three_levels(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	note_time_left(task, &scene->left_ns[0]);
	dgr_task_spawn(task, note_time_left, &scene->left_ns[1], NULL);
	return dgr_task_child(task, scene->children, NULL);
}

static void test_the_first_deadline_counts(void **state)
{
	static const uint64_t hours[][2] = { { 1, 2 }, { 2, 1 }, { 1, 0 }, { 0, 1 } };
	struct scene scene = { .children = graph_of(1, note_time_left, &scene.left_ns[2]) };

	assert_ok(dgr_graph_seal(scene.children));
	for (size_t i = 0; i < ARRAY_SIZE(hours); i++) {
		struct dgr_graph *graph = graph_of(1, ask_at_three_levels, &scene);

		assert_ok(dgr_action_set_timeout(graph, 0, hours[i][0] * HOUR_NS));
		assert_ok(finish_run(
			start_run(*state, graph, OPTS(run, .timeout_ns = hours[i][1] * HOUR_NS))));
		for (int level = 0; level < 3; level++)
			assert_in_range(scene.left_ns[level], HOUR_NS / 2, HOUR_NS);
		dgr_graph_free(graph);
	}
	dgr_graph_free(scene.children);
}

static int64_t meet_and_tell_worker(struct dgr_task *task, void *arrived)
{
	meet(arrived, 2);
	return dgr_task_worker(task);
}

static void test_workers_have_distinct_indexes(void **state)
{
	atomic_int arrived = 0;
	struct dgr_graph *graph = graph_of(2, meet_and_tell_worker, &arrived);
	struct dgr_run *run = start_run(*state, graph, NULL);

	assert_ok(dgr_run_wait(run));
	assert_int_equal(dgr_run_result(run, 0) + dgr_run_result(run, 1), 1);
	dgr_run_free(run);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_only_the_one_wait_times_out),
		IN_EACH_MODE(test_a_limit_that_is_not_reached_changes_nothing),
		IN_EACH_MODE(test_the_first_deadline_counts),
		WITH_TWO_WORKERS(test_workers_have_distinct_indexes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
