/*
 * Driving the dagring command as a user does: from a shell, in an empty folder, with the command
 * and the tools of tests/cli/bin on the PATH.
 */
#ifndef TESTS_SUPPORT_CLI_H
#define TESTS_SUPPORT_CLI_H

#include "support/test.h"

#define RUN "dagring run plan.yaml --report report.json "

/* The status with which a script says that the host lacks something that it needs. */
#define CLI_SKIP 77

/* What is NULL is not written, or not checked. */
struct cli_case {
	const char *name;
	const char *plan;   /* goes in plan.yaml */
	const char *nested; /* goes in sub/nested.yaml */
	const char *script; /* runs under sh -e; RUN by default */
	int status;
	/* The actions in report.json, in order: "a:succeeded b:failed". */
	const char *states;
	/* More about report.json, apart by "; ": "status=failed; b.exit_code=7". */
	const char *facts;
	const char *log;      /* the lines from `note`, joined by spaces */
	const char *shows[6]; /* on standard output or error, in this order */
	const char *hides;    /* on neither */
};

/* Runs each case as a test of its own. Returns how many failed. */
int run_cli_cases(const struct cli_case *cases, size_t count);

#define RUN_CLI_CASES(cases) run_cli_cases(cases, ARRAY_SIZE(cases))

void cli_check(const struct cli_case *test);

/* For tests that a case cannot express: enter and leave the folder. */
int cli_setup(void **state);
int cli_teardown(void **state);

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, cli_setup, cli_teardown)

void cli_write(const char *path, const char *text);

#endif
