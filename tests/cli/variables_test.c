/* params, output, for_each_line, what a handler is told, and rewritten plans. */
#include "support/cli.h"

#define PARAMS "params: {V: 1.10, W: ''}\nactions: {a: {run: 'note $V \"<$W>\"'}}"
#define REFUSED .status = 2, .log = ""
#define OUTPUT(command) "actions:\n  v: {run: " command ", output: V}\n"
#define SHOW(keys) "{run: 'note \"<${V-unset}>\"', " keys "}\n"
#define LINES(text)                                                                                \
	"pools: {one: 1}\n" OUTPUT(                                                                \
		"[printf, '" text                                                                  \
		"']") "  a: {for_each_line: V, run: 'note \"<$ITEM>\"', require: v, pool: one}\n"
#define FLEET                                                                                      \
	"pools: {one: 1}\nactions:\n"                                                              \
	"  deploy: {for_each: [0, 3, 7], run: exit $ITEM, unchanged_exit: 3}\n"                    \
	"  other: {run: 'true'}\n  unwatched: {run: 'false'}\n"
#define REWRITE(text)                                                                              \
	"actions:\n  write: {run: \"echo '" text                                                   \
	"' >sub/nested.yaml\"}\n  n: {plan: sub/nested.yaml, require: write}\n"
#define OLD "actions: {a: {run: note old}}"

