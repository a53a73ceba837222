/* Quick actions stay on the fast branch of the dispatch loop, until one does something else. */
#include "support/seeds.h"
#include "support/test.h"

enum { MOST = 3000, PARENTS = 2, NOBODY = -1 };

enum upset {
	UPSET_NONE,
	UPSET_FAIL,
	UPSET_SLEEP,
	UPSET_CANCEL,
	UPSET_FLAG,
	UPSET_START,  /* another run lands in the queue */
	UPSET_URGENT, /* and goes first */
	UPSET_SLOW,
	UPSET_BLOCK, /* until another worker has run all that does not wait for it */
	UPSETS,
};

enum link { LINK_REQUIRE, LINK_AFTER, LINK_EVENT, LINKS };

/* Steps are numbered in an order of their own, which the actions' ids may not follow. */
struct step {
	struct scene *scene;
	int id, parents[PARENTS];
	enum link links[PARENTS];
	bool behind, blocked; /* it waits for the culprit; and for its success */
	int calls;
	bool early;
};

struct scene {
	struct dgr_executor *executor;
	struct dgr_graph *guest;
	struct step steps[MOST];
	int count, culprit, free_steps;
	enum upset upset;
	atomic_int free_calls, guests_ended;
};

static int64_t upset(struct dgr_task *task, struct scene *scene)
{
	switch (scene->upset) {
	case UPSET_FAIL:
		return -EIO;
	case UPSET_SLEEP:
		return dgr_task_sleep(task, DGR_US);
	case UPSET_CANCEL:
		dgr_run_cancel(dgr_task_run(task));
		return 0;
	case UPSET_START:
	case UPSET_URGENT:
		return dgr_run_start(
			scene->executor, scene->guest,
			OPTS(run, .data = &scene->guests_ended, .done = tally_done,
			     .flags = scene->upset == UPSET_URGENT ? DGR_RUN_URGENT : 0),
			NULL);
	case UPSET_SLOW:
		/* About as long as an idle worker takes to step in, so that the two race. */
		spin_for((uint64_t)scene->count * 7 % 1000 * DGR_US);
		return 0;
	case UPSET_BLOCK:
		wait_for_count(&scene->free_calls, scene->free_steps);
		return 0;
	default:
		return 0;
	}
}

static int64_t act(struct dgr_task *task, void *arg)
{
	struct step *step = arg;
	struct scene *scene = step->scene;

	step->calls++;
	for (int i = 0; i < PARENTS; i++)
		if (step->parents[i] != NOBODY)
			step->early |= dgr_run_state(dgr_task_run(task),
						     scene->steps[step->parents[i]].id) <=
				       DGR_STATE_RUNNING;
	if (step == &scene->steps[scene->culprit])
		return upset(task, scene);
	if (!step->behind)
		scene->free_calls++;
	return step->id;
}

static void link_step(struct dgr_graph *graph, const struct step *step, int which)
{
	int parent = step->scene->steps[step->parents[which]].id;
	char event[16];

	snprintf(event, sizeof(event), "%d", parent);
	if (step->links[which] == LINK_REQUIRE) {
		assert_ok(dgr_graph_require(graph, step->id, parent));
	} else if (step->links[which] == LINK_AFTER) {
		assert_ok(dgr_graph_after(graph, step->id, parent));
	} else {
		assert_ok(dgr_graph_emit(graph, parent, event));
		assert_ok(dgr_graph_want(graph, step->id, event));
	}
}

static void choose_parents(struct scene *scene, int index, bool clauses, unsigned int *seed)
{
	struct step *step = &scene->steps[index];

	for (int i = 0; i < PARENTS; i++) {
		int parent = index && rand_r(seed) % 4 ? rand_r(seed) % index : NOBODY;

		step->parents[i] = parent;
		step->links[i] = clauses ? (enum link)(rand_r(seed) % LINKS) : LINK_REQUIRE;
		if (parent == NOBODY)
			continue;
		step->behind |= parent == scene->culprit || scene->steps[parent].behind;
		step->blocked |= step->links[i] != LINK_AFTER &&
				 (parent == scene->culprit || scene->steps[parent].blocked);
	}
	scene->free_steps += !step->behind && index != scene->culprit;
}

