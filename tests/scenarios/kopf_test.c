/* kopf's handlers: children that are made at run time, and actions that run only on resuming. */
#include "support/test.h"

#define CHILDREN 8

struct family {
	atomic_int arrived;
	struct dgr_token tokens[CHILDREN];
};

static int64_t hold_child(struct dgr_task *task, void *arg)
{
	struct family *family = dgr_task_data(task);

	(void)arg;
	family->tokens[dgr_task_action(task)] = dgr_task_token(task);
	family->arrived++;
	return DGR_PENDING;
}

static int64_t make_children(struct dgr_task *task, void *family)
{
	struct dgr_graph *graph = NULL;
	int64_t result = dgr_graph_new(&graph);

	for (int i = 0; i < CHILDREN && result >= 0; i++)
		result = dgr_graph_add(graph, NULL, hold_child, NULL);
	if (result >= 0)
		result = dgr_graph_seal(graph);
	if (result >= 0)
		result = dgr_task_child(task, graph, family);
	dgr_graph_free(graph);
	return result;
}

static void test_children_made_at_run_time_overlap(void **state)
{
	for (int resumed = 0; resumed < 2; resumed++) {
		struct family family = { 0 };
		struct dgr_graph *graph = graph_of(1, make_children, &family);
		struct dgr_run *run =
			start_run(*state, graph, OPTS(run, .flags = resumed ? DGR_RUN_RESUME : 0));

		pump_until(*state, family.arrived == CHILDREN);
		for (int i = 0; i < CHILDREN; i++)
			assert_ok(dgr_token_complete(family.tokens[i], 0));
		assert_ok(finish_run(run));
		dgr_graph_free(graph);
	}
}

static void test_resume_actions_run_once_for_each_restart(void **state)
{
	struct play *play = play_new("first A @middle B"), *children = play_new("c1 c2");

	assert_ok(dgr_action_set_resume_only(play->graph, play_id(play, "first")));
	assert_ok(dgr_action_set_resume_only(play->graph, play_id(play, "middle")));
	assert_ok(dgr_action_set_resume_only(play->graph, play_nest(play, "last", children)));
	assert_ok(dgr_action_set_retry(play->graph, play_id(play, "middle"),
				       OPTS(retry, .attempts = 2)));

	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded A B, skipped first middle last");
	assert_int_equal(children->clock, 0);

	for (int restart = 0; restart < 2; restart++) {
		play_start(play, *state, OPTS(run, .flags = DGR_RUN_RESUME));
		play_release(play, "middle", -EAGAIN);
		play_release(play, "middle", 0);
		assert_ok(dgr_run_wait(play->run));
		assert_states(play, "succeeded first A middle B last");
		assert_int_equal(play_part(play, "first")->calls, 1);
		assert_int_equal(play_part(children, "c1")->calls, 1);
		assert_int_equal(play_part(children, "c2")->calls, 1);
	}
	play_free(play);
}

static void test_children_inherit_resuming(void **state)
{
	struct play *play = play_new(""), *children = play_new("A");

	assert_ok(dgr_action_set_resume_only(children->graph, 0));
	play_nest(play, "parent", children);
	assert_ok(play_run(play, *state, NULL));
	assert_int_equal(play_part(children, "A")->calls, 0);
	assert_ok(play_run(play, *state, OPTS(run, .flags = DGR_RUN_RESUME)));
	assert_int_equal(play_part(children, "A")->calls, 1);
	play_free(play);
}

static void test_child_that_backs_off_holds_up_no_sibling(void **state)
{
	struct play *play = play_new(""), *children = play_new("!slow @A>B");

	assert_ok(dgr_action_set_retry(children->graph, 0,
				       OPTS(retry, .attempts = 2, .delay_ns = HOUR_NS)));
	play_nest(play, "parent", children);
	play_start(play, *state, NULL);
	play_await(children, "slow");
	play_release(children, "A", 0);
	play_await(children, "B");
	assert_states(play, "running parent");
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_int_equal(play_part(children, "slow")->calls, 1);
	play_free(play);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_children_made_at_run_time_overlap),
		IN_EACH_MODE(test_resume_actions_run_once_for_each_restart),
		IN_EACH_MODE(test_children_inherit_resuming),
		IN_EACH_MODE(test_child_that_backs_off_holds_up_no_sibling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
