/* What would plainly not do what was meant is refused, and can still be said if it is meant. */
#include "support/cli.h"

#define START "actions:\n  canary: {run: note ran}\n  a:\n    "
#define SLIP(keys, ...)                                                                            \
	{                                                                                          \
		keys, START keys "\n", .status = 2, .log = "", .shows = { __VA_ARGS__ }            \
	}
#define MEANT(keys)                                                                                \
	{                                                                                          \
		keys, START keys "\n", .script = "dagring check plan.yaml"                         \
	}
#define ITEM "\n      - "
#define LONG(key)                                                                                  \
	"{ printf 'actions: {a: {" key                                                             \
	"'; head -c 140000 /dev/zero | tr '\\0' x; echo \"$END}}\"; } | dagring check -"

static const struct cli_case cases[] = {
	SLIP("on_failure: []", "'on_failure' is empty"),
	SLIP("on_failure:\n      # - canary", "'on_failure' is empty"),
	SLIP("on_failure: null", "'on_failure' is empty"),
	SLIP("on_change: []", "'on_change' is empty"),
	SLIP("require_any:", "'require_any' is empty"),
	MEANT("require: []"),

	SLIP("run:" ITEM "./build.sh" ITEM "./test.sh", "not several commands", "run: |"),
	SLIP("run:" ITEM "./build" ITEM "./test --all", "not several commands"),
	SLIP("run:" ITEM "ci/build.sh" ITEM "ci/test.py", "not several commands"),
	SLIP("run:" ITEM "npm ci" ITEM "npm test", "not several commands"),
	SLIP("run:" ITEM "./configure" ITEM "make" ITEM "make test", "not several commands"),
	MEANT("run:" ITEM "./lint.sh" ITEM "./src"),
	MEANT("run:" ITEM "python3" ITEM "./test.py"),
	MEANT("run:" ITEM "echo" ITEM "two words"),
	MEANT("run: [./retry.sh, ./test.sh]"),

	SLIP("for_each: $(cat hosts)", "one item", "for_each_line"),
	SLIP("for_each: $HOSTS", "one item"),
	SLIP("for_each: a, b", "one item", "[a, b]"),
	SLIP("for_each: \"a b\"", "one item"),
	SLIP("for_each: hosts/*.txt", "one item"),
	SLIP("for_each: |\n      a\n      b", "one item"),
	SLIP("for_each: [a, $HOSTS]", "would not be expanded"),
	SLIP("dir: ~", "would not be expanded"),
	SLIP("dir: ~/src", "would not be expanded"),
	SLIP("plan: $HOME/plan.yaml", "would not be expanded"),
	SLIP("env: {OUT: $HOME/out}", "would not be expanded", "single quotes"),
	SLIP("env: {OUT: \"${HOME}/out\"}", "would not be expanded"),
	SLIP("env: {NOW: \"`date`\"}", "would not be expanded"),
	SLIP("run: [./deploy, --host=$ITEM]", "would not be expanded", "as text"),
	MEANT("env: {A: '$HOME', B: $5, C: ~1.2, D: end$}"),
	MEANT("for_each: ['$HOME', two words]"),
	MEANT("run: [sh, -c, $COMMAND, echo $HOME]"),
	{ "JSON's strings are as typed", "{\"actions\": {\"a\": {\"run\": [\"note\", \"$HOME\"]}}}",
	  .log = "$HOME" },
	{ "but it has the slips that are plain",
	  "{\"actions\": {\"a\": {\"for_each\": \"a, b\", \"dir\": \"~\"}}}", .status = 2,
	  .shows = { "one item", "would not be expanded" } },

	SLIP("kind: Namspace", "unknown kind 'Namspace'", "did you mean 'Namespace'?"),
	SLIP("kind: configmpas", "did you mean 'ConfigMap'?"),
	SLIP("kind: deployments.app", "did you mean 'Deployment.apps'?"),
	MEANT("kind: Namspace\n    wave: 3"),

	SLIP("run: !!binary bm90ZSBh", "'!!binary'"),
	SLIP("env: !!set {A, B}", "'!!set'"),
	SLIP("require: !!str null", "no action named 'null'"),
	MEANT("require: Null\n    after: NULL\n    timeout: !!null ''\n    wave: !!int '3'"),
	{ "JSON with tabs and line ends anywhere",
	  "\t{\"actions\"\n\t:\t{\"a\" : {\"run\": \"note \\\"a\\\" :\"}}}\t\n\t", .log = "a :" },

	{ "an argument that is too long", .script = "END=]; " LONG("run: [echo, "), .status = 2,
	  .shows = { "128 KiB" } },
	{ "a variable that is too long", .script = "END=}; " LONG("env: {A: "), .status = 2,
	  .shows = { "128 KiB" } },
	{ "an item that is too long", .script = "END=]; " LONG("for_each: ["), .status = 2,
	  .shows = { "128 KiB" } },
	{ "too many arguments",
	  .script = "{ echo 'actions: {a: {run: [echo,'; seq -f %099g, 70000; echo ']}}'; } | "
		    "dagring check -",
	  .status = 2, .shows = { "these arguments are too long" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
