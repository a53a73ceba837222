/* Runs a case's script, and compares what it left behind with what the case expects. */
#include "support/cli.h"

#include <jansson.h>
#include <sys/stat.h>
#include <sys/wait.h>

static char *folder;

int cli_setup(void **state)
{
	static char *path;

	(void)state;
	guard_against_hangs();
	if (!path)
		assert_true(asprintf(&path, BUILD_DIR ":" SOURCE_DIR "/tests/cli/bin:%s",
				     getenv("PATH") ?: "/usr/bin:/bin") > 0);
	folder = temp_folder_new();
	setenv("PATH", path, 1);
	setenv("TEST_FOLDER", folder, 1);
	setenv("SOURCE", SOURCE_DIR, 1);
	return chdir(folder);
}

int cli_teardown(void **state)
{
	(void)state;
	assert_ok(chdir("/"));
	temp_folder_free(folder);
	return 0;
}

void cli_write(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_ok(fclose(file));
}

/* A file's text, or "" if there is no file. The caller frees it. */
static char *contents(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = NULL;
	size_t capacity = 0;
	bool any = file && getdelim(&text, &capacity, '\0', file) > 0;

	if (file)
		fclose(file);
	if (any)
		return text;
	free(text);
	return strdup("");
}

static void check_states(const json_t *report, const char *want)
{
	char got[4096] = "";
	size_t index, length = 0;
	json_t *action;

	json_array_foreach(json_object_get(report, "actions"), index, action)
	{
		length += snprintf(got + length, sizeof(got) - length, "%s%s:%s", index ? " " : "",
				   json_string_value(json_object_get(action, "name")),
				   json_string_value(json_object_get(action, "state")));
		assert_true(length < sizeof(got));
	}
	assert_string_equal(got, want);
}

static const json_t *action_named(const json_t *report, const char *name)
{
	size_t index;
	json_t *action;

	json_array_foreach(json_object_get(report, "actions"), index,
			   action) if (strcmp(json_string_value(json_object_get(action, "name")),
					      name) == 0) return action;
	return NULL;
}

/* "field=value" or "action.field=value"; with '>' in place of '=', the least that a number is. */
static void check_fact(const json_t *report, char *fact)
{
	char *want = fact + strcspn(fact, "=>"), relation = *want;

	*want++ = '\0';

	char *dot = strrchr(fact, '.');
	char *action = strdupa(fact);

	action[dot ? dot - fact : 0] = '\0';

	const json_t *object = dot ? action_named(report, action) : report;
	const json_t *value = json_object_get(object, dot ? dot + 1 : fact);
	char *got = json_is_string(value) ? strdup(json_string_value(value))
					  : json_dumps(value, JSON_ENCODE_ANY);

	if (!got || (relation == '=' ? strcmp(got, want) != 0
				     : json_number_value(value) < strtod(want, NULL)))
		fail_msg("%s is %s; wanted %c%s", fact, got ?: "missing", relation, want);
	free(got);
}

static void check_report(const struct cli_case *test)
{
	json_error_t error;
	json_t *report = json_load_file("report.json", JSON_REJECT_DUPLICATES, &error);
	char *facts = strdupa(test->facts ?: ""), *place;

	if (!report)
		fail_msg("report.json: %s", error.text);
	if (test->states)
		check_states(report, test->states);
	for (char *fact = strtok_r(facts, ";", &place); fact; fact = strtok_r(NULL, ";", &place))
		check_fact(report, fact + strspn(fact, " "));
	json_decref(report);
}

static void check_log(const char *want)
{
	char *log = contents("log");

	for (char *end = log; (end = strchr(end, '\n'));)
		*end = end[1] ? ' ' : '\0';
	assert_string_equal(log, want);
	free(log);
}

static void check_output(const struct cli_case *test, int status)
{
	char *output = contents("output");
	const char *rest = output;
	bool hidden = !test->hides || !strstr(output, test->hides);

	if (!WIFEXITED(status) || WEXITSTATUS(status) != test->status)
		fail_msg("exit status %d, not %d, after:\n%s", WEXITSTATUS(status), test->status,
			 output);
	for (size_t i = 0; rest && i < ARRAY_SIZE(test->shows) && test->shows[i]; i++) {
		rest = strstr(rest, test->shows[i]);
		if (rest)
			rest += strlen(test->shows[i]);
		else
			fail_msg("'%s' is missing from:\n%s", test->shows[i], output);
	}
	if (!hidden)
		fail_msg("'%s' should not be in:\n%s", test->hides, output);
	free(output);
}

void cli_check(const struct cli_case *test)
{
	if (test->plan)
		cli_write("plan.yaml", test->plan);
	if (test->nested) {
		assert_ok(mkdir("sub", 0700));
		cli_write("sub/nested.yaml", test->nested);
	}
	cli_write("script", test->script ?: RUN);

	int status = system("sh -e script </dev/null >output 2>&1");

	if (WIFEXITED(status) && WEXITSTATUS(status) == CLI_SKIP)
		skip_because("a program that it needs is not installed");
	check_output(test, status);
	if (test->states || test->facts)
		check_report(test);
	if (test->log)
		check_log(test->log);
}

static void test_case(void **state)
{
	cli_check(*state);
}

int run_cli_cases(const struct cli_case *cases, size_t count)
{
	struct CMUnitTest tests[count];

	for (size_t i = 0; i < count; i++)
		tests[i] = (struct CMUnitTest){ cases[i].name, test_case, cli_setup, cli_teardown,
						(void *)&cases[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
