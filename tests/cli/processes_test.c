/* Signals, what a command is given, and output that is large, slow to be read or unwritable. */
#include "support/cli.h"

/* Shell text: publish the shell's process id, and wait in a way that lets a trap run. */
#define UP "echo $$ >p; mv p pid || :"
#define LINGER "while :; do sleep 0.02 || :; done"
#define SIGNALED(signal) RUN "--grace 1h & await pid; kill -" signal " $!; wait $!"

#define WITH_CLEANUP(command)                                                                      \
	"actions:\n  a: {run: '" command                                                           \
	"'}\n  b: {require: a}\n  c: {run: note cleanup, after: b, cleanup: true}\n"
#define POLITE WITH_CLEANUP("trap \"note term; exit 1\" TERM; " UP "; " LINGER)
#define STUBBORN WITH_CLEANUP("trap \"echo term >>log\" TERM; " UP "; " LINGER)
#define FLOOD WITH_CLEANUP(UP "; exec yes")
#define CANCELED                                                                                   \
	.states = "a:failed b:blocked c:succeeded",                                                \
	.facts = "status=canceled; a.cause=interrupted", .log = "term cleanup"

/* The command's output goes to a pipe that is full from the start, held open, and never read. */
#define FILL "dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null || :; "
#define STALLED(arguments) "mkfifo pipe; exec 3<>pipe; " FILL RUN arguments " >pipe & "

