/* Child graphs: what a parent takes from its children, and what they inherit. */
#include "support/test.h"

/* @text, with "parent" running @children. */
static struct play *family(const char *text, struct play *children)
{
	struct play *play = play_new(text);

	play_nest(play, "parent", children);
	return play;
}

static void test_parent_takes_status_and_change_from_its_children(void **state)
{
	static const struct {
		const char *children, *states;
		int result;
	} rows[] = {
		{ "", "succeeded parent, skipped restart", 0 },
		{ "=A =B^C", "succeeded parent, skipped restart", 0 },
		{ "=A B", "succeeded restart parent", 0 },
		{ "A !B?C", "failed parent, blocked restart", DGR_FAILED },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *play = family("restart", play_new(rows[i].children));

		assert_ok(dgr_graph_on_change(play->graph, 0, play_id(play, "parent")));
		assert_int_equal(play_run(play, *state, NULL), rows[i].result);
		assert_states(play, rows[i].states);
		assert_int_equal(play_result(play, "parent"), rows[i].result);
		play_free(play);
	}
}

static void test_bad_children_are_refused(void **state)
{
	struct dgr_graph *graph = graph_of(1, succeed, NULL);

	assert_int_equal(run_action(*state, run_children, NULL), -EINVAL);
	assert_ok(dgr_action_add_pool(graph, 0, "missing"));
	assert_int_equal(run_action(*state, run_children, graph), -EINVAL);
	assert_ok(dgr_graph_seal(graph));
	assert_int_equal(run_action(*state, run_children, graph), -ENOENT);
	dgr_graph_free(graph);
}

struct descent {
	struct dgr_graph *graph;
	int depth;
	int64_t refusal;
};

static int64_t descend(struct dgr_task *task, void *arg)
{
	struct descent *descent = arg;
	int64_t result = dgr_task_child(task, descent->graph, NULL);

	if (result == DGR_PENDING)
		descent->depth++;
	else
		descent->refusal = result;
	return result;
}

static void test_depth_is_limited(void **state)
{
	struct descent descent = { .graph = graph_of(1, descend, &descent) };

	assert_int_equal(finish_run(start_run(*state, descent.graph, NULL)), DGR_FAILED);
	assert_int_equal(descent.refusal, -E2BIG);
	assert_int_equal(descent.depth, DGR_MAX_DEPTH);
	dgr_graph_free(descent.graph);
}

static void test_cancel_reaches_grandchildren_but_spares_their_cleanup(void **state)
{
	struct play *leaves = play_new("@A~B A~+@C");
	struct play *play = family("", family("", leaves));

	play_start(play, *state, NULL);
	play_await(leaves, "A");
	dgr_run_cancel(play->run);
	play_await(leaves, "C");
	assert_states(play, "running parent");
	play_release(leaves, "C", 0);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_int_equal(play_result(play, "parent"), -ECANCELED);
	assert_int_equal(play_part(leaves, "B")->calls, 0);
	play_free(play);
}

static void test_children_of_a_cleanup_action_stop_only_for_an_abort(void **state)
{
	struct play *children = play_new("@A>@B~+C");
	struct play *play = family("@work", children);

	assert_ok(dgr_action_set_cleanup(play->graph, play_id(play, "parent")));
	play_start(play, *state, NULL);
	play_await(play, "work");
	play_await(children, "A");
	dgr_run_cancel(play->run);
	play_await_state(play, "work", DGR_STATE_FAILED);
	play_release(children, "A", 0);
	play_await(children, "B");
	dgr_run_abort(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_int_equal(play_part(children, "C")->calls, 0);
	play_free(play);
}

static void test_stop_on_error_starts_no_more_children(void **state)
{
	struct play *children = play_new("@A>B");
	struct play *play = family("@other", children);

	play_start(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR));
	play_await(children, "A");
	play_release(play, "other", -EIO);
	play_await_ends(play, 1);
	play_release(children, "A", 0); /* it was not interrupted */
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "failed other parent");
	assert_int_equal(play_part(children, "B")->calls, 0);
	play_free(play);
}

static void test_failed_child_stops_its_siblings_on_error(void **state)
{
	struct play *children = play_new("!A~B A?C");
	struct play *play = family("", children);

	assert_int_equal(play_run(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR)),
			 DGR_FAILED);
	assert_int_equal(play_part(children, "B")->calls, 0);
	assert_int_equal(play_part(children, "C")->calls, 1);
	play_free(play);
}

static void test_parents_timeout_stops_its_children(void **state)
{
	struct play *play = family("other", play_new("@A"));

	assert_ok(dgr_action_set_timeout(play->graph, play_id(play, "parent"), 2 * DGR_MS));
	assert_ok(dgr_graph_after(play->graph, 0, play_id(play, "parent")));
	assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
	assert_states(play, "succeeded other, failed parent");
	assert_int_equal(play_result(play, "parent"), -ETIMEDOUT);
	play_free(play);
}

static void test_goal_of_a_child_graph_stops_that_graph_alone(void **state)
{
	struct play *children = play_new("@slow goal");

	assert_ok(dgr_graph_set_goal(children->graph, play_id(children, "goal")));
	struct play *play = family("next", children);

	assert_ok(dgr_graph_require(play->graph, 0, play_id(play, "parent")));
	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded next parent");
	play_free(play);
}

