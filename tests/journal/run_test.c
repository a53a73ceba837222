/* A journal within runs: results, events, attempts, resume-only actions, dry runs and the lock. */
#include "support/journals.h"

/* What an action of these tests does, and what it saw. */
struct script {
	int64_t result;
	const char *emits;
	uint32_t hangs_at; /* this attempt never ends */
	atomic_int calls;
	atomic_int attempt;
};

static int64_t perform(struct dgr_task *task, void *arg)
{
	struct script *script = arg;

	script->calls++;
	script->attempt = (int)dgr_task_attempt(task);
	if (script->emits && dgr_task_emit(task, script->emits) < 0)
		return -ENOENT;
	if (dgr_task_attempt(task) == script->hangs_at)
		return dgr_task_sleep(task, HOUR_NS);
	return script->result;
}

static void test_result_and_events_are_restored(void **state)
{
	struct script probe = { .result = 1LL << 40, .emits = "found" }, use = { .result = -EIO };
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();
	int prober = add_journaled(graph, "probe", perform, &probe);
	int user = add_journaled(graph, "use", perform, &use);
	int maker = add_journaled(graph, "make", succeed, NULL);

	assert_ok(dgr_graph_may_emit(graph, prober, "missing"));
	assert_ok(dgr_graph_may_emit(graph, prober, "found"));
	assert_ok(dgr_graph_want(graph, user, "found"));
	assert_ok(dgr_graph_want(graph, maker, "missing"));
	assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);

	struct dgr_journal *journal = open_journal(path, NULL);

	use.result = 0;
	struct dgr_run *run = start_run(*state, graph, OPTS(run, .journal = journal));

	assert_ok(dgr_run_wait(run));
	assert_int_equal(probe.calls, 1);
	assert_int_equal(use.calls, 2);
	assert_int_equal(dgr_run_result(run, prober), 1LL << 40);
	assert_int_equal(dgr_run_state(run, maker), DGR_STATE_SKIPPED);
	assert_int_equal(dgr_journal_explain(run, prober, NULL, 0), -ENODATA);
	dgr_run_free(run);
	dgr_journal_free(journal);
	dgr_graph_free(graph);
	journal_path_free(path);
}

/* Leave the journal as it is when @script's hanging attempt has begun. */
static void crash_in(struct dgr_executor *executor, struct dgr_graph *graph, const char *path,
		     struct script *script)
{
	struct dgr_journal *journal = open_journal(path, NULL);
	struct dgr_run *run = start_run(executor, graph, OPTS(run, .journal = journal));

	pump_until(executor, script->attempt == (int)script->hangs_at);
	struct contents at_crash = contents_of(path);

	dgr_run_cancel(run);
	assert_int_equal(finish_run(run), -ECANCELED);
	dgr_journal_free(journal);
	write_contents(path, at_crash.data, at_crash.size);
	free(at_crash.data);
	script->hangs_at = 0;
	script->calls = 0;
	script->attempt = 0;
}

static void test_attempts_outlive_a_crash_but_not_a_failure(void **state)
{
	struct script flaky = { .result = -EIO, .hangs_at = 3 };
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();

	add_journaled(graph, "flaky", perform, &flaky);
	assert_ok(dgr_action_set_retry(graph, 0, OPTS(retry, .attempts = 5)));
	crash_in(*state, graph, path, &flaky);
	flaky.hangs_at = 4;
	crash_in(*state, graph, path, &flaky);

	assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
	assert_int_equal(flaky.calls, 2);
	assert_int_equal(flaky.attempt, 5);

	assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
	assert_int_equal(flaky.calls, 2 + 5);
	dgr_graph_free(graph);
	journal_path_free(path);
}

static void test_one_more_attempt_is_always_made(void **state)
{
	struct script broken = { .result = -EIO }, slow = { .hangs_at = 1 };
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();

	add_journaled(graph, "broken", perform, &broken);
	assert_ok(dgr_graph_after(graph, add_journaled(graph, "slow", perform, &slow), 0));
	crash_in(*state, graph, path, &slow);
	broken.result = 0;
	assert_ok(run_journaled(*state, graph, path));
	assert_int_equal(broken.calls, 2);
	dgr_graph_free(graph);
	journal_path_free(path);
}

static void test_an_edit_gives_fresh_attempts(void **state)
{
	struct script flaky = { .result = -EIO, .hangs_at = 3 };
	char *path = journal_path_new();

	for (int version = 0; version < 2; version++) {
		struct dgr_graph *graph = new_graph();

		add_journaled(graph, "flaky", perform, &flaky);
		assert_ok(dgr_action_set_journaled(graph, 0, &version, sizeof(version)));
		assert_ok(dgr_action_set_retry(graph, 0, OPTS(retry, .attempts = 5)));
		if (version == 0)
			crash_in(*state, graph, path, &flaky);
		else
			assert_int_equal(run_journaled(*state, graph, path), DGR_FAILED);
		dgr_graph_free(graph);
	}
	assert_int_equal(flaky.calls, 5);
	journal_path_free(path);
}

