/* What a run leaves behind: reports, logs, and no secret. */
#include "support/cli.h"

#include <fcntl.h>

#define WAITING "actions: {a: {run: ': >up; exec sleep 600'}}"
#define TIMES "s/^[0-9]\\{4\\}-..-..T..:..:..\\....Z /T /; s/([0-9.]* *[mun]*s)/(D)/"
#define EVERYTHING "--journal j --log-dir logs --dot run.dot --timeline trace.json "
#define NOWHERE(text) "; ! grep -r --exclude=script --exclude=log " text " ."

static const struct cli_case cases[] = {
	{ "a killed run leaves the last report as it was", WAITING,
	  .script = "echo old >report.json; " RUN
		    "--dot new & await up; kill -USR2 $!; wait $! || :\n"
		    "note $(cat report.json) $(ls -A)",
	  .log = "old output plan.yaml report.json script up" },
	{ "so does a write that fails", "actions: {a: {for_each: [1, 2, 3, 4, 5, 6, 7, 8, 9]}}",
	  .script = "echo old >report.json; (ulimit -f 1; " RUN "-q || note $?)\n"
		    "note $(cat report.json) $(ls -A)",
	  .log = "1 old log output plan.yaml report.json script", .shows = { "File too large" } },
	{ "a report keeps its mode, and a link to it stays", "actions: {a: {}}",
	  .script = "ln -s real report.json; " RUN "; chmod 640 real; " RUN
		    "; test -L report.json; note $(stat -c %a real)",
	  .states = "a:succeeded", .log = "640" },
	{ "the wait before a retry is shown",
	  "actions: {a: {run: 'false', retry: {attempts: 2, delay: 50ms}}}",
	  .script = RUN "--timeline - | grep -c 'waiting to retry'", .facts = "a.retry_wait_s>0.04",
	  .shows = { "retrying  a", " in 50", "1\n" } },

	{ "--log-dir has a file for each action",
	  "actions:\n  a: {for_each: [x], run: 'printf \"one\\ntwo\"; exit 3', retry: {attempts: "
	  "2}}\n"
	  "  b: {require: a}\n",
	  .script = RUN "-q --log-dir new/logs || note $(ls new/logs)\n"
			"sed '" TIMES "' new/logs/a@x.log new/logs/b.log",
	  .log = "a.log a@x.log b.log",
	  .shows = { "T started\nT | one\nT | two\nT retrying (attempt 1 of 2: exit code 3)\n"
		     "T started\nT | one\nT | two\nT failed (exit code 3)\nT blocked\n" } },
	{ "which is written as the action runs, and added to by the next run",
	  "actions: {a: {run: echo up; await logs/a.log up}}",
	  .script = RUN "--log-dir logs; " RUN "--log-dir logs; note $(grep -c up logs/a.log)",
	  .log = "2" },
	{ "a name stays within the folder, and apart from the others",
	  .script = "long=$(seq 200 | tr -d '\\n')\n"
		    "echo \"actions: {../a: {}, a@b: {}, a: {for_each: [b, ${long}x, ${long}y]}}\" "
		    ">plan.yaml\n" RUN "--log-dir logs; note $(LC_ALL=C ls -A logs | cut -c -10)",
	  .log = "..%2Fa.log a%40b.log a.log a@12345678 a@12345678 a@b.log" },
	{ "logs are whole when descriptors run short",
	  .script = "echo \"actions: {a: {run: echo up, for_each: [$(seq -s, 40)]}}\" >plan.yaml\n"
		    "(ulimit -n 32; " RUN
		    "-j 100 --log-dir logs); note $(cat logs/* | grep -c '| up')",
	  .log = "40" },
	{ "a folder that cannot be made", "actions: {a: {run: note a}}",
	  .script = RUN "--log-dir plan.yaml/logs", .status = 2, .log = "",
	  .shows = { "cannot write logs in" } },
	{ "a log that cannot be written", "actions: {a: {run: note a}}",
	  .script = "mkdir -p logs/a.log; " RUN "--log-dir logs", .status = 1, .log = "a",
	  .shows = { "a.log': Is a directory" } },
	{ "a dry run makes no logs", WAITING, .script = RUN "-n --log-dir logs; test ! -e logs" },

	{ "a secret reaches the command, and nothing that is kept",
	  "secrets: [KEY]\nactions:\n"
	  "  o: {run: 'echo \"<$KEY>\"', output: V}\n"
	  "  a: {require: o, run: 'note $KEY; echo $V; printf \"%s\" $KEY >&2; false'}\n",
	  .script = "KEY=hunter2 " RUN EVERYTHING "|| " RUN EVERYTHING
		    "KEY=hunter2 || :" NOWHERE("hunter2"),
	  .log = "hunter2 hunter2", .shows = { "[a] <***>\n", "[a] ***\n", "    ***\n" } },
	{ "even if it comes in pieces",
	  "secrets: KEY\nactions: {a: {run: 'printf \"is hun\"; await output \"is  ...\"; echo "
	  "ter2 hunt'}}",
	  .script = "KEY=hunter2 " RUN, .shows = { "[a] is *** hunt\n" }, .hides = "is hun" },
	{ "or line by line", "secrets: KEY\nactions: {a: {run: 'echo \"$KEY\" | sed \"s/^/> /\"'}}",
	  .script = "KEY=$(printf 'first\\nsecond') " RUN, .shows = { "> ***\n", "> ***\n" } },
	{ "an output that is secret is made again, not kept",
	  "secrets: KEY\nactions:\n  o: {run: note o; echo $((1234 * 5678)), output: KEY}\n"
	  "  a: {require: o, run: note $KEY; echo $KEY; false}\n",
	  .script = RUN EVERYTHING "|| " RUN EVERYTHING "|| :" NOWHERE("7006652"),
	  .log = "o 7006652 o 7006652" },
	{ "a command that makes a secret does not show it on standard error, even if it fails",
	  "secrets: [KEY, OTHER]\nactions:\n"
	  "  a: {run: set -x; echo $((1234 * 5678)), output: KEY}\n"
	  "  b: {run: echo $((4321 * 8765)) | tee /dev/stderr; false, output: OTHER}\n",
	  .script = RUN EVERYTHING "|| cat logs/*" NOWHERE("-e 7006652 -e 37873565"),
	  .shows = { "| + echo ***\n", "| ***\n" } },
	{ "nor a part of it, where its standard error is cut",
	  "secrets: KEY\nactions:\n"
	  "  a: {run: 'yes | head -c 131066 >&2; echo 7006652 | tee /dev/stderr', output: KEY}\n",
	  .script = RUN "| grep -vx '.a. y'", .shows = { "[a] (the rest" }, .hides = "7006" },
	{ "an error in the plan does not quote a secret",
	  .script = "for plan in 'env: {KEY: hunter2$x}, secrets: KEY' 'secrets: {KEY: hunter2}' "
		    "'secrets: [KEY], params: {KEY: hunter2, V: }'; do\n"
		    "  echo \"{$plan, actions: {a: {}}}\" >plan.yaml; " RUN "|| note $?\n"
		    "done; dagring KEY=hunter2 run plan.yaml || note $?",
	  .log = "2 2 2 2", .shows = { "no shell reads", "not a map", "has no default" },
	  .hides = "hunter2" },
	{ "a misspelt secret would be shown, so it is refused",
	  "secrets: API_TOKN\nactions: {a: {run: note a}}", .script = "API_TOKEN=x " RUN,
	  .status = 2, .log = "", .shows = { "'API_TOKN' is not set, but 'API_TOKEN' is" } },
};

/* Nothing is read until the pipe is full. */
static void test_output_that_does_not_block_is_whole(void **state)
{
	int ends[2];
	char *script;

	(void)state;
	assert_ok(pipe(ends));
	assert_ok(fcntl(ends[1], F_SETFL, O_NONBLOCK));
	assert_true(asprintf(&script,
			     "echo \"actions: {a: {for_each: [$(seq -s, 2000)]}}\" >plan.yaml\n"
			     "dagring run plan.yaml -q --report - >&%d & pid=$!\n"
			     "await output Succeeded; await /proc/$pid/status sleeping\n"
			     "sed '/^ ]}/q' <&%d >report.json; wait $pid",
			     ends[1], ends[0]) > 0);
	cli_check(&(struct cli_case){ .script = script, .facts = "a/2000.state=succeeded" });
	free(script);
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { IN_FOLDER(test_output_that_does_not_block_is_whole) };

	return RUN_CLI_CASES(cases) + cmocka_run_group_tests(tests, NULL, NULL);
}