static struct dgr_graph *build(struct scene *scene, unsigned int *seed)
{
	struct dgr_graph *graph = new_graph();
	bool reversed = rand_r(seed) % 2, clauses = rand_r(seed) % 2;

	for (int i = 0; i < scene->count; i++) {
		struct step *step = &scene->steps[reversed ? scene->count - 1 - i : i];

		*step = (struct step){ .scene = scene,
				       .id = dgr_graph_add(graph, NULL, act, step) };
	}
	for (int i = 0; i < scene->count; i++) {
		choose_parents(scene, i, clauses, seed);
		for (int which = 0; which < PARENTS; which++)
			if (scene->steps[i].parents[which] != NOBODY)
				link_step(graph, &scene->steps[i], which);
	}
	if (scene->upset == UPSET_FLAG)
		assert_ok(dgr_action_set_cleanup(graph, scene->steps[scene->culprit].id));
	return graph;
}

static void check_step(const struct scene *scene, const struct dgr_run *run, int index)
{
	const struct step *step = &scene->steps[index];
	int state = DGR_STATE_SUCCEEDED;

	if (scene->upset == UPSET_FAIL && (index == scene->culprit || step->blocked))
		state = step->blocked ? DGR_STATE_BLOCKED : DGR_STATE_FAILED;
	if (scene->upset == UPSET_CANCEL && (step->behind || !step->calls))
		state = DGR_STATE_CANCELED;
	assert_int_equal(dgr_run_state(run, step->id), state);
	assert_int_equal(step->calls, state <= DGR_STATE_FAILED);
	assert_false(step->early);
	if (state == DGR_STATE_SUCCEEDED && index != scene->culprit)
		assert_int_equal(dgr_run_result(run, step->id), step->id);
}

static void run_and_check(struct scene *scene, struct dgr_graph *graph)
{
	struct dgr_run *run = start_run(scene->executor, graph, NULL);

	assert_int_equal(dgr_run_wait(run), scene->upset == UPSET_FAIL	   ? DGR_FAILED
					    : scene->upset == UPSET_CANCEL ? -ECANCELED
									   : 0);
	if (scene->upset == UPSET_START || scene->upset == UPSET_URGENT)
		pump_until(scene->executor, scene->guests_ended == 1);
	for (int i = 0; i < scene->count; i++) {
		check_step(scene, run, i);
		scene->steps[i].calls = 0;
	}
	scene->free_calls = scene->guests_ended = 0;
	dgr_run_free(run);
}

static void try_seed(uint64_t number, void *arg)
{
	struct scene *scene = arg;
	unsigned int seed = (unsigned int)number;
	bool has_thieves = counters_of(scene->executor).workers > 1;

	/* Where actions are slow, as under a sanitizer, only the first few keep to the order. */
	scene->count = 1 + rand_r(&seed) % (number % 2 ? MOST : 12);
	scene->culprit = rand_r(&seed) % scene->count;
	scene->upset = (enum upset)(rand_r(&seed) % (has_thieves ? UPSETS : UPSET_BLOCK));
	scene->free_steps = 0;

	struct dgr_graph *graph = build(scene, &seed);

	run_and_check(scene, graph);
	run_and_check(scene, graph);
	dgr_graph_free(graph);
}

static void test_any_action_may_leave_the_fast_branch(void **state)
{
	static struct scene scene;

	scene.executor = *state;
	scene.guest = chain_of(3, succeed, NULL);
	assert_ok(dgr_graph_seal(scene.guest));
	try_seeds(1, 300, try_seed, &scene);
	dgr_graph_free(scene.guest);
}

struct row {
	int calls, odd_one;
};

static int64_t count_call(struct dgr_task *task, void *arg)
{
	struct row *row = arg;

	if (row->calls++ == row->odd_one)
		dgr_task_unchanged(task);
	return 0;
}