static void test_a_crash_before_any_journaled_action_leaves_a_run_to_resume(void **state)
{
	struct script first = { .hangs_at = 1 };
	struct dgr_graph *graph = graph_of(1, perform, &first);
	char *path = journal_path_new();

	crash_in(*state, graph, path, &first);

	struct dgr_journal *journal = open_journal(path, NULL);

	assert_true(dgr_journal_unfinished(journal));
	dgr_journal_free(journal);
	dgr_graph_free(graph);
	journal_path_free(path);
}

static void test_a_spell_unjournaled_is_not_forgotten(void **state)
{
	char *path = journal_path_new();

	for (int life = 0; life < 3; life++) {
		struct play *play = life == 1 ? play_new("!a") : journaled_play("a !b");

		assert_int_equal(run_journaled(*state, play->graph, path), DGR_FAILED);
		assert_int_equal(play_part(play, "a")->calls, 1);
		play_free(play);
	}
	journal_path_free(path);
}

static void test_resume_only_runs_once_per_restart(void **state)
{
	char *path = journal_path_new();

	for (int life = 0; life < 4; life++) {
		struct play *play = journaled_play(life < 2 ? "_early !a late" : "_early a late");
		int want = life == 1 || life == 2;

		assert_ok(dgr_action_set_resume_only(play->graph, play_id(play, "_early")));
		assert_ok(dgr_action_set_resume_only(play->graph, play_id(play, "late")));
		run_journaled(*state, play->graph, path);
		assert_int_equal(play_part(play, "_early")->calls, want);
		assert_int_equal(play_part(play, "late")->calls, want);
		play_free(play);
	}
	journal_path_free(path);
}

/* The loser of "any of" goes on after the dependent has run, but did not start since. */
static void test_a_slow_emitter_outdates_nothing(void **state)
{
	struct play *play = journaled_play("@fast @slow use>!last");
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);

	assert_ok(dgr_graph_emit(play->graph, play_id(play, "fast"), "up"));
	assert_ok(dgr_graph_emit(play->graph, play_id(play, "slow"), "up"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "use"), "up"));
	play_start(play, *state, OPTS(run, .journal = journal));
	play_await(play, "slow");
	play_release(play, "fast", 0);
	play_await_state(play, "last", DGR_STATE_FAILED);
	play_release(play, "slow", 0);
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);

	assert_int_equal(play_run(play, *state, OPTS(run, .journal = journal)), DGR_FAILED);
	assert_int_equal(play_part(play, "use")->calls, 0);
	assert_int_equal(play_part(play, "last")->calls, 1);
	play_free(play);
	dgr_journal_free(journal);
	journal_path_free(path);
}

static void note_verdict(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	int *verdicts = data;

	if (moment == DGR_MOMENT_ENDED)
		verdicts[record->action] =
			dgr_journal_explain(record->run, record->action, NULL, 0);
}

static void test_a_dry_run_gives_the_same_verdicts_and_writes_nothing(void **state)
{
	static const int want[] = { DGR_VERDICT_RESTORED, DGR_VERDICT_EDITED, DGR_VERDICT_OUTDATED,
				    DGR_VERDICT_FAILED };
	struct play *before = journaled_play("a>b>c>!d"), *play = journaled_play("a>b>c>d");
	char *path = journal_path_new();

	assert_int_equal(run_journaled(*state, before->graph, path), DGR_FAILED);
	assert_ok(dgr_action_set_journaled(play->graph, play_id(play, "b"), "2", 1));

	struct contents contents = contents_of(path);
	struct dgr_journal *writer = open_journal(path, NULL);
	struct dgr_journal *reader =
		open_journal(path, OPTS(journal, .flags = DGR_JOURNAL_READ_ONLY));
	struct dgr_journal *journals[] = { reader, writer, writer };

	for (int i = 0; i < 3; i++) {
		int got[4] = { -1, -1, -1, -1 };

		assert_contents(path, contents.data, contents.size);
		assert_ok(
			play_run(play, *state,
				 OPTS(run, .journal = journals[i], .flags = i < 2 ? DGR_RUN_DRY : 0,
				      .observer = note_verdict, .data = got)));
		assert_memory_equal(got, want, sizeof(want));
		assert_int_equal(dgr_journal_unfinished(journals[i]), i < 2);
	}
	assert_int_equal(dgr_run_start(*state, play->graph, OPTS(run, .journal = reader), NULL),
			 -EROFS);
	dgr_journal_free(reader);
	dgr_journal_free(writer);
	free(contents.data);
	play_free(before);
	play_free(play);
	journal_path_free(path);
}

