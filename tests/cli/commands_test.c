/* How a command is started, what it may leave running, and the places that dagring runs in. */
#include "support/cli.h"

#define SCRIPT(lines) "actions:\n  a:\n    run: |\n      " lines
#define LINE "\n      "
#define NO_FILES_LEFT(script) "mkdir tmp; export TMPDIR=tmp; " script "; rmdir tmp"
#define JOB(first_line) "printf '" first_line "\\n' >job; chmod +x job; "
#define SERVICE                                                                                    \
	"actions: {a: {run: \"nohup sh -c 'await go; seq 30000; echo serving; : >alive' &\"}"
#define AS_FIRST_PROCESS "unshare -rpf --mount-proc true || exit 77; unshare -rpf --mount-proc "

static const struct cli_case cases[] = {
	{ "a #! line chooses the interpreter",
	  SCRIPT("#!/usr/bin/env cat" LINE "not shell (\n    dir: /\n"),
	  .script = NO_FILES_LEFT(RUN), .shows = { "[a] not shell (" } },
	{ "the rest of the line is one argument", SCRIPT(LINE "#! /usr/bin/printf <a b>%.0s \n"),
	  .shows = { "[a] <a b>\n" } },
	{ "its input is not the script", SCRIPT("#!/bin/sh" LINE "cat" LINE "note end\n"),
	  .log = "end" },
	{ "an interpreter that is missing", SCRIPT("#!/no/shell\n"),
	  .script = NO_FILES_LEFT(RUN "|| :"), .shows = { "cannot run '/no/shell'" } },
	{ "no folder for the script", SCRIPT("#!/bin/sh\n"), .script = "TMPDIR=/no/folder " RUN,
	  .status = 1, .shows = { "cannot write its script in /no/folder" } },
	{ "a long command runs, and stops at an error",
	  .script = "{ printf 'actions: {a: {run: true'; seq -f ' %g' 40000 | tr -d '\\n'\n"
		    "echo '; note end; false; note on}}'; } >plan.yaml\n" RUN,
	  .status = 1, .log = "end" },
	{ "a program's missing interpreter is named", "actions: {a: {run: [./job]}}",
	  .script = JOB("#!/no/shell -x") RUN, .status = 1,
	  .facts = "a.cause=the interpreter of './job' is missing: '/no/shell'" },
	{ "also by way of the shell and the PATH", "actions: {a: {run: job now}}",
	  .script = JOB("#!/no/shell") "PATH=$PATH:$PWD " RUN, .status = 1,
	  .shows = { "/no/shell" } },
	{ "and for Windows line ends", "actions: {a: {run: [./job]}}",
	  .script = JOB("#!/bin/sh\\r") RUN, .status = 1, .shows = { "Windows line ends" } },
	{ "a program that is itself missing", "actions: {a: {run: [./job]}}", .status = 1,
	  .shows = { "cannot run './job': No such file" } },

	{ "a filter's last lines are shown",
	  SCRIPT("mkfifo pipe; { await go; tee copy; } <pipe &" LINE "exec >pipe; seq 999\n"
		 "  b: {require: a, run: 'touch go; await output \"[a] 999\"'}\n"),
	  .script = RUN "; await copy 999", .shows = { "[a] 1\n", "[a] 999\n" } },
	{ "and a slow one is waited for",
	  SCRIPT("#!/usr/bin/env bash" LINE "exec > >(sleep 0.6; tee copy)" LINE "echo last\n"
		 "  b: {require: a, run: note $(cat copy)}\n"),
	  .script = "command -v bash || exit 77; " RUN "| cat", .log = "last",
	  .shows = { "[a] last" } },
	{ "a service lives on during the run",
	  SERVICE ", b: {require: a, run: ': >go; await alive'}}", .shows = { "[a] serving" } },
	{ "and after it, without holding a pipe or the journal", SERVICE "}",
	  .script = RUN "--journal j --log-dir logs 2>&1 3>&1 | cat\n"
			"echo actions: | dagring run - --journal j\n"
			": >go; await alive; await logs/a.log serving" },
	{ "also where close_range is forbidden", SERVICE "}",
	  .script = "bash -c 'exec \"$@\" 200>&1' - '" BUILD_DIR "/tests/container/confine' " RUN
		    "| cat\n"
		    ": >go; await alive" },
	{ "a file gets its later output", SERVICE "}",
	  .script = RUN "; : >go; await output '[a] serving'" },
	{ "an unfinished line is previewed, and then printed whole",
	  "actions: {a: {run: 'printf \"1%%\\r2%%\"; await output \"[a] 2% ...\"; echo \" "
	  "done\"'}}",
	  .shows = { "[a] 2% ...\n", "[a] 1%\r2% done\n" } },
	{ "an interactive command gets standard input",
	  "actions: {a: {run: cat, interactive: true, require: b}, b: {run: cat}}",
	  .script = "echo word | " RUN, .shows = { "[a] word" }, .hides = "[b]" },
	{ "one at a time", "actions: {a: {run: alone x, interactive: true, for_each: [1, 2, 3]}}",
	  .facts = "status=succeeded" },
	{ "only a command can be interactive", "actions: {a: {sleep: 1, interactive: true}}",
	  .status = 2, .shows = { "needs 'run'" } },

	{ "make's jobserver is passed on", "actions: {a: {run: make -f inner}}",
	  .script = "command -v make || exit 77; unset MAKEFLAGS MAKELEVEL\n"
		    "printf 'all: x y\\nx y:\\n\\tmeet $@ x y\\n' >inner\n"
		    "printf 'all:\\n\\t+" RUN "\\n' | make -j3 -f -",
	  .hides = "jobserver" },
	{ "unless its descriptors are something else",
	  "actions: {a: {run: test ! -e /proc/self/fd/7 -a ! -e /proc/self/fd/4}}",
	  .script = "MAKEFLAGS=--jobserver-auth=7,4 " RUN "7<plan.yaml" },
	{ "process 1 reaps orphans, and keeps the exit status",
	  "actions: {a: {run: '(sleep 0.01 & echo $! >pid); while test -e /proc/$(cat pid); do "
	  "sleep 0.01; done; exit 7'}}",
	  .script = AS_FIRST_PROCESS RUN, .status = 1, .facts = "a.exit_code=7" },
	{ "and passes signals on",
	  "actions: {a: {run: kill 1; exec sleep 600}, c: {run: note c, after: a, cleanup: true}}",
	  .script = AS_FIRST_PROCESS RUN, .status = 143, .log = "c" },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
