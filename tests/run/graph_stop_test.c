/* A graph that stops on error by itself, whatever its run's flags say. */
#include "support/test.h"

static void test_a_top_level_graph_stops(void **state)
{
	struct play *play = play_new("!A~B");

	assert_ok(dgr_graph_set_stop_on_error(play->graph));
	assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
	assert_states(play, "failed A, canceled B");
	assert_int_equal(dgr_graph_set_stop_on_error(play->graph), -EBUSY);
	play_free(play);
}

static void test_a_child_graph_stops_alone(void **state)
{
	struct dgr_graph *child = new_graph(), *parent = new_graph();
	atomic_int child_calls = 0, parent_calls = 0;

	assert_int_equal(dgr_graph_add(child, NULL, fail_with_eio, NULL), 0);
	assert_int_equal(dgr_graph_add(child, NULL, succeed, &child_calls), 1);
	assert_ok(dgr_graph_after(child, 1, 0));
	assert_ok(dgr_graph_set_stop_on_error(child));
	assert_ok(dgr_graph_seal(child));
	assert_int_equal(dgr_graph_add(parent, NULL, run_children, child), 0);
	assert_int_equal(dgr_graph_add(parent, NULL, succeed, &parent_calls), 1);
	assert_ok(dgr_graph_after(parent, 1, 0));

	assert_int_equal(finish_run(start_run(*state, parent, NULL)), DGR_FAILED);
	assert_int_equal(child_calls, 0);
	assert_int_equal(parent_calls, 1);
	dgr_graph_free(parent);
	dgr_graph_free(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_top_level_graph_stops),
		IN_EACH_MODE(test_a_child_graph_stops_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