static const struct cli_case cases[] = {
	{ "a parameter has its default, or the command line's value", PARAMS,
	  .script = RUN "; " RUN "V=2 a 'W=$(x) =y'; dagring run V=3 plan.yaml",
	  .log = "1.10 <> 2 <$(x) =y> 3 <>" },
	{ "and not the environment's", PARAMS, .script = "V=2 " RUN, .log = "1.10 <>",
	  .shows = { "V is a parameter" } },
	{ "an unknown parameter", "params: {VERSION: 1}\nactions: {a: {run: note a}}",
	  .script = RUN "VERSOIN=2", REFUSED,
	  .shows = { "no parameter 'VERSOIN'; did you mean 'VERSION'?" } },
	{ "a parameter with no default must be given",
	  "params: {V: }\nactions: {a: {run: note $V}}",
	  .script = "dagring check plan.yaml; " RUN "|| note $?; " RUN "V=x", .log = "2 x",
	  .shows = { "'V' has no default" } },
	{ "also if the first action has a value of its own",
	  "params: {V: }\nactions: {a: {run: note $V, env: {V: own}}, b: {run: note b$V}}", REFUSED,
	  .shows = { "'V' has no default" } },
	{ "or waits for an output of that name",
	  "params: {V: }\nactions: {a: {require: x}, b: {run: note b$V}, x: {plan: "
	  "sub/nested.yaml}}",
	  "actions: {a: {run: echo own, output: V}}", REFUSED, .shows = { "'V' has no default" } },
	{ "a nested plan's parameters are given by its includer, or the command line",
	  "actions: {x: {plan: sub/nested.yaml, env: {V: x}}, y: {plan: sub/nested.yaml, require: "
	  "x}}",
	  "params: {V: own}\nactions: {a: {run: note $V}}", RUN "; " RUN "V=given",
	  .log = "x own given given" },
	{ "a name with two meanings", "params: {V: 1}\nenv: {V: 2}\nactions:", REFUSED,
	  .shows = { "given a value twice" } },
	{ "a list of parameters", "params: [V]\nactions:", REFUSED,
	  .shows = { "'name: value' pairs" } },
	{ "a parameter that no shell could read", "params: {my-version: 1}\nactions:", REFUSED,
	  .shows = { "a variable's name" } },
	{ "an action whose name has an equals sign",
	  "actions: {a=b: {run: note a}, c: {run: note c}}", .script = RUN "a=b", .log = "a" },
	{ "list",
	  "default: b\nparams: {V: 1, NEEDED: , KEY: hunter2}\nsecrets: [KEY, PIN]\nactions: {a: "
	  "{summary: \"Do\\ta\"}, b: {run: note b}}",
	  .script = "dagring list plan.yaml | tr -s ' '", .log = "",
	  .shows = { "Actions:\n a Do\\ta\n b (default)\n\nParameters:\n V 1\n NEEDED (required)\n "
		     "KEY (secret)\n PIN (secret)\n" } },

	{ "an output is standard output, less its last newline",
	  OUTPUT("'printf \"a  b\\n\\n\"; echo noise >&2'") "  a: " SHOW("require: v"),
	  .log = "<a  b >", .shows = { "[v] noise" }, .hides = "[v] a" },
	{ "it reaches all that waits for it, by any way, and nothing else",
	  "actions:\n  v: {run: echo 1; exit 3, unchanged_exit: 3, output: V, emits: e, wave: 0}\n"
	  "  join: {after: v}\n  a: " SHOW("require: join") "  b: " SHOW("wants: e") "  c: " SHOW(
		  "wave: 5") "  n: {plan: sub/nested.yaml, require: v}\n"
			     "  apart: {run: 'await output \"succeeded v\"; test -z \"$V\"'}\n",
	  "actions:\n  a: " SHOW("for_each: [x]"), .log = "<1> <1> <1> <1>" },
	{ "it comes out of a nested plan",
	  "actions:\n  n: {plan: sub/nested.yaml}\n  a: " SHOW("require: n"), OUTPUT("echo 1"),
	  .log = "<1>" },
	{ "unless two disagree",
	  "actions:\n  x: {plan: sub/nested.yaml, env: {N: 1}}\n  y: {plan: sub/nested.yaml, env: "
	  "{N: 2}}\n  a: " SHOW("require: [x, y]"),
	  OUTPUT("echo $N"), .status = 1,
	  .facts = "a.cause=V has one value from x/v and another from y/v" },
	{ "a failure gives none", OUTPUT("echo 1; false") "  a: " SHOW("after: v"),
	  .script = "V=stale " RUN, .status = 1, .log = "<unset>" },
	{ "what a slow filter passes on is a part of it",
	  OUTPUT("[bash, -c, 'exec > >(sleep 0.4; cat); echo late']") "  a: " SHOW("require: v"),
	  .script = "command -v bash || exit 77; " RUN, .log = "<late>" },
	{ "so one that is not done in time fails the action",
	  OUTPUT("[bash, -c, 'exec > >(exec flock lock cat); echo late'], timeout: 600ms"),
	  .script = "command -v bash || exit 77; flock -o lock " RUN "|| note $?",
	  .states = "v:failed", .log = "1" },
	{ "but a service is not waited for",
	  OUTPUT("'{ await go; : >ended; } & echo 1'") "  a: " SHOW("require: v"),
	  .script = RUN "; touch go; await ended", .log = "<1>" },
	{ "it is bounded", OUTPUT("seq 100000"), .status = 1, .shows = { "limit of 128 KiB" } },
	{ "and may be as long as the kernel allows",
	  OUTPUT("'head -c 131069 /dev/zero | tr \"\\0\" x; echo'") "  a: {run: 'note ${#V}', "
								    "require: v}",
	  .log = "131069" },
	{ "it has no NUL", OUTPUT("head -c 1 /dev/zero"), .status = 1, .shows = { "NUL" } },
	{ "an output that a selection leaves out is asked for",
	  OUTPUT("echo 1") "  a: " SHOW("require: v"),
	  .script = RUN "--only a || note $?; " RUN "--only a V=2; " RUN "V=3 || note $?",
	  .log = "2 <2> 2", .shows = { "'a' needs V from 'v'" } },
	{ "two outputs of one name", OUTPUT("x") "  w: {run: x, output: V}", REFUSED,
	  .shows = { "given a value twice" } },
	{ "an output of items", "actions: {a: {run: x, for_each: [1], output: V}}", REFUSED,
	  .shows = { "no one 'output'" } },
	{ "too many outputs",
	  .script = "{ echo actions:; seq 1001 | sed 's/.*/  a&: {run: x, output: V&}/'; } | "
		    "dagring check -",
	  REFUSED, .shows = { "limit of 1000 outputs" } },

	{ "for_each_line takes each line once, however the file was saved",
	  LINES("\\357\\273\\277x\\r\\n\\r\\n  \\ny z \\nx\\n$(x)"), .log = "<x> <y z> <$(x)>",
	  .shows = { "4 succeeded" } },
	{ "no lines", LINES(""), .states = "v:succeeded a:succeeded", .log = "" },
	{ "one of the lines", LINES("x\\ny"), .script = RUN "a/y; " RUN "a/z", .status = 1,
	  .log = "<y>", .facts = "a.cause=it has no item 'z'" },
	{ "a dry run shows the work once", LINES("x\\ny"), .script = RUN "-n", .log = "",
	  .shows = { "would run a/$V: note" } },
	{ "the lines of a parameter, each for a nested plan",
	  "params: {L: \"x\\ny\"}\nactions: {n: {for_each_line: L, plan: sub/nested.yaml}}",
	  "actions: {a: {}}",
	  .states = "n:succeeded n/x:succeeded n/x/a:succeeded n/y:succeeded n/y/a:succeeded" },
	{ "lines that are not waited for", OUTPUT("note v") "  a: {for_each_line: V}", REFUSED,
	  .shows = { "no variable named 'V'", "require the action" } },
	{ "a dollar sign", "actions: {a: {for_each_line: $V}}", REFUSED, .shows = { "no '$'" } },
	{ "a variable's name as the one item", "params: {L: x}\nactions: {a: {for_each: L}}",
	  REFUSED, .shows = { "use 'for_each_line'" } },

	{ "a handler is told what failed and what changed",
	  FLEET "  undo: {on_failure: [deploy, other], run: 'note $FAILED_ACTIONS, $FAILED_ITEMS, "
		"$CHANGED_ACTIONS, $CHANGED_ITEMS'}",
	  .status = 1, .log = "deploy/7, 7, deploy/0 other, 0" },
	{ "and can go over those items",
	  FLEET "  undo: {on_failure: deploy, for_each_line: [CHANGED_ITEMS, FAILED_ITEMS], run: "
		"note $ITEM, pool: one}",
	  .script = RUN "|| " RUN "undo || note $?; " RUN "undo CHANGED_ITEMS=5", .log = "0 7 2 5",
	  .shows = { "it would have no items" } },
	{ "also within nested plans",
	  "actions:\n  n: {plan: sub/nested.yaml, for_each: [x]}\n  undo: {on_failure: n, run: "
	  "note $FAILED_ACTIONS $FAILED_ITEMS}",
	  "actions: {a: {for_each: [1], run: 'false'}}", .status = 1, .log = "n/x/a/1 x" },

	{ "a rewritten plan runs as it now is",
	  REWRITE("{pools: {p: 1}, actions: {b: {run: note new, pool: p}}}"), OLD,
	  .states = "write:succeeded n:succeeded n/b:succeeded", .log = "new" },
	{ "once it has been checked", REWRITE("actions: {b: {run: note new}, c: {require: d}}"),
	  OLD, .status = 1, .log = "",
	  .shows = { "sub/nested.yaml:1:", "no action named 'd'",
		     "has changed since the run began" } },
	{ "for cycles too", REWRITE("actions: {b: {run: note new}, c: {require: c}}"), OLD,
	  .status = 1, .log = "", .shows = { "dependency cycle" } },
	{ "and for including itself", REWRITE("actions: {b: {plan: ../plan.yaml}}"), OLD,
	  .status = 1, .shows = { "includes itself" } },
	{ "a plan that was removed",
	  "actions: {rm: {run: rm sub/nested.yaml}, n: {plan: sub/nested.yaml, require: rm}}", OLD,
	  .status = 1, .log = "", .shows = { "No such file" } },

	{ "-j below a pool's size is pointed out",
	  "pools: {wide: 9, idle: 99}\nactions: {a: {run: 'true', pool: wide}}",
	  .script = RUN "-j9 2>&1 | grep -c note: || " RUN "-j8",
	  .shows = { "0\n", "'wide' allows 9 at once, but -j is 8" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
