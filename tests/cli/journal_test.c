/* --journal, --journal-id and the key "resume". */
#include "support/cli.h"

#define GO RUN "--journal journal "
/* A first run that fails, then a mark in the log. Whatever needs the file "fixed" now has it. */
#define FAIL_THEN_FIX "if " GO "; then exit 9; fi; note /; touch fixed; "
#define EDIT(change) "sed '" change "' plan.yaml >edited; mv edited plan.yaml; "
#define GATE(after) "  gate: {run: test -e fixed, require: " after "}\n"
#define CHAIN                                                                                      \
	"env: {V: 1, W: 1}\nactions:\n  a: {run: note a}\n  b: {run: note b, require: a}\n" GATE(  \
		"b")

static const struct cli_case cases[] = {
	{ "a failed run continues, and says why", CHAIN, .script = FAIL_THEN_FIX GO, .log = "a b /",
	  .facts = "a.resumed=true; a.state=succeeded; a.changed=true; gate.resumed=false",
	  .shows = { "Resuming", "restored  a\nrestored  b\nstarted   gate (", "failed",
		     "1 succeeded, 2 restored" } },
	{ "a run that succeeds closes the journal", CHAIN, .script = "touch fixed; " GO "; " GO,
	  .log = "a b a b", .hides = "Resuming" },
	{ "a killed run continues",
	  "actions: {a: {run: note a}, b: {run: 'note b; test -e fixed || exec sleep 600', "
	  "require: a}}",
	  .script = GO "& await log b; kill -KILL $!; wait $! || touch fixed; " GO,
	  .log = "a b b" },
	{ "an edited command runs again, with what follows it", CHAIN,
	  .script = FAIL_THEN_FIX EDIT("s/note a/note A/") GO, .log = "a b / A b",
	  .shows = { "Resuming", "started   a (", "started   b (a has run since)" } },
	{ "a changed variable counts", CHAIN, .script = FAIL_THEN_FIX EDIT("s/V: 1/V: 2/") GO,
	  .log = "a b / a b" },
	{ "a changed directory counts", CHAIN,
	  .script = FAIL_THEN_FIX EDIT("s|note b|note b, dir: /|") GO, .log = "a b / b" },
	{ "layout, inherited variables and where dagring starts do not", CHAIN,
	  .script = FAIL_THEN_FIX EDIT(
		  "s/V: 1, W: 1/W: 1, V: 1/; s/note a/note a, timeout: 1h/") "cd /; OTHER=1 "
									     "dagring run "
									     "\"$TEST_FOLDER/"
									     "plan.yaml\" "
									     "--journal "
									     "\"$TEST_FOLDER/"
									     "journal\"",
	  .log = "a b /" },
	{ "finished items are not repeated",
	  "actions:\n  a: {for_each: [x, y], run: 'test $ITEM = x -o -e fixed; note $ITEM'}\n",
	  .script = FAIL_THEN_FIX GO, .log = "x / y",
	  .facts = "a/x.resumed=true; a/y.resumed=false; a.resumed=false" },
	{ "a new item makes what follows run again",
	  "actions:\n  a: {for_each: [x], run: note $ITEM}\n  b: {run: note b, require: a}\n" GATE(
		  "b"),
	  .script = FAIL_THEN_FIX EDIT("s/\\[x/[x, y/") GO, .log = "x b / y b" },
	{ "a nested plan is restored",
	  "actions:\n  n: {plan: sub/nested.yaml}\n  b: {run: note b, on_change: n}\n" GATE("b"),
	  "actions: {a: {run: note a}}", FAIL_THEN_FIX GO, .log = "a b /",
	  .facts = "n.resumed=true; n/a.resumed=true; b.resumed=true" },
	{ "a nested plan runs again after what it requires",
	  "actions:\n  p: {run: note p}\n  n: {plan: sub/nested.yaml, require: p}\n" GATE("n"),
	  "actions: {a: {run: note a}}", FAIL_THEN_FIX EDIT("s/note p/note P/") GO,
	  .log = "p a / P a" },
	{ "a nested plan runs again with new variables",
	  "actions:\n  n: {plan: sub/nested.yaml, env: {V: 1}}\n" GATE("n"),
	  "actions: {a: {run: note $V}}", FAIL_THEN_FIX EDIT("s/V: 1/V: 2/") GO, .log = "1 / 2" },
	{ "resume: rerun, only and skip",
	  "actions:\n"
	  "  again: {run: note again, resume: rerun, for_each: [x]}\n"
	  "  only: {run: note only, resume: only, require: again}\n"
	  "  once: {run: note once, resume: skip, require: only}\n" GATE("once"),
	  .script = FAIL_THEN_FIX GO, .log = "again once / again only" },
	{ "resume: only is skipped with no journal", "actions: {a: {run: note a, resume: only}}",
	  .states = "a:skipped" },
	{ "what a rollback undid runs again",
	  "actions:\n  install: {for_each: [x], run: note install}\n" GATE(
		  "install") "  rollback: {run: note rollback, on_failure: [install, gate]}\n",
	  .script = FAIL_THEN_FIX GO, .log = "install rollback / install",
	  .shows = { "Resuming", "started   install/x (", "rollback" } },
	{ "a dry run shows the same, and leaves the file alone", CHAIN,
	  .script = FAIL_THEN_FIX EDIT("s/note b/note B/") "cp journal before; " GO
							   "-n; cmp journal before",
	  .log = "a b /",
	  .shows = { "Resuming", "restored  a", "would run b (", "would run gate" } },
	{ "a dry run makes no journal", CHAIN, .script = GO "-n; test ! -e journal" },
	{ "a selection that succeeds closes the journal", CHAIN,
	  .script = "touch fixed; " GO "b; " GO "b; " GO, .log = "a b a b a b",
	  .hides = "Resuming" },
	{ "also when it is resumed", CHAIN,
	  .script = GO "gate || touch fixed; " GO "gate; note /; " GO "b", .log = "a b / a b" },
	{ "but not on the rest of an unfinished run", CHAIN "  c: {run: note c, require: gate}\n",
	  .script = FAIL_THEN_FIX GO "gate; " GO, .log = "a b / c", .facts = "gate.resumed=true" },
	{ "nor on an action whose name only looks like its child's",
	  "actions: {a: {run: note a}, b: {run: note b}, a/x: {run: test -e fixed, require: b}}",
	  .script = GO "a/x || touch fixed; " GO "a; note /; " GO "a/x", .log = "b a /" },
	{ "but it closes it on an action with a slash in its name that it requires",
	  "actions: {a/x: {run: note x; test -e fixed}, b: {run: note b, require: a/x}}",
	  .script = GO "a/x || touch fixed; " GO "b; note /; " GO "a/x; " GO "b",
	  .log = "x x b / x x b", .hides = "asked for again" },
	{ "beside which a selection that has succeeded runs again",
	  CHAIN "  c: {run: note c, require: gate}\n",
	  .script = FAIL_THEN_FIX GO "c; note /; " GO "c", .log = "a b / c / a b c",
	  .shows = { "started   c (it was asked for again)" } },
	{ "an item is resumed alone",
	  "actions:\n  a: {for_each: [x, y], run: 'test $ITEM = x -o -e fixed; note $ITEM'}\n",
	  .script = FAIL_THEN_FIX GO "a/y; note /; " GO, .log = "x / y /" },
	{ "an inherited variable counts where a command names it",
	  "actions:\n  a: {for_each: [x, y], run: 'test $ITEM = x -o -e fixed; note $ITEM${V}', "
	  "pool: one}\n  b: {run: note b $VV}\npools: {one: 1}\n",
	  .script = "V=1 " GO "b a || touch fixed; : >log; V=2 " GO, .log = "x2 y2",
	  .shows = { "started   a/x (V has changed)" } },
	{ "in whatever way, and also if it was not set",
	  "actions:\n  a: {run: [sh, -c, 'printenv V || :']}\n" GATE("a"),
	  .script = FAIL_THEN_FIX "V=1 " GO, .facts = "a.resumed=false" },
	{ "a parameter counts everywhere", "params: {P: 1}\n" CHAIN,
	  .script = GO "|| " GO "P=1 || " GO "P=2 || :", .log = "a b a b" },
	{ "an output is restored",
	  "actions:\n  v: {run: note v; echo 1, output: V}\n  e: {run: 'true', output: E}\n" GATE(
		  "[v, e]") "  a: {run: 'note $V${E-unset}', require: gate}\n",
	  .script = FAIL_THEN_FIX GO "--only a; " GO, .log = "v / 1 1", .facts = "e.resumed=true" },
	{ "an output that is made again counts if it differs",
	  "actions:\n  v: {run: cat value, output: V, resume: rerun}\n  a: {run: note a, require: "
	  "v}\n" GATE("a"),
	  .script = "echo 1 >value; " GO "|| " GO "|| note /; echo 2 >value; " GO "|| :",
	  .log = "a / a" },
	{ "but a new line does not make the others repeat",
	  "actions:\n  v: {run: cat value, output: V, resume: rerun}\n  a: {for_each_line: V, run: "
	  "note $ITEM, require: v}\n" GATE("a"),
	  .script = "echo x >value; " FAIL_THEN_FIX "echo y >>value; " GO, .log = "x / y" },
	{ "another plan's journal is refused", CHAIN,
	  .script = "cp plan.yaml prod.yaml; " FAIL_THEN_FIX "cp journal before\n"
		    "dagring run prod.yaml --journal journal || note $?; cmp journal before; " GO
		    "; dagring run prod.yaml --journal journal",
	  .log = "a b / 2 a b", .shows = { "another plan", "/plan.yaml" } },
	{ "also from a pipe", CHAIN,
	  .script = "go() { dagring run - --journal journal || note $?; }\n"
		    "go <plan.yaml; go <plan.yaml; sed s/W:/X:/ plan.yaml | go",
	  .log = "a b 1 1 2" },
	{ "a journal of version 0.1.0 resumes",
	  .script = "cp \"$SOURCE\"/tests/cli/fixtures/0.1.0.* .\n"
		    "OUTER=1 dagring run 0.1.0.yaml --journal 0.1.0.journal --report report.json",
	  .log = "install db2 smoke",
	  .facts = "fetch.resumed=true; install/db1.resumed=true; a/b.resumed=true; "
		   "nap.resumed=true" },
	{ "what follows an action that a selection ran again runs too", CHAIN,
	  .script = FAIL_THEN_FIX EDIT("s/note a/note A/") GO "a; " GO, .log = "a b / A b" },
	{ "--journal-id", CHAIN,
	  .script = GO "--journal-id 1 || touch fixed; " GO "--journal-id 2 || note $?; " GO
		       "--journal-id 1",
	  .log = "a b 2", .shows = { "cannot use the journal 'journal'", "Resuming" } },
	{ "a file that is no journal is left alone", CHAIN,
	  .script = "cp plan.yaml journal; " GO "|| note $?; cmp plan.yaml journal", .log = "2",
	  .shows = { "cannot use the journal" } },
	{ "a second writer is refused", "actions: {a: {run: touch up; await go}}",
	  .script = GO "& await up; " GO "|| note $?; touch go; wait $!", .log = "2",
	  .states = "a:succeeded" },
	{ "a journal that cannot grow stops the run",
	  .script = "{ echo actions:; seq 300 | sed 's/.*/  a&: {wave: &}/'; } >plan.yaml\n"
		    "{ ulimit -f 16; dagring run -q plan.yaml --journal journal; }",
	  .status = 1, .shows = { "cannot write the journal 'journal'" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