static void test_the_slow_path_keeps_to_a_budget(void **state)
{
	for (int odd_one = 0; odd_one < 40; odd_one++) {
		struct row row = { 0, odd_one };
		struct dgr_graph *graph = (odd_one % 2 ? chain_of : graph_of)(50, count_call, &row);
		struct dgr_run *run = start_run(*state, graph, NULL);

		while (dgr_run_poll(run) == -EINPROGRESS) {
			int before = row.calls;

			assert_int_equal(dgr_executor_step(*state, 1), 1);
			assert_in_range(row.calls - before, 0, 1);
		}
		assert_int_equal(row.calls, 50);
		assert_ok(finish_run(run));
		dgr_graph_free(graph);
	}
}

/* Each action's result is its place among the calls, and the first starts an urgent guest. */
static int64_t take_place(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	if (!scene->free_calls++)
		upset(task, scene);
	return scene->free_calls;
}

static void test_urgent_run_cuts_into_a_chain(void **state)
{
	static struct scene scene = { .upset = UPSET_URGENT };
	struct dgr_graph *graph = chain_of(2, take_place, &scene);

	scene.executor = *state;
	scene.guest = graph_of(1, take_place, &scene);
	assert_ok(dgr_graph_seal(scene.guest));

	struct dgr_run *run = start_run(*state, graph, NULL);

	assert_ok(dgr_run_wait(run));
	assert_int_equal(dgr_run_result(run, 1), 3);
	dgr_run_free(run);
	dgr_graph_free(graph);
	dgr_graph_free(scene.guest);
}

static int64_t take_a_while(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	spin_for(20 * DGR_US);
	return 0;
}

static void start_meeting(struct dgr_run *run, int status, void *data)
{
	struct scene *scene = data;

	(void)run, (void)status;
	dgr_run_start(scene->executor, scene->guest,
		      OPTS(run, .data = &scene->guests_ended, .done = tally_done), NULL);
}

static void test_a_run_after_slow_work_strands_nothing(void **state)
{
	static struct scene scene;
	struct dgr_graph *slow = chain_of(8, take_a_while, NULL);

	scene.executor = *state;
	for (int round = 1; round <= 8; round++) {
		atomic_int arrived = 0;

		scene.guest = graph_of(2, meet_another, &arrived);
		assert_ok(dgr_graph_seal(scene.guest));
		assert_ok(finish_run(
			start_run(*state, slow, OPTS(run, .data = &scene, .done = start_meeting))));
		wait_for_count(&scene.guests_ended, round);
		dgr_graph_free(scene.guest);
	}
	dgr_graph_free(slow);
}

enum { FAN = 400 };

struct fan {
	atomic_int arrived, joined;
};

static int64_t arrive_slowly(struct dgr_task *task, void *fan)
{
	(void)task;
	spin_for(DGR_US);
	return ++((struct fan *)fan)->arrived;
}

static int64_t join(struct dgr_task *task, void *arg)
{
	struct fan *fan = arg;

	(void)task;
	fan->joined++;
	return fan->arrived;
}

static int64_t await_join(struct dgr_task *task, void *fan)
{
	(void)task;
	wait_for_count(&((struct fan *)fan)->joined, 1);
	return 0;
}

static void test_wide_join_waits_for_nothing_else(void **state)
{
	for (int bystander = 0; bystander <= FAN; bystander += 7) {
		struct dgr_graph *graph = new_graph();
		struct fan fan = { 0 };
		int joiner = dgr_graph_add(graph, NULL, join, &fan);

		for (int i = 0; i <= FAN; i++)
			if (i == bystander)
				dgr_graph_add(graph, NULL, await_join, &fan);
			else
				assert_ok(dgr_graph_require(
					graph, joiner,
					dgr_graph_add(graph, NULL, arrive_slowly, &fan)));
		assert_int_equal(finish_action(start_run(*state, graph, NULL)), FAN);
		assert_int_equal(fan.joined, 1);
		dgr_graph_free(graph);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_any_action_may_leave_the_fast_branch),
		WITH_TWO_WORKERS(test_any_action_may_leave_the_fast_branch),
		EMBEDDED(test_the_slow_path_keeps_to_a_budget),
		WITH_ONE_WORKER(test_urgent_run_cuts_into_a_chain),
		WITH_TWO_WORKERS(test_a_run_after_slow_work_strands_nothing),
		WITH_TWO_WORKERS(test_wide_join_waits_for_nothing_else),
	};

	return cmocka_run_group_tests(tests, NULL, name_the_seed);
}
