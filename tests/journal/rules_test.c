/* What is restored and what runs again: stories of several runs through one journal. */
#include "support/journals.h"

#include <pthread.h>

struct step {
	const char *play;
	const char *children; /* the play that action "p" or "_p" runs */
	const char *edited;   /* this action has another fingerprint */
	const char *crash_in; /* the process dies while this held action runs */
	const char *cancel_in;
	bool waves; /* each action is in a wave of its own, in order */
	bool partial;
	const char *want; /* each verdict, in order of name; NULL: any */
};

struct story {
	const char *name;
	struct step steps[5];
};

static const struct story stories[] = {
	{ "a failure resumes, and a success starts afresh",
	  { { .play = "a>!b>c", .want = "a new, b new" },
	    { .play = "a>b>c", .want = "a restored, b failed, c new" },
	    { .play = "a>b>c", .want = "a new, b new, c new" } } },
	{ "a crash",
	  { { .play = "a>@b>c", .crash_in = "b" },
	    { .play = "a>b>c", .want = "a restored, b interrupted, c new" } } },
	{ "a cancel",
	  { { .play = "a>@b>c", .cancel_in = "b" },
	    { .play = "a>b>c", .want = "a restored, b interrupted, c new" } } },
	{ "what is not journaled makes nothing repeat",
	  { { .play = "_a>b>!c" },
	    { .play = "_a>b>c", .want = "_a unjournaled, b restored, c failed" } } },
	{ "a rollback undoes",
	  { { .play = "fetch>install>!restart?rollback install?rollback" },
	    { .play = "fetch>install>restart?rollback install?rollback",
	      .want = "fetch restored, install cleanup rollback has started since, "
		      "restart failed" } } },
	{ "even if it is not journaled, and has since been removed",
	  { { .play = "install>!restart?_rollback install?_rollback" },
	    { .play = "install>restart",
	      .want = "install cleanup _rollback has started since, restart failed" } } },
	{ "a rollback that was skipped undoes nothing",
	  { { .play = "install?rollback install>!b" },
	    { .play = "install?rollback install>b", .want = "b failed, install restored" } } },
	{ "a cleanup undoes",
	  { { .play = "mount>!work~+umount mount~umount" },
	    { .play = "mount>work~+umount mount~umount",
	      .want = "mount cleanup umount has started since, umount always, work failed" } } },
	{ "from the moment that it starts",
	  { { .play = "mount>!work~+@umount mount~umount", .crash_in = "umount" },
	    { .play = "mount>!work",
	      .want = "mount cleanup umount has started since, work failed" } } },
	{ "and all that waits for what it names",
	  { { .play = "_mount>a>!b~+umount _mount~umount" },
	    { .play = "_mount>a>b",
	      .want = "_mount unjournaled, a cleanup umount has started since, b failed" } } },
	{ "or the emitter of an event that it wants",
	  { { .play = "mount|+umount !b" },
	    { .play = "mount b", .want = "b failed, mount cleanup umount has started since" } } },
	{ "but not what was done again after it",
	  { { .play = "mount>!work~+umount mount~umount" },
	    { .play = "mount>@work~+umount mount~umount", .crash_in = "work" },
	    { .play = "mount>work~+umount mount~umount",
	      .want = "mount restored, umount always, work interrupted" } } },
	{ "a change that a crash hid",
	  { { .play = "@configure^restart", .crash_in = "configure" },
	    { .play = "=configure^restart", .want = "configure interrupted, restart new" } } },
	{ "or two crashes",
	  { { .play = "@configure>gate>restart configure^restart", .crash_in = "configure" },
	    { .play = "=configure>@gate>restart configure^restart", .crash_in = "gate" },
	    { .play = "=configure>gate>restart configure^restart",
	      .want = "configure restored, gate interrupted, restart new" } } },
	{ "a change by an action that is not journaled",
	  { { .play = "_configure^!restart" },
	    { .play = "=_configure^restart", .want = "_configure unjournaled, restart failed" } } },
	{ "a change from before an edit",
	  { { .play = "configure^!restart" },
	    { .play = "=configure^restart",
	      .edited = "configure",
	      .want = "configure edited, restart failed" } } },
	{ "no change stays no change",
	  { { .play = "=configure^restart !b" },
	    { .play = "configure^restart b", .want = "b failed, configure restored" } } },
	{ "an edit outdates what follows",
	  { { .play = "a>b>c>!d" },
	    { .play = "a>b>c>d",
	      .edited = "b",
	      .want = "a restored, b edited, c b has run since, d failed" } } },
	{ "across a crash",
	  { { .play = "a>_gate>b>c>!d" },
	    { .play = "a>@_gate>b>c>d", .edited = "a", .crash_in = "_gate" },
	    { .play = "a>_gate>b>c>d",
	      .edited = "a",
	      .want = "_gate unjournaled, a restored, b a has run since, c b has run since, "
		      "d failed" } } },
	{ "an edit that began is not taken back",
	  { { .play = "a>!b" },
	    { .play = "@a>b", .edited = "a", .crash_in = "a" },
	    { .play = "a>b", .want = "a interrupted, b failed" } } },
	{ "every clause outdates",
	  { { .play = "a~b a^c a|d !z" },
	    { .play = "a~b a^c a|d z",
	      .edited = "a",
	      .want = "a edited, b a has run since, c a has run since, d a has run since, "
		      "z failed" } } },
	{ "so does a wave",
	  { { .play = "a b _c d !e", .waves = true },
	    { .play = "a b @_c d e", .waves = true, .edited = "b", .crash_in = "_c" },
	    { .play = "a b _c d e",
	      .waves = true,
	      .edited = "b",
	      .want = "_c unjournaled, a restored, b restored, d b has run since, e failed" } } },
	{ "and a skipped action passes it on",
	  { { .play = "=a^b>c>!d" },
	    { .play = "=a^b>c>d",
	      .edited = "a",
	      .want = "a edited, c a has run since, d failed" } } },
	{ "a new prerequisite",
	  { { .play = "b>!c" },
	    { .play = "a>b>c", .want = "a new, b a has run since, c failed" } } },
	{ "a new edge from what ran later",
	  { { .play = "b>a>!c" },
	    { .play = "a>b>c", .want = "a restored, b a has run since, c failed" } } },
	{ "a part closes nothing, and outdates the rest",
	  { { .play = "a>b>!c x" },
	    { .play = "a", .edited = "a", .partial = true, .want = "a edited" },
	    { .play = "a>b>c x",
	      .edited = "a",
	      .want = "a restored, b a has run since, c failed, x restored" } } },
	{ "a part's cleanup undoes its other targets",
	  { { .play = "a b !c" },
	    { .play = "a~+tidy", .partial = true },
	    { .play = "a~+tidy b~tidy c",
	      .want = "a cleanup tidy has started since, b cleanup tidy has started since, "
		      "c failed, tidy always" } } },
	{ "a part's change is kept for the rest",
	  { { .play = "_configure", .partial = true },
	    { .play = "=_configure^restart", .want = "_configure unjournaled, restart new" } } },
	{ "finished children are not repeated",
	  { { .play = "a>p>b", .children = "x>@y", .crash_in = "y" },
	    { .play = "a>p>b",
	      .children = "x>y",
	      .want = "a restored, b new, p interrupted, p/x restored, p/y interrupted" } } },
	{ "a restored parent runs no children",
	  { { .play = "p>!b", .children = "x" },
	    { .play = "p>b", .children = "x", .want = "b failed, p restored" } } },
	{ "children wait for what their parent does",
	  { { .play = "a>p", .children = "x>!y" },
	    { .play = "a>p",
	      .children = "x>y",
	      .edited = "a",
	      .want = "a edited, p failed, p/x a has run since, p/y failed" } } },
	{ "a cleanup that names a parent undoes its children",
	  { { .play = "p~+tidy", .children = "x>!y" },
	    { .play = "p",
	      .children = "x>y",
	      .want = "p failed, p/x cleanup tidy has started since, p/y failed" } } },
	{ "a cleanup's children are never restored",
	  { { .play = "+p !b", .children = "x" },
	    { .play = "+p b", .children = "x", .want = "b failed, p always, p/x always" } } },
	{ "what waits for a parent waits for its children",
	  { { .play = "_p>b>!c", .children = "x y" },
	    { .play = "_p>b>!c",
	      .children = "x y",
	      .want = "_p unjournaled, _p/x restored, _p/y restored, b restored, c failed" },
	    { .play = "_p>b>c",
	      .children = "x y",
	      .edited = "y",
	      .want = "_p unjournaled, _p/x restored, _p/y edited, b _p has run since, "
		      "c failed" } } },
	{ "across a crash too",
	  { { .play = "_p>_gate>b>!c", .children = "x" },
	    { .play = "_p>@_gate>b>c", .children = "x", .edited = "x", .crash_in = "_gate" },
	    { .play = "_p>_gate>b>c",
	      .children = "x",
	      .edited = "x",
	      .want = "_gate unjournaled, _p unjournaled, _p/x restored, b _p has run since, "
		      "c failed" } } },
	{ "a name with a slash is no child's",
	  { { .play = "p/x>!b" }, { .play = "p", .children = "x", .want = "p new, p/x new" } } },
};