static void test_retry_runs_the_children_again_and_reports_the_last(void **state)
{
	struct play *children = play_new("A>@B");
	struct play *play = family("", children);
	struct dgr_report *report = NULL;

	assert_ok(dgr_action_set_retry(play->graph, 0, OPTS(retry, .attempts = 2)));
	play_start(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR));
	play_release(children, "B", -EIO);
	play_release(children, "B", 8);
	assert_ok(dgr_run_wait(play->run));
	assert_int_equal(play_part(children, "A")->calls, 2);
	assert_ok(dgr_report_new(play->run, &report));
	assert_int_equal(dgr_report_totals(report)->entries, 3);
	assert_string_equal(dgr_report_entry(report, 2)->path, "parent/B");
	assert_int_equal(dgr_report_entry(report, 2)->record.result, 8);
	dgr_report_free(report);
	play_free(play);
}

static int64_t fail_on_own_data(struct dgr_task *task, void *data)
{
	bool own = dgr_task_data(task) == data && dgr_run_data(dgr_task_run(task)) == data;

	return own ? -EIO : 0;
}

static int64_t expect_failure(struct dgr_task *task, int64_t result, void *arg)
{
	(void)task, (void)arg;
	return result == DGR_FAILED ? 1 : -EPROTO;
}

static int64_t run_and_forgive(struct dgr_task *task, void *graph)
{
	dgr_task_then(task, expect_failure, NULL);
	return dgr_task_child(task, graph, dgr_action_arg(graph, 0));
}

static void test_children_have_their_own_data_and_a_continuation_may_forgive_them(void **state)
{
	struct dgr_graph *children = graph_of(1, fail_on_own_data, state);

	assert_ok(dgr_graph_seal(children));
	struct dgr_run *run = start_action(*state, run_and_forgive, children);

	assert_ok(dgr_run_wait(run));
	assert_int_equal(finish_action(run), 1);
	dgr_graph_free(children);
}

static void test_orphaned_children_are_frozen_too(void **state)
{
	struct play *children = play_new("#A~+B");
	struct play *play = family("", children);
	struct dgr_report *report = NULL;

	play_start(play, *state, OPTS(run, .orphan_timeout_ns = DGR_MS));
	play_await(children, "A");
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), DGR_ORPHANED);
	play_release(children, "A", 0);
	executor_with(state, OPTS(executor));
	assert_ok(dgr_report_new(play->run, &report));
	assert_int_equal(dgr_report_totals(report)->entries, 3);
	assert_int_equal(dgr_report_totals(report)->states[DGR_STATE_RUNNING], 2);
	assert_int_equal(dgr_report_entry(report, 2)->record.state, DGR_STATE_CANCELED);
	assert_int_equal(play_part(children, "B")->calls, 0);
	dgr_report_free(report);
	play_free(play);
}

static int64_t give_up_when_asked(struct dgr_task *task, void *started)
{
	succeed(task, started);
	while (!dgr_task_canceled(task))
		nap(100 * DGR_US);
	return -ECANCELED;
}

static int64_t succeed_with_error(struct dgr_task *task, int64_t result, void *arg)
{
	(void)task, (void)arg;
	return -result;
}

static int64_t run_children_and_continue(struct dgr_task *task, void *graph)
{
	dgr_task_then(task, succeed_with_error, NULL);
	return run_children(task, graph);
}

/* The child holds the only worker, so it gives up before any message or timer can tell its run. */
static void test_a_child_that_gives_up_at_once_was_interrupted(void **state)
{
	for (int timed = 0; timed < 2; timed++) {
		atomic_int started = 0;
		struct dgr_graph *child = graph_of(1, give_up_when_asked, &started);
		struct dgr_graph *parent = graph_of(1, run_children_and_continue, child);

		assert_ok(dgr_graph_seal(child));
		assert_ok(dgr_action_set_timeout(parent, 0, timed ? 20 * DGR_MS : 0));
		struct dgr_run *run = start_run(*state, parent, NULL);

		if (!timed) {
			wait_for_count(&started, 1);
			dgr_run_cancel(run);
		}
		assert_int_equal(finish_action(run), timed ? ETIMEDOUT : ECANCELED);
		dgr_graph_free(parent);
		dgr_graph_free(child);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_parent_takes_status_and_change_from_its_children),
		IN_EACH_MODE(test_bad_children_are_refused),
		IN_EACH_MODE(test_depth_is_limited),
		IN_EACH_MODE(test_cancel_reaches_grandchildren_but_spares_their_cleanup),
		IN_EACH_MODE(test_children_of_a_cleanup_action_stop_only_for_an_abort),
		IN_EACH_MODE(test_stop_on_error_starts_no_more_children),
		IN_EACH_MODE(test_failed_child_stops_its_siblings_on_error),
		IN_EACH_MODE(test_parents_timeout_stops_its_children),
		IN_EACH_MODE(test_goal_of_a_child_graph_stops_that_graph_alone),
		IN_EACH_MODE(test_retry_runs_the_children_again_and_reports_the_last),
		IN_EACH_MODE(test_children_have_their_own_data_and_a_continuation_may_forgive_them),
		IN_EACH_MODE(test_orphaned_children_are_frozen_too),
		WITH_ONE_WORKER(test_a_child_that_gives_up_at_once_was_interrupted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
