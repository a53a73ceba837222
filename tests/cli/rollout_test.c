/* batch, max_failures, allow_failure, a deploy that is half done, and the example of them all. */
#include "support/cli.h"

#define ITEMS(keys, command)                                                                       \
	"actions:\n  a: {for_each: [1, 2, 3, 4, 5, 6], " keys ", run: '" command "'}\n"
#define FAILING(items) "note $ITEM; case $ITEM in [" items "]) test -e fixed;; esac"
#define NEXT "  next: {require: a, run: note next}\n"
#define UNDO "  undo: {on_failure: a, run: note undo $CHANGED_ITEMS}\n"
#define GO RUN "--journal j "
#define BAD(keys, message)                                                                         \
	{                                                                                          \
		keys, ITEMS(keys, "note ran"), .status = 2, .log = "", .shows = { message }        \
	}

#define EXAMPLE "\"$SOURCE/docs/examples/rolling-release.yaml\""
#define ROLL "dagring run " EXAMPLE " -j5 --report report.json FLEET=$PWD/fleet "
#define VERSIONS "note $(sort fleet/web?? | uniq -c)"

static const struct cli_case cases[] = {
	{ "a batch overlaps, and ends before the next begins",
	  ITEMS("batch: 2", "n=$(((ITEM + 1) / 2)); meet $ITEM $((2 * n - 1)) $((2 * n)); "
			    "test $ITEM != 2 || await output \"succeeded a/1\"; note $n"),
	  .script = RUN "-j6", .log = "1 1 2 2 3 3" },
	{ "a percentage is rounded down",
	  ITEMS("batch: 60%",
		"n=$(((ITEM + 2) / 3)); meet $ITEM $(seq $((3 * n - 2)) $((3 * n))); note $n"),
	  .script = RUN "-j6", .log = "1 1 1 2 2 2" },
	{ "but not to none", ITEMS("batch: 1%", "alone x; note $ITEM"), .log = "1 2 3 4 5 6" },
	{ "with no budget, every batch runs", ITEMS("batch: 1", FAILING("1")), .status = 1,
	  .log = "1 2 3 4 5 6" },
	{ "-j below a batch is pointed out", ITEMS("batch: 3", "true"), .script = RUN "-j2",
	  .shows = { "a batch has 3 items, but -j is 2" } },
	{ "no items",
	  "params: {L: ''}\nactions: {a: {for_each_line: L, batch: 5%, max_failures: 5%}}",
	  .states = "a:succeeded" },

	{ "within the budget the action succeeds",
	  ITEMS("batch: 1, max_failures: 2", FAILING("24")) NEXT UNDO,
	  .script = RUN "--stop-on-error", .log = "1 2 3 4 5 6 next",
	  .facts = "status=succeeded; a/2.state=failed; a/2.allowed=true; a/3.allowed=false",
	  .shows = { "2 and 1 more failed, within the budget of 2", "a/4: exit code 1, allowed",
		     "2 failed but allowed" } },
	{ "past it no batch begins", ITEMS("batch: 1, max_failures: 25%", FAILING("24")) NEXT UNDO,
	  .status = 1, .log = "1 2 3 4 undo 1 3",
	  .facts = "a.cause=2 and 1 more failed, over the budget of 1; a/2.allowed=false; "
		   "a/5.cause=too many items had failed; next.state=blocked" },
	{ "and no item, with a journal or without", ITEMS("max_failures: 0", FAILING("2")),
	  .script = RUN "-j1 || " GO "-j1", .status = 1, .log = "1 2 1 2" },
	{ "but those that run finish, and so does the rest of the plan",
	  ITEMS("batch: 2, max_failures: 0",
		"meet $ITEM 1 2; test $ITEM = 2; await output \"failed    a/1\"") "  b: {after: a}",
	  .status = 1, .facts = "a/2.state=succeeded; a/3.state=canceled; b.state=succeeded" },
	{ "an attempt that is retried does not count",
	  ITEMS("max_failures: 0, retry: {attempts: 2}", "! mkdir $ITEM"),
	  .facts = "a/6.attempts=2" },
	{ "items that are plans",
	  "actions: {a: {for_each: [1, 2, 3], plan: sub/nested.yaml, batch: 1, max_failures: 1}}",
	  "actions: {x: {run: note $ITEM; test $ITEM != 1}, y: {run: note y, require: x}}",
	  RUN "--stop-on-error", .log = "1 2 y 3 y", .facts = "a/1/x.allowed=true" },
	{ "a cancel is not within any budget",
	  ITEMS("max_failures: 100%", "touch up; exec sleep 600") NEXT,
	  .script = RUN "-j6 & await up; kill $!; wait $!", .status = 143, .log = "",
	  .facts = "a.state=failed" },
	{ "a resume repeats only the failures, and then closes the journal",
	  ITEMS("batch: 1, max_failures: 2", FAILING("24")),
	  .script = GO "; note /; touch fixed; " GO "; note /; " GO,
	  .log = "1 2 3 4 5 6 / 2 4 / 1 2 3 4 5 6", .shows = { "repeats only the items" } },
	{ "also after the budget was passed", ITEMS("batch: 1, max_failures: 1", FAILING("24")),
	  .script = GO "|| touch fixed; note /; " GO, .log = "1 2 3 4 / 2 4 5 6" },
	{ "work that is always repeated keeps no journal open",
	  ITEMS("batch: 1, max_failures: 1, resume: rerun", "test $ITEM != 1") NEXT,
	  .script = GO "; " GO, .log = "next next" },
	{ "a rollback covers what an earlier run changed, once",
	  ITEMS("batch: 1, max_failures: 1", "test $ITEM != 1") UNDO
	  "  hang: {require: a, run: touch up; exec sleep 600}\n",
	  .script = GO "& await up; kill -9 $!; wait $! || :\n"
		       "sed -i 's/failures: 1/failures: 0/' plan.yaml; " GO "|| " GO,
	  .status = 1, .log = "undo 2 3 4 5 6 undo" },

	{ "an allowed failure blocks nothing, and is reported",
	  "actions:\n  a: {run: exit 7, allow_failure: true, emits: e}\n"
	  "  b: {require: a, wants: e}\n  c: {on_change: a}\n  d: {on_failure: a}\n",
	  .script = GO "--stop-on-error; " GO, .hides = "Resuming",
	  .states = "a:failed b:succeeded c:skipped d:succeeded",
	  .facts = "status=succeeded; a.allowed=true; a.exit_code=7",
	  .shows = { "a: exit code 7, allowed", "1 failed but allowed" } },
	{ "also of items", ITEMS("allow_failure: true", FAILING("1")) NEXT,
	  .script = RUN "-j1 --stop-on-error", .log = "1 2 3 4 5 6 next",
	  .facts = "a.state=failed; a/1.allowed=true" },
	{ "it is never given as a cause",
	  "actions: {a: {run: 'false', allow_failure: true}, b: {run: 'false'}, c: {require: [a, "
	  "b]}}",
	  .status = 1, .facts = "c.cause=b failed; b.allowed=false" },

	{ "a deploy that is half done is rolled back",
	  "actions:\n  install: {run: exit $CODE, unchanged_exit: 3}\n"
	  "  check: {run: 'false', require: install}\n  restart: {require: check}\n"
	  "  undo: {on_failure: [install, restart], run: note $CHANGED_ACTIONS $CODE}\n",
	  .script = "CODE=0 " RUN "|| CODE=3 " RUN, .status = 1, .log = "install 0" },

	BAD("batch: 0", "more than 0"),
	BAD("batch: 0.25", "a percentage such as"),
	BAD("batch: 150%", "a percentage such as"),
	BAD("batch: '2,5%'", "a percentage such as"),
	BAD("batch: ", "an empty value"),
	BAD("max_failures: -1", "a percentage such as"),
	BAD("max_failures: [1]", "not a list"),
	BAD("serial: 2", "did you mean 'batch'?"),
	{ "a batch with no items", "actions: {a: {batch: 2}, b: {max_failures: 2}}", .status = 2,
	  .shows = { "needs 'for_each'", "no items for 'max_failures'" } },

	{ "the example is short, and goes on past a few failures",
	  .script = "test $(wc -l <" EXAMPLE ") -lt 40\n" ROLL
		    "BROKEN='web07 web08 web30'; " VERSIONS,
	  .log = "3 1 27 2", .facts = "rollback.state=skipped" },
	{ "the example rolls back only the hosts that changed",
	  .script = "mkdir fleet; echo 2 >fleet/web01\n" ROLL
		    "BROKEN='web02 web03 web04 web10' || " VERSIONS "\n"
		    "note $(grep -o '\"rollback/web..' report.json | cut -c 14- | sort -u)",
	  .log = "9 1 1 2 05 06 07 08 09", .facts = "deploy/web11.state=canceled" },
	/* It is held at web11, whose file is a pipe. */
	{ "the example resumes after kill -9",
	  .script = "mkdir fleet; mkfifo fleet/web11\n" ROLL
		    "--journal j & await output 'started   deploy/web11'; kill -9 $!\n"
		    "wait $! || rm fleet/web11; " ROLL "--journal j; " VERSIONS,
	  .log = "30 2",
	  .facts = "hosts.resumed=true; deploy/web10.resumed=true; deploy/web11.resumed=false" },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
