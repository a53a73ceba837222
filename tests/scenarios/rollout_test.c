/* Batches, a budget of failures, actions that may fail, and what a journal makes of them. */
#include "support/journals.h"

#define STOPPING OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR)

static void test_a_batch_ends_before_the_next_begins(void **state)
{
	struct play *play = play_new("@A @B @C D E");

	assert_ok(dgr_graph_set_batch_size(play->graph, 2));
	play_start(play, *state, NULL);
	play_await(play, "A");
	play_release(play, "B", -EIO);
	play_await_state(play, "B", DGR_STATE_FAILED);
	play_release(play, "A", 0);
	play_release(play, "C", 0);
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "succeeded A C D E, failed B");
	assert_true(play_in_order(play, "A", "C") && play_in_order(play, "A", "D"));
	assert_true(play_in_order(play, "C", "E"));
	assert_int_equal(dgr_graph_set_batch_size(play->graph, 1), -EBUSY);
	play_free(play);
}

static void test_the_budget(void **state)
{
	static const struct {
		const char *text;
		uint32_t budget;
		int status;
		const char *states;
	} rows[] = {
		{ "!A !B C", 2, 0, "succeeded C, failed A B" },
		{ "!A !B C +D", 1, DGR_FAILED, "succeeded D, failed A B, canceled C" },
		{ "A !B C", 0, DGR_FAILED, "succeeded A, failed B, canceled C" },
		{ "!A>B", 1, DGR_FAILED, "failed A, blocked B" },
		{ "A +!B", 1, DGR_FAILED, "succeeded A, failed B" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *play = play_new(rows[i].text);

		assert_ok(dgr_graph_set_batch_size(play->graph, 1));
		assert_ok(dgr_graph_set_max_failures(play->graph, rows[i].budget));
		/* Each run has the whole budget. */
		for (int run = 0; run < 2; run++) {
			assert_int_equal(play_run(play, *state, run ? STOPPING : NULL),
					 rows[i].status);
			assert_states(play, rows[i].states);
		}
		play_free(play);
	}
}

static void test_an_allowed_failure_blocks_nothing(void **state)
{
	struct play *play = play_new("!A>B A|C A^D A?E");

	assert_ok(dgr_action_set_allow_failure(play->graph, play_id(play, "A")));
	assert_ok(dgr_graph_set_max_failures(play->graph, 0));
	assert_ok(play_run(play, *state, STOPPING));
	assert_states(play, "succeeded B C E, failed A, skipped D");
	play_free(play);
}

static void test_children_do_not_stop_a_parent_that_may_fail(void **state)
{
	for (int budget = 0; budget < 2; budget++) {
		struct play *play = play_new("B");
		int parent = play_nest(play, "P", play_new("!X"));

		assert_ok(budget ? dgr_graph_set_max_failures(play->graph, 1)
				 : dgr_action_set_allow_failure(play->graph, parent));
		assert_ok(dgr_graph_after(play->graph, play_id(play, "B"), parent));
		assert_ok(play_run(play, *state, STOPPING));
		assert_states(play, "succeeded B, failed P");
		play_free(play);
	}
}

static void test_a_resume_repeats_only_the_failure(void **state)
{
	struct play *play = journaled_play("A !B C");
	char *path = journal_path_new();

	assert_ok(dgr_graph_set_batch_size(play->graph, 1));
	assert_ok(dgr_graph_set_max_failures(play->graph, 1));
	assert_ok(run_journaled(*state, play->graph, path));
	assert_ok(run_journaled(*state, play->graph, path));
	play_part(play, "B")->mark = 0;
	assert_ok(run_journaled(*state, play->graph, path));
	assert_int_equal(play_part(play, "B")->calls, 3);
	assert_int_equal(play_part(play, "C")->calls, 1);
	assert_ok(run_journaled(*state, play->graph, path));
	assert_int_equal(play_part(play, "C")->calls, 2);
	play_free(play);
	journal_path_free(path);
}

static int64_t take_note(struct dgr_task *task, void *arg)
{
	const struct dgr_run *run = dgr_task_run(task);

	return dgr_journal_set_note(run, "key", arg) ?: dgr_journal_invalidate(run, 1);
}

static void test_notes_last_until_the_journal_is_closed(void **state)
{
	struct play *play = journaled_play("_A>B>!C");
	char *path = journal_path_new(), text[4];
	int noter = dgr_graph_add(play->graph, "note", take_note, "value");

	assert_ok(dgr_graph_require(play->graph, play_id(play, "_A"), noter));
	for (int run = 1; run <= 2; run++) {
		assert_int_equal(run_journaled(*state, play->graph, path),
				 run == 1 ? DGR_FAILED : 0);
		assert_int_equal(play_part(play, "B")->calls, run);

		struct dgr_journal *journal = open_journal(path, NULL);

		assert_int_equal(dgr_journal_note(journal, "key", text, sizeof(text)),
				 run == 1 ? 5 : -ENODATA);
		assert_string_equal(text, "val");
		assert_int_equal(dgr_journal_note(journal, "other", NULL, 0), -ENODATA);
		dgr_journal_free(journal);
		play_part(play, "C")->mark = 0;
	}
	play_free(play);
	journal_path_free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_batch_ends_before_the_next_begins),
		IN_EACH_MODE(test_the_budget),
		IN_EACH_MODE(test_an_allowed_failure_blocks_nothing),
		IN_EACH_MODE(test_children_do_not_stop_a_parent_that_may_fail),
		IN_EACH_MODE(test_a_resume_repeats_only_the_failure),
		IN_EACH_MODE(test_notes_last_until_the_journal_is_closed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