struct verdicts {
	pthread_mutex_t lock;
	char lines[MAX_PARTS][128];
	size_t count;
};

static void note_verdict(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	static const char *const words[DGR_VERDICT_UNDONE + 1] = {
		"restored", "new", "unjournaled", "always", "failed", "interrupted", "edited",
	};
	struct verdicts *verdicts = data;
	char path[32], phrase[64];

	if (moment != DGR_MOMENT_ENDED)
		return;

	int verdict = dgr_journal_explain(record->run, record->action, phrase, sizeof(phrase));

	if (verdict == -ENODATA)
		return;
	/* The verdict must be what happened. */
	bool restored = verdict == DGR_VERDICT_RESTORED;
	const char *word = words[verdict] ? words[verdict] : phrase;

	dgr_run_path(record->run, record->action, path, sizeof(path));
	pthread_mutex_lock(&verdicts->lock);
	snprintf(verdicts->lines[verdicts->count++], sizeof(verdicts->lines[0]), "%s %s", path,
		 restored == record->resumed ? word : "contradicts its record");
	pthread_mutex_unlock(&verdicts->lock);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(left, right);
}

static void check_verdicts(struct verdicts *verdicts, const char *story, const struct step *step)
{
	char got[sizeof(verdicts->lines)] = "", *end = got;

	qsort(verdicts->lines, verdicts->count, sizeof(verdicts->lines[0]), by_text);
	for (size_t i = 0; i < verdicts->count; i++)
		end = stpcpy(stpcpy(end, i ? ", " : ""), verdicts->lines[i]);
	if (step->want && strcmp(got, step->want) != 0)
		fail_msg("%s: %s\n got: %s\nwant: %s", story, step->play, got, step->want);
}