static void note_release(void *released)
{
	++*(atomic_int *)released;
}

static void test_an_orphan_keeps_the_lock(void **state)
{
	struct play *play = journaled_play("#a @goal");
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);
	atomic_int released = 0;

	/* So the run would have succeeded, and closed the journal, but for its orphan. */
	assert_ok(dgr_graph_set_goal(play->graph, play_id(play, "goal")));
	play_start(play, *state,
		   OPTS(run, .journal = journal, .orphan_timeout_ns = DGR_MS, .data = &released,
			.release = note_release));
	play_await(play, "a");
	play_release(play, "goal", 0);
	assert_int_equal(dgr_run_wait(play->run), DGR_ORPHANED);
	assert_int_equal(dgr_run_start(*state, play->graph, OPTS(run, .journal = journal), NULL),
			 -EBUSY);
	dgr_journal_free(journal);
	dgr_run_free(play->run);
	play->run = NULL;
	assert_int_equal(dgr_journal_open(path, NULL, &journal), -EBUSY);

	play_release(play, "a", 0);
	pump_until(*state, released);
	play_free(play);

	play = journaled_play("a>b");
	assert_ok(run_journaled(*state, play->graph, path));
	assert_int_equal(play_part(play, "a")->calls, 0);
	assert_int_equal(play_part(play, "b")->calls, 1);
	play_free(play);
	journal_path_free(path);
}

static void test_nothing_starts_while_a_fatal_failure_is_recorded(void **state)
{
	struct play *play = journaled_play("@a _b");
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);

	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	for (int id = 0; id < 2; id++) {
		assert_ok(dgr_action_add_pool(play->graph, id, "one"));
		assert_ok(dgr_action_set_cost(play->graph, id, 2 - id));
	}
	play_start(play, *state, OPTS(run, .journal = journal, .flags = DGR_RUN_STOP_ON_ERROR));
	play_release(play, "a", -EIO);
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "failed a, canceled _b");
	play_free(play);
	dgr_journal_free(journal);
	journal_path_free(path);
}

static void test_an_empty_graph_closes_its_journal(void **state)
{
	struct play *failing = journaled_play("!a"), *empty = journaled_play("");
	char *path = journal_path_new();

	assert_int_equal(run_journaled(*state, failing->graph, path), DGR_FAILED);
	assert_ok(run_journaled(*state, empty->graph, path));

	struct dgr_journal *journal = open_journal(path, NULL);

	assert_false(dgr_journal_unfinished(journal));
	dgr_journal_free(journal);
	play_free(failing);
	play_free(empty);
	journal_path_free(path);
}

/* The news of a cancel is urgent, and so reaches a worker before the run has begun. */
static void test_a_cancel_releases_no_cleanup_before_the_run_begins(void **state)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = new_graph();
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);
	int waiter = add_journaled(graph, "wait", succeed, NULL);
	int cleanup = add_journaled(graph, "clean", succeed, &calls);

	assert_ok(dgr_graph_set_external(graph, "go"));
	assert_ok(dgr_graph_want(graph, waiter, "go"));
	assert_ok(dgr_graph_after(graph, cleanup, waiter));
	assert_ok(dgr_action_set_cleanup(graph, cleanup));
	struct dgr_run *run = start_run(*state, graph, OPTS(run, .journal = journal));

	dgr_run_cancel(run);
	assert_int_equal(finish_run(run), -ECANCELED);
	assert_int_equal(calls, 1);
	dgr_journal_free(journal);
	dgr_graph_free(graph);
	journal_path_free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_result_and_events_are_restored),
		IN_EACH_MODE(test_attempts_outlive_a_crash_but_not_a_failure),
		IN_EACH_MODE(test_one_more_attempt_is_always_made),
		IN_EACH_MODE(test_an_edit_gives_fresh_attempts),
		IN_EACH_MODE(test_a_crash_before_any_journaled_action_leaves_a_run_to_resume),
		IN_EACH_MODE(test_a_spell_unjournaled_is_not_forgotten),
		IN_EACH_MODE(test_resume_only_runs_once_per_restart),
		IN_EACH_MODE(test_a_slow_emitter_outdates_nothing),
		IN_EACH_MODE(test_a_dry_run_gives_the_same_verdicts_and_writes_nothing),
		IN_EACH_MODE(test_an_orphan_keeps_the_lock),
		EMBEDDED(test_nothing_starts_while_a_fatal_failure_is_recorded),
		IN_EACH_MODE(test_an_empty_graph_closes_its_journal),
		IN_EACH_MODE(test_a_cancel_releases_no_cleanup_before_the_run_begins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
