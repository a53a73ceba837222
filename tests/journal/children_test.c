/* Children in a journal: graphs in turn, retries, parents without names, and depth. */
#include "journal/journal.h"
#include "support/journals.h"

struct rounds {
	struct dgr_graph *graph;
	int left;
};

static int64_t next_round(struct dgr_task *task, int64_t result, void *arg)
{
	struct rounds *rounds = arg;

	if (result < 0 || rounds->left-- == 0)
		return result < 0 ? result : -EIO;
	dgr_task_then(task, next_round, rounds);
	return dgr_task_child(task, rounds->graph, NULL);
}

/* Runs one graph as often as it is told, and then fails. */
static int64_t first_round(struct dgr_task *task, void *rounds)
{
	return next_round(task, 0, rounds);
}

static void test_children_that_record_nothing_leave_nothing(void **state)
{
	struct play *child = play_new("x>y");
	struct rounds rounds = { child->graph, 100 };
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);
	struct dgr_graph *grandchild = graph_of(2, succeed, NULL);

	assert_true(dgr_graph_add(child->graph, NULL, run_children, grandchild) > 0);
	assert_ok(dgr_graph_seal(child->graph) | dgr_graph_seal(grandchild));
	add_journaled(graph, "loop", first_round, &rounds);
	assert_int_equal(finish_run(start_run(*state, graph, OPTS(run, .journal = journal))),
			 DGR_FAILED);
	assert_int_equal(play_part(child, "y")->calls, 100);
	assert_int_equal(journal->writer.ledger.entries.count, 1);
	dgr_journal_free(journal);
	dgr_graph_free(grandchild);
	dgr_graph_free(graph);
	play_free(child);
	journal_path_free(path);
}

static void test_graphs_run_in_turn_are_remembered_apart(void **state)
{
	struct play *child = journaled_play("x");
	struct rounds rounds = { child->graph, 2 };
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();

	assert_ok(dgr_graph_seal(child->graph));
	add_journaled(graph, "loop", first_round, &rounds);
	assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
	assert_int_equal(play_part(child, "x")->calls, 2);
	rounds.left = 3;
	assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
	assert_int_equal(play_part(child, "x")->calls, 3);
	dgr_graph_free(graph);
	play_free(child);
	journal_path_free(path);
}

static void test_a_parents_retry_runs_all_its_children(void **state)
{
	struct play *child = journaled_play("x>!y");
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();

	assert_ok(dgr_action_set_retry(child->graph, 1, OPTS(retry, .attempts = 2)));
	assert_ok(dgr_graph_seal(child->graph));
	add_journaled(graph, "parent", run_children, child->graph);
	assert_ok(dgr_action_set_retry(graph, 0, OPTS(retry, .attempts = 3)));
	assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
	assert_int_equal(play_part(child, "x")->calls, 3);
	assert_int_equal(play_part(child, "y")->calls, 3 * 2);
	dgr_graph_free(graph);
	play_free(child);
	journal_path_free(path);
}

static void test_parents_of_one_name_or_none_are_told_apart(void **state)
{
	static const char *const names[] = { NULL, "twin", "" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct play *first = journaled_play("x"), *second = journaled_play("!x");
		struct dgr_graph *graph = new_graph();
		char *path = journal_path_new();

		assert_ok(dgr_graph_seal(first->graph));
		assert_ok(dgr_graph_seal(second->graph));
		dgr_graph_add(graph, names[i], run_children, first->graph);
		dgr_graph_add(graph, names[i], run_children, second->graph);
		assert_ok(dgr_graph_require(graph, 1, 0));
		for (int life = 0; life < 2; life++)
			assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
		assert_int_equal(play_part(first, "x")->calls, 1);
		assert_int_equal(play_part(second, "x")->calls, 2);
		dgr_graph_free(graph);
		play_free(first);
		play_free(second);
		journal_path_free(path);
	}
}

static int64_t run_second(struct dgr_task *task, int64_t result, void *graph)
{
	return result < 0 ? result : dgr_task_child(task, graph, NULL);
}

static int64_t run_both(struct dgr_task *task, void *arg)
{
	struct play **plays = arg;

	dgr_task_then(task, run_second, plays[1]->graph);
	return dgr_task_child(task, plays[0]->graph, NULL);
}

static void test_a_later_graph_waits_for_an_earlier(void **state)
{
	static const struct {
		const char *first, *version;
		int calls; /* of the second graph's journaled action */
	} lives[] = {
		{ "x", "1", 1 },     { "x", "1", 0 }, { "x", "2", 1 },
		{ "x>!_z", "3", 0 }, { "x", "3", 1 }, { "x", "3", 0 },
	};
	char *path = journal_path_new();

	for (size_t i = 0; i < ARRAY_SIZE(lives); i++) {
		struct play *plays[] = { journaled_play(lives[i].first), journaled_play("y>!z") };
		struct dgr_graph *graph = new_graph();

		assert_ok(dgr_action_set_journaled(plays[0]->graph, 0, lives[i].version, 1));
		assert_ok(dgr_graph_seal(plays[0]->graph));
		assert_ok(dgr_graph_seal(plays[1]->graph));
		add_journaled(graph, "parent", run_both, plays);
		assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
		assert_int_equal(play_part(plays[1], "y")->calls, lives[i].calls);
		dgr_graph_free(graph);
		play_free(plays[0]);
		play_free(plays[1]);
	}
	journal_path_free(path);
}

/* The only journaled action under "_top" is at the greatest depth that there may be. */
static void test_the_deepest_child_outdates_what_follows(void **state)
{
	char *path = journal_path_new();

	for (int life = 0; life < 3; life++) {
		struct play *play = journaled_play("_top>next>!last");
		struct dgr_graph *graphs[DGR_MAX_DEPTH] = { new_graph() };
		atomic_int calls = 0;

		dgr_graph_add(graphs[0], "leaf", succeed, &calls);
		assert_ok(dgr_action_set_journaled(graphs[0], 0, life < 2 ? "1" : "2", 1));
		assert_ok(dgr_graph_seal(graphs[0]));
		for (int depth = 1; depth < DGR_MAX_DEPTH; depth++) {
			graphs[depth] = graph_of(1, run_children, graphs[depth - 1]);
			assert_ok(dgr_graph_seal(graphs[depth]));
		}
		play_part(play, "_top")->children = graphs[DGR_MAX_DEPTH - 1];
		assert_int_equal(run_journaled(*state, play->graph, path), DGR_FAILED);
		assert_int_equal(calls, life != 1);
		assert_int_equal(play_part(play, "next")->calls, life != 1);
		for (int depth = 0; depth < DGR_MAX_DEPTH; depth++)
			dgr_graph_free(graphs[depth]);
		play_free(play);
	}
	journal_path_free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_children_that_record_nothing_leave_nothing),
		IN_EACH_MODE(test_graphs_run_in_turn_are_remembered_apart),
		IN_EACH_MODE(test_a_parents_retry_runs_all_its_children),
		IN_EACH_MODE(test_parents_of_one_name_or_none_are_told_apart),
		IN_EACH_MODE(test_a_later_graph_waits_for_an_earlier),
		WITH_TWO_WORKERS(test_the_deepest_child_outdates_what_follows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
