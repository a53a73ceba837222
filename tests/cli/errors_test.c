/* A bad plan is refused with its place and cause, and nothing of it runs. */
#include "support/cli.h"

#define CANARY "actions:\n  canary: {run: note ran}\n"
#define REFUSED .status = 2, .log = ""
#define BAD_ACTION(body, ...)                                                                      \
	{                                                                                          \
		body, CANARY "  a: {" body "}\n", REFUSED, .shows = {                              \
			"plan.yaml:3:",                                                            \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

static const struct cli_case cases[] = {
	{ "an error shows its line, and a suggestion", CANARY "  a: {requrie: canary}\n", REFUSED,
	  .shows = { "plan.yaml:3:7: error: unknown key 'requrie' in an action\n"
		     "      3 |   a: {requrie: canary}\n"
		     "        |       ^\n"
		     "   hint: did you mean 'require'?\n" } },
	BAD_ACTION("require: canery", "no action named 'canery'", "did you mean 'canary'?"),
	BAD_ACTION("after: 'canary, b'", "several names go in a list"),
	BAD_ACTION("colour: red", "the keys are run, sleep"),
	BAD_ACTION("needs: canary", "did you mean 'require'?"),
	BAD_ACTION("depends_on: canary", "did you mean 'require'?"),
	BAD_ACTION("deps: canary", "did you mean 'require'?"),
	BAD_ACTION("cmd: make", "did you mean 'run'?"),
	BAD_ACTION("wants: redy, emits: ready", "emits 'redy'", "did you mean 'ready'?"),
	BAD_ACTION("pool: db", "unknown pool 'db'", "pools: {db: 1}"),
	BAD_ACTION("run: x, sleep: 1", "only one of"),
	BAD_ACTION("run: ", "'run' takes a command, not an empty value"),
	BAD_ACTION("run: []", "empty list"),
	BAD_ACTION("run: ['']", "name is empty"),
	BAD_ACTION("run: [a, [b]]", "not a list"),
	BAD_ACTION("run: {a: b}", "not a map", "put quotes"),
	BAD_ACTION("run: \"a\\0b\"", "NUL"),
	BAD_ACTION("run: ! grep x", "as a tag"),
	BAD_ACTION("run: a, run: b", "duplicate key 'run'", "first appears"),
	BAD_ACTION("sleep: 5 minutes", "a duration such as", "'5 minutes'"),
	BAD_ACTION("timeout: -1", "a duration"),
	BAD_ACTION("timeout: 1m30", "a duration"),
	BAD_ACTION("cost: inf", "a duration"),
	BAD_ACTION("cost: 0x10", "a duration"),
	BAD_ACTION("cost: 99999999h", "a duration"),
	BAD_ACTION("for_each: ", "a list of items"),
	BAD_ACTION("for_each: [x, x]", "duplicate item 'x'"),
	BAD_ACTION("for_each: [x, '']", "an empty item"),
	BAD_ACTION("wave: 1.5", "a whole number"),
	BAD_ACTION("wave: 99999999999999999999", "a whole number"),
	BAD_ACTION("kind: apps/v1", "a resource such as"),
	BAD_ACTION("cleanup: maybe", "true or false"),
	BAD_ACTION("resume: never", "skip, rerun or only"),
	BAD_ACTION("unchanged_exit: 256", "from 0 to 255"),
	BAD_ACTION("retry: 3", "{attempts: 3"),
	BAD_ACTION("retry: {delay: 1}", "needs 'attempts'"),
	BAD_ACTION("retry: {attempts: 0}", "from 1"),
	BAD_ACTION("retry: {atempts: 2}", "did you mean 'attempts'?"),
	BAD_ACTION("retry: {attempts: 2, factor: 0.5}", "a number from 1"),
	BAD_ACTION("retry: {attempts: 2, jitter: 2}", "from 0 to 1"),
	BAD_ACTION("env: [A=1]", "a map of"),
	BAD_ACTION("env: {A=1}", "cannot name a variable"),
	BAD_ACTION("env: *absent", "no anchor '&absent'"),
	BAD_ACTION("<<: text", "merges maps"),
	BAD_ACTION("plan: absent.yaml", "cannot read the plan 'absent.yaml': No such file"),
	BAD_ACTION("plan: plan.yaml", "includes itself"),
	BAD_ACTION("require: a", "dependency cycle: a -> a"),
	{ "a command in place of an action", CANARY "  a: make all\n", REFUSED,
	  .shows = { "under the key 'run'" } },
	{ "a duplicate action", CANARY "  canary: {}\n", REFUSED,
	  .shows = { "plan.yaml:3:3: error: duplicate", "plan.yaml:2:3: note" } },
	{ "an action named null", CANARY "  null: {}\n", REFUSED, .shows = { "quote it" } },
	{ "an unknown top-level key", CANARY "pool: {a: 1}\n", REFUSED,
	  .shows = { "did you mean 'pools'?" } },
	{ "an unknown goal", CANARY "goal: canar\n", REFUSED,
	  .shows = { "plan.yaml:3:7", "'canary'?" } },
	{ "an empty pool", CANARY "pools: {a: 0}\n", REFUSED, .shows = { "from 1" } },
	{ "a list of actions", "actions: [{name: a}]", REFUSED,
	  .shows = { "'name: value' pairs" } },
	{ "no actions key", "env: {}", REFUSED, .shows = { "no 'actions'" } },
	{ "not a map", "hello", REFUSED, .shows = { "a plan is a map" } },
	{ "an empty file", "# nothing\n", REFUSED, .shows = { "the plan is empty" } },
	{ "no file", REFUSED, .shows = { "cannot read the plan 'plan.yaml': No such file" } },
	{ "a folder", .script = "dagring check .", REFUSED, .shows = { "Is a directory" } },
	{ "two documents", CANARY "---\nactions: {}\n", REFUSED,
	  .shows = { "plan.yaml:4:1", "second document" } },
	{ "tabs", CANARY "\ta: {}\n", REFUSED, .shows = { "plan.yaml:3:", "spaces, not tabs" } },
	{ "a colon in a command", CANARY "  a:\n    run: echo a: b\n", REFUSED,
	  .shows = { "plan.yaml:4:", "put quotes" } },
	{ "a no-break space", CANARY "  a: {run:\u00a0x}\n", REFUSED,
	  .shows = { "plan.yaml:3:", "no-break space" } },
	{ "Latin-1", CANARY "  caf\xe9: {}\n", REFUSED,
	  .shows = { "plan.yaml:3:", "caf\\xe9", "save it as UTF-8" } },
	{ "all errors are shown at once", CANARY "  a: {rn: x, wave: x}\n  b: {require: c}\n",
	  REFUSED, .shows = { "'rn'", "'wave'", "named 'c'" } },
	{ "but not without end",
	  .script =
		  "{ echo actions:; seq 1000 | sed 's/.*/  a&: {require: b&}/'; } >plan.yaml\n" RUN,
	  REFUSED, .shows = { "'b20'", "too many errors" }, .hides = "'b21'" },
	{ "control characters are spelt out", CANARY "  a: {require: \"\\e[2J\\x9b\"}\n", REFUSED,
	  .shows = { "'\\x1b[2J\\u009b'" }, .hides = "\033" },
	{ "a cycle through a name, an event and a wave",
	  CANARY "  a: {wave: 0, require: b}\n  b: {wants: e}\n  c: {wave: 1, emits: e}\n",
	  .script = RUN "canary 2>errors || note $?; cat errors; grep note: errors | sort",
	  .log = "2",
	  .shows = { "dependency cycle", "plan.yaml:3:25: note: 'a' waits for 'b'",
		     "plan.yaml:4:14: note: 'b' wants an event that 'c' emits",
		     "plan.yaml:5:3: note: 'c', in wave 1, waits for 'a', in wave 0" } },
	{ "an error in a nested plan", CANARY "  n: {plan: sub/nested.yaml}\n",
	  "actions:\n  a: {require: canary}\n", REFUSED,
	  .shows = { "sub/nested.yaml:2:16: error" } },
	{ "a cycle in a nested plan", CANARY "  n: {plan: sub/nested.yaml}\n",
	  "actions:\n  a: {after: b}\n  b: {after: a}\n", REFUSED,
	  .shows = { "sub/nested.yaml:", "dependency cycle" } },
	{ "plans that include each other", CANARY "  n: {plan: sub/nested.yaml}\n",
	  "actions: {a: {plan: ../plan.yaml}}", REFUSED,
	  .shows = { "sub/nested.yaml:1:21", "includes itself", "plan.yaml:3:13: note" } },
	{ "a pool of two sizes", CANARY "  n: {plan: sub/nested.yaml}\npools: {p: 1}\n",
	  "pools: {p: 2}\nactions:", REFUSED, .shows = { "one size", "here that is 1" } },
	{ "pools in opposite orders",
	  CANARY "  x: {plan: sub/nested.yaml, pool: p}\n  y: {plan: sub/nested.yaml, pool: "
		 "q}\npools: {p: 1, q: 1}\n",
	  "actions: {a: {pool: p}, b: {pool: q}}", REFUSED,
	  .shows = { "could deadlock", "'q' is taken while 'p' is held",
		     "'p' is taken while 'q' is held" } },
	{ "the limit on size", .script = "dagring check /dev/zero", REFUSED,
	  .shows = { "limit of 64 MiB" } },
	{ "the limit on nesting", .script = "yes [ | head -n 100000 | tr -d '\\n' >plan.yaml\n" RUN,
	  REFUSED, .shows = { "limit of 64" } },
	{ "the limit on aliases",
	  .script = "echo 'x-0: &a0 text' >plan.yaml\n"
		    "for i in $(seq 40); do echo \"x-$i: &a$i [*a$((i-1)), *a$((i-1))]\"; done "
		    ">>plan.yaml\n" RUN,
	  REFUSED, .shows = { "aliases expand" } },
	{ "aliases may nest maps far deeper than they can be written",
	  .script = "in=$(printf '{k: %.0s' $(seq 60)); out=$(printf '}%.0s' $(seq 60))\n"
		    "printf 'secrets: KEY\\nactions:\\nx-0: &a0 text\\n' >plan.yaml\n"
		    "for i in $(seq 200); do echo \"x-$i: &a$i $in*a$((i-1))$out\"; done "
		    ">>plan.yaml\n"
		    "ulimit -s 256; dagring check plan.yaml",
	  .shows = { "The plan is valid" } },
	{ "the limit on actions",
	  .script = "echo 'actions: {a: {}}' >0\n"
		    "for i in $(seq 40); do echo \"actions: {a: {plan: $((i-1)), for_each: [x, "
		    "y]}}\" >$i; done\n"
		    "dagring check 40",
	  REFUSED, .shows = { "limit of 1000000 actions" } },
	{ "the limit on nested plans",
	  .script = "echo 'actions: {a: {run: note deep}}' >1\n"
		    "for i in $(seq 2 65); do echo \"actions: {a: {plan: $((i-1))}}\" >$i; done\n"
		    "dagring run -q 64; dagring run 65",
	  .status = 2, .log = "deep", .shows = { "plans nest deeper than the limit of 64" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
