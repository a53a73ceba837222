/* The subcommands, the flags and exit statuses. */
#include "support/cli.h"

#define TWO_STEPS "actions: {a: {run: note a}, b: {run: [note, b c], require: a}}"
#define BAD_USAGE(arguments, message)                                                              \
	{                                                                                          \
		"dagring " arguments, TWO_STEPS, .script = "dagring " arguments, .status = 2,      \
						 .log = "", .shows = {                             \
							 message                                   \
						 }                                                 \
	}

/* B fails once C, which takes no notice of a stop, has started. */
#define ORPHAN                                                                                     \
	"actions: {b: {run: await c.pid; exit 1}, c: {run: echo $$ >p; mv p c.pid; exec sleep "    \
	"600}, d: {require: c}}"

static const struct cli_case cases[] = {
	{ "help and version everywhere",
	  .script = "for c in '' run check list graph doctor; do\n"
		    "  dagring $c --help | grep -q \"^Usage: dagring $c\"\n"
		    "  test \"$(dagring $c -h)\" = \"$(dagring help $c)\"\n"
		    "  test \"$(dagring $c --version)\" = 'dagring " DGR_VERSION "'\n"
		    "done" },
	BAD_USAGE("", "Usage: dagring COMMAND"),
	BAD_USAGE("rnu plan.yaml", "did you mean 'run'?"),
	BAD_USAGE("plan.yaml", "did you mean 'dagring run plan.yaml'?"),
	BAD_USAGE("-n run plan.yaml", "the command comes first"),
	BAD_USAGE("run", "needs a plan file"),
	BAD_USAGE("run plan.yaml --dryrun", "did you mean '--dry-run'?"),
	BAD_USAGE("run plan.yaml -xn", "unknown option '-xn'"),
	BAD_USAGE("run plan.yaml --quiet=yes", "--quiet takes no value"),
	BAD_USAGE("run plan.yaml --report", "--report needs a value"),
	BAD_USAGE("run plan.yaml -j0", "whole number from 1"),
	BAD_USAGE("run plan.yaml --timeout soon", "a duration such as"),
	BAD_USAGE("run plan.yaml --journal-id x", "needs --journal"),
	BAD_USAGE("run plan.yaml A", "did you mean 'a'?"),
	BAD_USAGE("run plan.yaml a/x", "only a top-level action"),
	BAD_USAGE("run plan.yaml --report absent/r.json", "cannot write 'absent/r.json'"),
	BAD_USAGE("run plan.yaml --report - --dot -", "only one option"),
	BAD_USAGE("run plan.yaml --report r --dot ./r", "named by another option"),
	BAD_USAGE("run plan.yaml --journal j --timeline j", "it is the journal"),
	BAD_USAGE("check plan.yaml extra", "unexpected argument 'extra'"),
	BAD_USAGE("check plan.yaml -j2", "unknown option '-j2'"),
	{ "a plan is never overwritten", TWO_STEPS,
	  .script = "dagring run plan.yaml --dot ./plan.yaml || dagring check plan.yaml",
	  .shows = { "it is a plan", "valid" } },
	{ "completion in bash",
	  "actions:\n  build:\n    run: x\n  bundle: {}\nenv:\n  bad: 1\nparams:\n    VERSION: 1\n",
	  .script = "command -v bash || exit 77\n"
		    "offer() {\n"
		    "  bash -c '. \"$SOURCE/docs/completion/dagring.bash\"; COMP_WORDS=(dagring "
		    "\"$@\")\n"
		    "    COMP_CWORD=$#; _dagring; note \"[${COMPREPLY[*]}]\"' bash \"$@\"\n"
		    "}\n"
		    "offer d; offer run --jou; offer check --j; offer run -j ''\n"
		    "offer run -j 2 plan.yaml --report = r b; offer run plan.yaml V\n"
		    "offer run plan.yaml VERSION = b; offer run VERSION = 2 plan.yaml bui",
	  .log = "[doctor] [--journal --journal-id] [] [] [build bundle] [VERSION=] [] [build]" },
	{ "check runs nothing", "actions: {n: {plan: sub/nested.yaml}}", TWO_STEPS,
	  "dagring check plan.yaml", .log = "", .shows = { "valid: 3 actions in 2 files" } },
	{ "graph", "actions: {'say \"hi\"': {run: note a}, other: {}}",
	  .script = "dagring graph plan.yaml 'say \"hi\"'", .log = "",
	  .shows = { "digraph", "say \\\"hi\\\"" }, .hides = "other" },
	{ "doctor", .script = "ulimit -n 100; dagring doctor",
	  .shows = { "io_uring", "CPUs", "locked memory", "up to 100\n", "cure: ", "tracing" } },
	{ "doctor says when epoll stands in", .script = "DAGRING_BACKEND=epoll dagring doctor",
	  .shows = { "limited  io_uring", "epoll is used", "Plans can run" },
	  .hides = "ring features" },
	{ "-j bounds commands over all nested plans",
	  "actions: {n: {plan: sub/nested.yaml, for_each: [1, 2]}, a: {run: alone sub/x}}",
	  "actions: {a: {run: alone x, for_each: [1, 2]}}", RUN "-j1",
	  .facts = "status=succeeded" },
	{ "--jobs lets that many overlap",
	  "actions: {a: {run: meet $ITEM $(seq 6), for_each: [1, 2, 3, 4, 5, 6]}}",
	  .script = RUN "--jobs 6", .facts = "status=succeeded" },
	{ "a sleep takes no job", "goal: b\nactions: {a: {sleep: 1h}, b: {run: 'true'}}",
	  .script = RUN "-j1" },
	{ "--dry-run",
	  "actions: {n: {plan: sub/nested.yaml}, s: {sleep: 1h, require: n}, undo: {on_failure: "
	  "n}}",
	  TWO_STEPS, RUN "--dry-run", .log = "", .facts = "dry_run=true; undo.state=skipped",
	  .shows = { "would run n/a: note a", "would run n/b: note 'b c'", "would run s: sleep 1h",
		     "Dry run" } },
	{ "--quiet", "actions: {a: {run: echo hello}}", .script = RUN "--quiet",
	  .shows = { "[a] hello\nSucceeded" }, .hides = "started" },
	{ "--stop-on-error lets what runs finish",
	  "actions: {a: {run: await up; exit 1}, b: {run: touch up; await output 'failed    a'}, "
	  "c: {require: b}}",
	  .script = RUN "--stop-on-error", .status = 1,
	  .states = "a:failed b:succeeded c:canceled" },
	{ "--stop-on-error reaches into nested plans",
	  "actions: {n: {plan: sub/nested.yaml}, a: {run: await output 'failed    n/a'}, b: "
	  "{require: a}}",
	  "actions: {a: {run: exit 1}, b: {after: a}}", RUN "--stop-on-error", .status = 1,
	  .facts = "n/b.state=canceled; b.state=canceled" },
	{ "--timeout",
	  "actions: {a: {run: exec sleep 600}, b: {require: a}, c: {run: note c, after: b, "
	  "cleanup: true}}",
	  .script = RUN "--timeout 100ms", .status = 124, .log = "c",
	  .facts = "status=timeout; c.state=succeeded", .shows = { "Timed out" } },
	{ "--orphan-timeout after a failure", ORPHAN,
	  .script = RUN "--stop-on-error --orphan-timeout 20ms || note $?; gone c.pid", .log = "1",
	  .states = "b:failed c:running d:canceled", .facts = "status=failed; c.duration_s>0.019",
	  .shows = { "c: still running" } },
	{ "--orphan-timeout after the timeout", "actions: {a: {sleep: 1h, cleanup: true}}",
	  .script = RUN "--timeout 20ms --orphan-timeout 20ms", .status = 124,
	  .facts = "status=timeout" },
	{ "--report - keeps standard output to itself", "actions: {a: {run: echo hello}}",
	  .script = "dagring run plan.yaml --report - >report.json", .states = "a:succeeded",
	  .shows = { "[a] hello", "Succeeded" } },
	{ "an old report is replaced", "actions: {a: {}}", .script = "seq 1000 >report.json; " RUN,
	  .states = "a:succeeded" },
	{ "a report on standard error spares what is there", "actions: {a: {}}",
	  .script = "echo earlier; dagring run plan.yaml --report /dev/stderr >/dev/null",
	  .shows = { "earlier", "\"status\"" } },
	{ "--dry-run shows a whole script", "actions: {a: {run: \"one\\ntwo\\n\"}}",
	  .script = RUN "-n", .shows = { "would run a: one\n              two\n\nDry run" } },
	{ "--dot", TWO_STEPS, .script = RUN "-q --dot run.dot; cat run.dot",
	  .shows = { "digraph", "->", "succeeded" } },
	{ "a report that cannot be written", TWO_STEPS,
	  .script = "dagring run plan.yaml --report /dev/full", .status = 1,
	  .shows = { "cannot write '/dev/full': No space" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