/* Makes @text a play as @step directs, and notes it in @holder if it has the held action. */
static struct play *cast(const char *text, const struct step *step, struct play *children,
			 struct play **holder)
{
	const char *held = step->crash_in ? step->crash_in : step->cancel_in;
	struct play *play = journaled_play(text);

	for (int id = 0; id < dgr_graph_size(play->graph); id++) {
		const char *name = dgr_action_name(play->graph, id);

		if (step->waves)
			assert_ok(dgr_action_set_wave(play->graph, id, 10 * id));
		if (children && (strcmp(name, "p") == 0 || strcmp(name, "_p") == 0))
			play->parts[id].children = children->graph;
		if (held && strcmp(name, held) == 0)
			*holder = play;
		if (step->edited && strcmp(name, step->edited) == 0)
			assert_ok(dgr_action_set_journaled(play->graph, id, "edited", 6));
	}
	assert_ok(dgr_graph_seal(play->graph));
	return play;
}

/* Return: the file as it was when the step's process died; no data if it did not. */
static struct contents take_step(struct dgr_executor *executor, const char *path,
				 struct dgr_journal *journal, const char *story,
				 const struct step *step)
{
	struct verdicts verdicts = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct contents at_crash = { 0 };
	struct play *holder = NULL;
	struct play *children = cast(step->children ? step->children : "", step, NULL, &holder);
	struct play *play = cast(step->play, step, children, &holder);

	children->executor = executor;
	play_start(play, executor,
		   OPTS(run, .journal = journal, .observer = note_verdict, .data = &verdicts));
	if (holder) {
		play_await(holder, step->crash_in ? step->crash_in : step->cancel_in);
		if (step->crash_in)
			at_crash = contents_of(path);
		dgr_run_abort(play->run);
	}
	dgr_run_wait(play->run);
	check_verdicts(&verdicts, story, step);
	play_free(play);
	play_free(children);
	return at_crash;
}

/* With @reopen each run reads the file. Otherwise one journal serves for as long as it can. */
static void tell(struct dgr_executor *executor, const struct story *story, bool reopen)
{
	char *path = journal_path_new();
	struct dgr_journal *journal = NULL;

	for (const struct step *step = story->steps; step->play; step++) {
		uint64_t flags = step->partial ? DGR_JOURNAL_PARTIAL : 0;

		if (!journal)
			journal = open_journal(path, OPTS(journal, .flags = flags));

		struct contents at_crash = take_step(executor, path, journal, story->name, step);

		if (reopen || at_crash.data || step->partial != step[1].partial) {
			dgr_journal_free(journal);
			journal = NULL;
		}
		if (at_crash.data)
			write_contents(path, at_crash.data, at_crash.size);
		free(at_crash.data);
	}
	dgr_journal_free(journal);
	journal_path_free(path);
}

static void test_stories_from_the_file(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(stories); i++)
		tell(*state, &stories[i], true);
}

static void test_stories_from_memory(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(stories); i++)
		tell(*state, &stories[i], false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_stories_from_the_file),
		WITH_TWO_WORKERS(test_stories_from_the_file),
		WITH_TWO_WORKERS(test_stories_from_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
