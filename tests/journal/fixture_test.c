/*
 * A journal of format version 1, as it was written, must always be understood. It holds one failed
 * run of the graph below, with identity "4.2", in which install/db2 failed.
 */
#include "support/journals.h"

#define FIXTURE SOURCE_DIR "/tests/journal/version-1.journal"

static int64_t probe(struct dgr_task *task, void *calls)
{
	succeed(task, calls);
	return dgr_task_emit(task, "found") ? -ENOENT : 42;
}

static void test_version_1_resumes(void **state)
{
	struct play *nodes = journaled_play("db1>db2");
	struct play *play =
		journaled_play("=check^never fetch>install lock~+_unlock install~report");
	struct contents fixture = contents_of(FIXTURE);
	char *path = journal_path_new();
	atomic_int probes = 0;
	int prober = dgr_graph_add(play->graph, "probe", probe, &probes);

	assert_ok(dgr_graph_seal(nodes->graph));
	play_part(play, "install")->children = nodes->graph;
	assert_ok(dgr_action_set_journaled(play->graph, prober, "v1", 2));
	assert_ok(dgr_graph_may_emit(play->graph, prober, "found"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "fetch"), "found"));
	write_contents(path, fixture.data, fixture.size);

	struct dgr_journal *journal = open_journal(path, OPTS(journal, .identity = "4.2"));

	assert_true(dgr_journal_unfinished(journal));
	assert_ok(play_run(play, *state, OPTS(run, .journal = journal)));
	assert_states(play,
		      "succeeded check fetch install lock _unlock report probe, skipped never");
	assert_int_equal(play_result(play, "probe"), 42);
	assert_int_equal(probes + play_part(play, "check")->calls +
				 play_part(play, "fetch")->calls + play_part(nodes, "db1")->calls,
			 0);
	assert_int_equal(play_part(nodes, "db2")->calls, 1);
	assert_int_equal(play_part(play, "lock")->calls, 1);
	assert_int_equal(play_part(play, "report")->calls, 1);
	dgr_journal_free(journal);
	play_free(play);
	play_free(nodes);
	free(fixture.data);
	journal_path_free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = { EMBEDDED(test_version_1_resumes) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