static const struct cli_case cases[] = {
	{ "SIGINT", POLITE, .script = SIGNALED("INT"), .status = 130, CANCELED,
	  .shows = { "Canceled" } },
	{ "SIGTERM", POLITE, .script = SIGNALED("TERM"), .status = 143, CANCELED },
	{ "SIGHUP", POLITE, .script = SIGNALED("HUP"), .status = 129, CANCELED },
	{ "SIGUSR1 lists what is running, and the run goes on",
	  "actions:\n  a: {run: 'true'}\n  b: {require: a, run: '" UP "; await go'}\n"
	  "  c: {require: b}\n",
	  .script = RUN "--quiet >said & await pid; kill -USR1 $!; await said '  b'; touch go; "
			"wait $!; cat said",
	  .facts = "status=succeeded",
	  .shows = { "After ", "1/3 ended and 1 running\n", "s  b\n" } },
	{ "an ignored SIGHUP stays ignored", WITH_CLEANUP(UP "; await go"),
	  .script = "trap '' HUP; " RUN "& await pid; kill -HUP $!; touch go; wait $!",
	  .facts = "status=succeeded" },
	{ "one SIGTERM, then SIGKILL after the grace period", STUBBORN,
	  .script = RUN "& await pid; kill $!; wait $!", .status = 143, .log = "term cleanup",
	  .facts = "a.signal=9; a.duration_s>2" },
	{ "--grace", WITH_CLEANUP("trap \"\" TERM; " UP "; " LINGER),
	  .script = RUN "--grace 0 & await pid; kill $!; wait $!", .status = 143, .log = "cleanup",
	  .facts = "a.signal=9" },
	{ "a second signal aborts", STUBBORN,
	  .script = RUN "--grace 1h & await pid; kill $!; await log term; kill -INT $!; wait $!",
	  .status = 143, .log = "term", .states = "a:failed b:blocked c:canceled" },
	{ "a second signal interrupts a cleanup",
	  "actions: {a: {run: " UP
	  "; exec sleep 600}, c: {run: note cleanup; exec sleep 600, after: a, cleanup: true}}",
	  .script = RUN "& await pid; kill $!; await log cleanup; kill $!; wait $!", .status = 143,
	  .states = "a:failed c:failed" },
	{ "the whole group is signalled", WITH_CLEANUP("sleep 600 & echo $! >p; mv p pid; wait"),
	  .script = SIGNALED("TERM") " || gone pid", .log = "cleanup" },
	{ "a signal reaches nested commands", "actions: {n: {plan: sub/nested.yaml, dir: .}}",
	  POLITE, SIGNALED("TERM"), 143, .log = "term cleanup", .facts = "status=canceled" },
	{ "a signal ends a back-off, and the real error stands",
	  "actions: {a: {run: echo why; exit 5, retry: {attempts: 2, delay: 1h}}}",
	  .script = RUN "& await output retrying; kill $!; wait $!", .status = 143,
	  .facts = "a.attempts=1; a.exit_code=5; a.cause=exit code 5",
	  .shows = { "Canceling", "    why\n" } },
	{ "a signal during a retry leaves the real error too",
	  "actions: {a: {run: 'mkdir tried && exit 5; " UP
	  "; exec sleep 600', retry: {attempts: 2}}}",
	  .script = SIGNALED("TERM"), .status = 143, .facts = "a.attempts=2; a.cause=exit code 5" },
	{ "no command outlives a killed dagring",
	  WITH_CLEANUP("sleep 600 & echo $! >p; mv p pid; wait"),
	  .script = SIGNALED("KILL") " || gone pid", .log = "" },
	{ "a command's input, group, descriptors and signals",
	  "actions:\n"
	  "  input: {run: 'test $(readlink /proc/$$/fd/0) = /dev/null'}\n"
	  "  group: {run: 'test $(cut -d\" \" -f5 /proc/$$/stat) = $$'}\n"
	  "  descriptors: {run: 'for fd in $(seq 3 20); do test ! -e /proc/$$/fd/$fd; done'}\n"
	  "  blocked: {run: [grep, '^SigBlk:.0*$', /proc/self/status]}\n"
	  "  ignored: {run: [grep, '^SigIgn:.*00000000$', /proc/self/status]}\n"
	  "  cpus: {run: 'test \"$(grep Cpus_allowed: /proc/self/status)\" = \"$CPUS\"'}\n",
	  .script =
		  "export CPUS=\"$(grep Cpus_allowed: /proc/self/status)\"; trap '' INT QUIT\n" RUN
		  "<plan.yaml 7<plan.yaml",
	  .facts = "status=succeeded" },
	{ "a descendant that holds the pipe is not waited for",
	  "actions: {a: {run: 'sleep 600 & echo $! >pid; echo done'}}",
	  .script = RUN "; kill $(cat pid)", .shows = { "[a] done" } },
	{ "commands take turns when descriptors run short",
	  .script = "echo \"actions: {a: {run: sleep 0.02, for_each: [$(seq 40 | tr '\\n' ,)]}}\" "
		    ">plan.yaml\n"
		    "ulimit -n 32; " RUN "-j 100",
	  .facts = "status=succeeded" },
	{ "standard descriptors that are closed", "actions: {a: {run: echo hello}}",
	  .script = RUN "<&- >&- 2>&-", .states = "a:succeeded" },
	{ "lines are whole",
	  "actions: {a: {for_each: [x, y], run: 'printf $ITEM; meet $ITEM x y; echo $ITEM >&2; seq "
	  "20000; printf end'}}",
	  .script = RUN "-q | grep '^.a/' | grep -v ' [.][.][.]$' >lines\n"
			"for i in x y; do\n"
			"  { echo $i$i; seq 20000; echo end; } | sed \"s|^|[a/$i] |\" >want\n"
			"  grep \"^.a/$i\" lines | cmp - want\n"
			"done" },
	{ "an endless line is printed in parts, and none of it is lost",
	  "actions: {a: {run: 'head -c 3000000 /dev/zero | tr \"\\0\" %'}}",
	  .script = RUN "| grep -v ' [.][.][.]$' | tr -cd % | wc -c", .shows = { "3000000" } },
	{ "the summary gives each root failure with the end of its output",
	  "actions:\n  a: {run: seq 100; exit 7, for_each: [x]}\n  b: {require: a}\n",
	  .script = RUN "| sed '1,/^$/d'",
	  .shows = { "a/x: exit code 7 (plan.yaml:2)\n    91\n",
		     "    100\nFailed: 1 failed, 1 blocked\nWall time", "summed time",
		     "Critical path: a (" },
	  .hides = "a: " },
	{ "control characters in a name are spelt out",
	  "actions: {\"\\e]0;x\\a\\n\": {run: echo hi; exit 1}}", .status = 1,
	  .shows = { "[\\x1b]0;x\\x07\\n] hi" }, .hides = "\033", .states = "\033]0;x\a\n:failed" },
	{ "a closed pipe cancels the run", FLOOD,
	  .script = "{ " RUN "|| note $?; } | { await pid; head -n 3; }; gone pid",
	  .log = "cleanup 141", .facts = "status=canceled" },
	{ "a full disk cancels the run",
	  "actions: {a: {run: exec yes}, c: {run: note cleanup, after: a, cleanup: true}}",
	  .script = RUN ">/dev/full", .status = 1, .log = "cleanup",
	  .shows = { "cannot write the output: No space" } },
	{ "a stalled reader does not hold up a signal", FLOOD,
	  .script = STALLED("") "await pid; sleep 0.1; kill $!; wait $!", .status = 143,
	  .log = "cleanup" },
	{ "a stalled reader does not hold up a timeout",
	  "actions: {a: {run: exec yes, timeout: 200ms}, b: {after: a}}",
	  .script = STALLED("") "await report.json ']}'; kill $!; wait $! || :",
	  .states = "a:failed b:succeeded" },
	{ "a long name on many short lines loses nothing",
	  .script = "echo \"actions: {$(seq 400 | tr -d '\\n' | head -c 1000): {run: yes | head -n "
		    "30000}}\" >plan.yaml\n" RUN "| grep -c '] y$'",
	  .shows = { "30000\n" } },
	{ "a slow reader loses nothing", "actions: {a: {run: seq 400000}}",
	  .script = RUN "| { sleep 0.2; grep -c '^.a] [0-9]*$'; }", .shows = { "400000\n" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
