/* scripts/run-tests must count what cmocka reports. Given a case's name, this is the suite. */
#include "support/scripted.h"
#include "support/test.h"

static void passes(void **state)
{
	(void)state;
}

static void fails(void **state)
{
	(void)state;
	fail();
}

static void skips(void **state)
{
	(void)state;
	skip();
}

static void crashes(void **state)
{
	(void)state;
	abort();
}

static void exits_quietly(void **state)
{
	(void)state;
	exit(0);
}

static int run_specimens(const char *name)
{
	const struct CMUnitTest specimens[] = {
		{ .name = "good-1", .test_func = passes },
		{ .name = "good-2", .test_func = skips },
		{ .name = "bad-1", .test_func = fails },
		{ .name = "bad-2", .test_func = passes },
		{ .name = "crash-1", .test_func = passes },
		{ .name = "crash-2", .test_func = crashes },
		{ .name = "exit-1", .test_func = exits_quietly },
	};

	cmocka_set_test_filter(name);
	return cmocka_run_group_tests(specimens, NULL, NULL);
}

static void test_totals(void **state)
{
	static const struct {
		const char *program, *totals;
		int status, limit_s;
	} cases[] = {
		{ "$suite good-*", "1 passed, 0 failed, 1 skipped", 0, 100 },
		{ "$suite bad-*", "1 passed, 1 failed, 0 skipped", 1, 100 },
		{ "$suite crash-*", "1 passed, 1 failed, 0 skipped", 1, 100 },
		{ "$suite exit-*", "0 passed, 1 failed, 0 skipped", 1, 100 },
		{ "$suite good-*; exit 23", "1 passed, 1 failed, 1 skipped", 1, 100 },
		{ "true", "0 passed, 1 failed, 0 skipped", 1, 100 },
		{ "sleep 1000", "0 passed, 1 failed, 0 skipped", 1, 1 },
	};
	char script[1024];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(script, sizeof(script),
			 "printf '#!/bin/sh\\n%%s\\n' '%s' >program; chmod +x program; status=0\n"
			 "ulimit -c 0; export suite=/proc/%d/exe TEST_TIMEOUT=%d\n"
			 "'" SOURCE_DIR "/scripts/run-tests' ./program >out || status=$?\n"
			 "test \"$status: $(tail -n 1 out)\" = '%d: %s'",
			 cases[i].program, getpid(), cases[i].limit_s, cases[i].status,
			 cases[i].totals);
		assert_script(script);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { scratch_test(test_totals) };

	return argc > 1 ? run_specimens(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
