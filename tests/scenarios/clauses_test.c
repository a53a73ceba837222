/* Every clause against every state of one target and of two, and clauses in combination. */
#include "support/test.h"

enum { CHANGED, UNCHANGED, SKIPPED, FAILED, BLOCKED, CANCELED, KINDS };

/* What goes before a target's name to bring it to each state. H is held until the cancel. */
static const char *const recipes[KINDS] = { "", "=", "=U^", "!", "!F>", "@H~" };

/*
 * What becomes of X, by the kinds of its first target (the word) and its second (the letter): it
 * Runs, or is Skipped, Blocked or Canceled. With one target, the diagonal applies.
 */
static const struct clause {
	const char *link;
	const char *plain, *as_cleanup;
} clauses[] = {
	{ ">", "RRRBBC RRRBBC RRRBBC BBBBBB BBBBBB CCCBBC", NULL },
	{ "^", "RRRBBC RSSBBC RSSBBC BBBBBB BBBBBB CCCBBC", NULL },
	{ "?", "SSSRRR SSSRSS SSSRSS RRRRRR RSSRSS RSSRSS", NULL },
	{ "~", "RRRRRC RRRRRC RRRRRC RRRRRC RRRRRC CCCCCC",
	  "RRRRRR RRRRRR RRRRRR RRRRRR RRRRRR RRRRRR" },
	{ "wave", "RRRRRC RRRRRC RRRRRC RRRRRC RRRRRC CCCCCC",
	  "RRRRRR RRRRRR RRRRRR RRRRRR RRRRRR RRRRRR" },
	{ "event", "RRRRRR RRRRRR RRRRRR RRRBBB RRRBBB RRRBBC", NULL },
};

struct cell {
	const struct clause *clause;
	bool cleanup;
	int targets;
	int kinds[2];
};

static const char *const names[] = { "T0", "T1" };

static struct play *play_of(const struct cell *cell)
{
	const char *link = cell->clause->link;
	char text[64], *end = stpcpy(text, cell->cleanup ? "+X" : "X");

	for (int i = 0; i < cell->targets; i++) {
		end += sprintf(end, " %s%s", recipes[cell->kinds[i]], names[i]);
		if (strlen(link) == 1)
			end += sprintf(end, "%sX", link);
	}
	struct play *play = play_new(text);

	for (int i = 0; i < cell->targets; i++) {
		if (strcmp(link, "wave") == 0) {
			assert_ok(dgr_action_set_wave(play->graph, play_id(play, names[i]), 3));
			assert_ok(dgr_action_set_wave(play->graph, play_id(play, "X"), 8));
		} else if (strcmp(link, "event") == 0) {
			assert_ok(dgr_graph_emit(play->graph, play_id(play, names[i]), "go"));
			assert_ok(dgr_graph_want(play->graph, play_id(play, "X"), "go"));
		}
	}
	return play;
}

static void check_cell(struct dgr_executor *executor, const struct cell *cell)
{
	static const enum dgr_state reached[KINDS] = {
		DGR_STATE_SUCCEEDED, DGR_STATE_SUCCEEDED, DGR_STATE_SKIPPED,
		DGR_STATE_FAILED,    DGR_STATE_BLOCKED,	  DGR_STATE_CANCELED,
	};
	const struct clause *clause = cell->clause;
	const char *table =
		cell->cleanup && clause->as_cleanup ? clause->as_cleanup : clause->plain;
	char want = table[cell->kinds[0] * (KINDS + 1) + cell->kinds[1]];
	bool any_of = strcmp(clause->link, "event") == 0;
	struct play *play = play_of(cell);

	play_start(play, executor, NULL);
	for (int i = 0; i < cell->targets; i++)
		if (cell->kinds[i] != CANCELED)
			play_await_state(play, names[i], reached[cell->kinds[i]]);
	if (any_of && want == 'R')
		play_await(play, "X");
	if (cell->kinds[0] == CANCELED || cell->kinds[1] == CANCELED) {
		play_await(play, "H");
		if (!any_of || want != 'R')
			assert_int_equal(play_state(play, "X"), DGR_STATE_WAITING);
		dgr_run_cancel(play->run);
	}
	dgr_run_wait(play->run);

	if ("wrRFSBC"[play_state(play, "X")] != want)
		fail_msg("%s%s on kinds %d and %d of %d: X is not %c in: %s", clause->link,
			 cell->cleanup ? " (cleanup)" : "", cell->kinds[0], cell->kinds[1],
			 cell->targets, want, play_states(play));
	assert_int_equal(play_part(play, "X")->calls, want == 'R');
	assert_int_equal(play_result(play, "X"), want == 'R' ? 0 : -ENODATA);
	for (int i = 0; i < cell->targets; i++)
		assert_int_equal(play_state(play, names[i]), reached[cell->kinds[i]]);
	play_free(play);
}

static void test_every_cell(void **state)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(clauses); i++) {
		struct cell cell = { .clause = &clauses[i / 2], .cleanup = i % 2 };

		for (int pair = 0; pair < KINDS * KINDS; pair++) {
			cell.kinds[0] = pair / KINDS;
			cell.kinds[1] = pair % KINDS;
			cell.targets = 2;
			check_cell(*state, &cell);
			cell.targets = 1;
			if (cell.kinds[0] == cell.kinds[1])
				check_cell(*state, &cell);
		}
	}
}

static void test_combinations(void **state)
{
	static const struct {
		const char *text, *states;
	} rows[] = {
		/* Blocked beats skipped. */
		{ "!A>X =B^X", "succeeded B, failed A, blocked X" },
		{ "!A>X B?X", "succeeded B, failed A, blocked X" },
		/* All clauses must hold. */
		{ "A>X =B^X", "succeeded A B, skipped X" },
		{ "A^X B?X", "succeeded A B, skipped X" },
		{ "A^X !B?X", "succeeded A X, failed B" },
		{ "A|X !B|X", "succeeded A, failed B, blocked X" },
		/* Only the targets of a clause count for it. */
		{ "!A~X B?X", "succeeded B, failed A, skipped X" },
		/* Two clauses on one target. */
		{ "!A>X A~X", "failed A, blocked X" },
		{ "!A>X A?X", "failed A, blocked X" },
		{ "A>X A^X A~X A|X A>X", "succeeded A X" },
		/* To dependents, skipped is an unchanged success. */
		{ "=A^B>C B^D B|E", "succeeded A C E, skipped B D" },
		/* A failure that is handled still blocks. */
		{ "!A?B>C A>D", "succeeded B C, failed A, blocked D" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *play = play_new(rows[i].text);
		int status = play_run(play, *state, NULL);

		assert_states(play, rows[i].states);
		assert_int_equal(status, strchr(rows[i].text, '!') ? DGR_FAILED : 0);
		play_free(play);
	}
}

static void test_skipped_beats_canceled(void **state)
{
	struct play *play = play_new("=A^X @H~X A^Y H~B>Y");

	play_start(play, *state, NULL);
	play_await_state(play, "A", DGR_STATE_SUCCEEDED);
	play_await(play, "H");
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded A, failed H, skipped X Y, canceled B");
	play_free(play);
}

static void test_doomed_action_ends_after_all_that_it_waits_for(void **state)
{
	struct play *play = play_new("!A>X~Y @B>X");

	play_start(play, *state, NULL);
	play_await_state(play, "A", DGR_STATE_FAILED);
	play_await(play, "B");
	assert_states(play, "waiting X Y, running B, failed A");
	play_release(play, "B", 0);
	assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
	assert_states(play, "succeeded Y B, failed A, blocked X");
	assert_true(play_in_order(play, "B", "Y"));
	play_free(play);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_every_cell),
		IN_EACH_MODE(test_combinations),
		IN_EACH_MODE(test_skipped_beats_canceled),
		IN_EACH_MODE(test_doomed_action_ends_after_all_that_it_waits_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
