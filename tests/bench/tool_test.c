/* dagring-bench as its users drive it: built without peers, and with rows of known outcome. */
#include "support/test.h"

#include <jansson.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define BENCH "'" BUILD_DIR "/tests/bench/rigged-bench' --scratch scratch"

static char output[1 << 16];

static int enter_folder(void **state)
{
	guard_against_hangs();
	*state = temp_folder_new();
	return chdir(*state) || mkdir("scratch", 0700) || mkdir("graphs", 0700);
}

static int leave_folder(void **state)
{
	int left_behind = rmdir("scratch");

	temp_folder_free(*state);
	return left_behind || chdir("/");
}

/* Run a shell command, keep what it prints, and demand its exit status. */
static void expect(int want, const char *command)
{
	char line[1024];

	snprintf(line, sizeof(line), "%s 2>&1", command);
	FILE *pipe = popen(line, "r");

	assert_non_null(pipe);
	output[fread(output, 1, sizeof(output) - 1, pipe)] = '\0';
	int status = pclose(pipe);

	if (!WIFEXITED(status) || WEXITSTATUS(status) != want)
		fail_msg("%s: status %#x, not exit %d:\n%s", command, status, want, output);
}

static void assert_printed(const char *text)
{
	if (!strstr(output, text))
		fail_msg("\"%s\" is not in:\n%s", text, output);
}

static void put_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_ok(fclose(file));
}

static void test_rows_cases_and_contenders_are_chosen_by_pattern(void **state)
{
	(void)state;
	expect(0, BENCH " --list");
	assert_printed("rerun ");
	expect(0, BENCH " 'fi*d/e*' --only '[of]*'");
	assert_printed("easy");
	assert_printed("fast");
	assert_null(strstr(output, "hard"));
	assert_null(strstr(output, "slow"));
	assert_null(strstr(output, "rerun"));
}

static void test_bad_usage_is_explained(void **state)
{
	static const char *const cases[][2] = {
		{ BENCH " fixed nosuch", "no row matches \"nosuch\"" },
		{ BENCH " fixed/nosuch", "no case matches \"fixed/nosuch\"" },
		{ BENCH " fixed --only nosuch", "no contender matches \"nosuch\"" },
		{ BENCH " --samples 0", "--samples takes a number" },
		{ BENCH " --nosuch", "--help" },
		{ BENCH " --json nosuch/out.json", "cannot write nosuch/out.json" },
		{ BENCH " fixed --svg /dev/full", "No space left" },
		{ BENCH " --compare nosuch.json", "nosuch.json" },
		{ BENCH " --compare cut.json", "cut.json:1: not valid JSON" },
		{ BENCH " --load other.json", "other.json: not a result" },
		{ BENCH " --graphs nosuch", "nosuch: No such file" },
		{ BENCH " --graphs graphs", "no .dag file" },
		{ BENCH " fixed --scratch nosuch", "cannot make a folder in nosuch" },
	};

	(void)state;
	put_file("cut.json", "{\"dagring_bench\": 1, ");
	put_file("other.json", "[1]");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect(2, cases[i][0]);
		assert_printed(cases[i][1]);
	}
}

static void test_targets_are_judged_against_the_fastest_peer(void **state)
{
	(void)state;
	expect(0, BENCH " fixed -n 7");
	assert_printed("40 ns ± 38%");
	assert_printed("missing: not in this build");
	assert_printed("met       lead: 3, wanted at least 2 (not all peers ran)");
	assert_printed("MISSED  fixed/hard: lead: 3, wanted at least 5");
	assert_printed("1 met, 1 missed, 0 unjudged");
	expect(1, BENCH " fixed --strict");
	expect(0, BENCH " fixed/easy --strict");
	expect(1, BENCH " fixed/easy --strict --only ours");
	assert_printed("0 met, 0 missed, 1 unjudged");
}

static void test_leads_are_averaged_geometrically(void **state)
{
	(void)state;
	expect(0, BENCH " mean");
	assert_printed("MISSED  mean/large: geometric mean of ours's lead in 2 cases: 4, wanted");
}

static void test_growth_is_forgiven_only_what_the_serial_loop_loses(void **state)
{
	(void)state;
	expect(0, BENCH " growing/slower --strict");
	assert_printed("ten times the size: 3, wanted at most 3.5");
	expect(1, BENCH " growing/faster --strict");
	assert_printed("ten times the size: 3, wanted at most 2\n");
	expect(1, BENCH " growing/alone --strict");
	assert_printed("ten times the size: 3, wanted at most 2\n");
}

static void test_a_kernel_with_a_stale_result_fails(void **state)
{
	(void)state;
	expect(1, BENCH " stale -n 1");
	assert_printed("dagring/2: the result differs");
}

static void test_json_holds_figures_and_verdicts(void **state)
{
	const char *name, *verdict;
	double median, low, high;
	int samples;

	(void)state;
	expect(0, BENCH " fixed/hard -n 5 --json out.json");
	json_t *saved = json_load_file("out.json", 0, NULL);

	assert_ok(json_unpack(saved, "{s[{s[{s[{ss s{sF sF sF si}}] s[{ss}]}!]}!]}", "rows",
			      "cases", "contenders", "name", &name, "time_ns", "median", &median,
			      "low", &low, "high", &high, "samples", &samples, "targets", "verdict",
			      &verdict));
	assert_string_equal(name, "ours");
	assert_true(low == 20 && median == 30 && high == 40 && samples == 5);
	assert_string_equal(verdict, "missed");
	json_decref(saved);
}

static void test_a_saved_result_is_compared_and_shown_again(void **state)
{
	(void)state;
	expect(0, BENCH " fixed -n 7 --json old.json");
	expect(0, "RIGGED_SCALE=1.2 " BENCH " fixed -n 7 --compare old.json");
	assert_printed("+20% ");
	assert_printed("0 better, 0 worse, 8 alike");
	expect(0, "RIGGED_SCALE=4 " BENCH " fixed -n 7 --compare old.json --json new.json");
	assert_printed("+300%*");
	expect(0, BENCH " --load old.json --compare new.json fixed/easy");
	assert_printed("-75%*");
	assert_printed("4 better, 0 worse, 0 alike");
}

static void test_the_chart_has_a_mark_for_each_figure(void **state)
{
	(void)state;
	expect(0, BENCH " fixed --svg live.svg --json out.json");
	expect(0, BENCH " --load out.json --svg saved.svg && cmp live.svg saved.svg");
	expect(0, "grep -c fill-opacity live.svg");
	assert_string_equal(output, "12\n"); /* four in the legend, and four in each case */
	expect(0, "cat live.svg");
	assert_printed("&#60;known&#62; &#38; fixed");
	assert_printed("</svg>");
	assert_null(strstr(output, "nan"));
}

static void test_a_wrong_contender_fails_and_the_others_go_on(void **state)
{
	(void)state;
	expect(1, BENCH " faulty -n 2");
	assert_printed("early: action 2 began before its prerequisite 1 had ended");
	assert_printed("twice: action 1 ran twice");
	assert_printed("lazy: action 2 did not run");
	assert_printed("dying: Killed");
	assert_printed("cyclist: no cycle");
	assert_printed("Contenders that failed: 5.");
}

static void test_a_contender_is_frozen_between_its_turns(void **state)
{
	(void)state;
	expect(0, BENCH " restless");
	assert_printed("second                          1 ns");
}

static void test_a_signal_leaves_no_process_and_no_file(void **state)
{
	(void)state;
	/* The pipe closes only when the contender has gone, and tearing down checks the folder. */
	expect(128 + SIGTERM, BENCH " stopping");
}

static void test_graph_files_run_or_are_refused_with_their_cycle(void **state)
{
	(void)state;
	put_file("graphs/é\033[2J.dag",
		 "\xef\xbb\xbf# comment\r\n3 2\r\nc 5 2 1 2\r\n\r\na 0 0\r\nb 1 0");
	put_file("graphs/loop.dag", "3 3\nself\xff 0 1 0\nb 0 1 0\nc 0 1 1\n");
	put_file("graphs/notes.txt", "not a graph");
	expect(0, BENCH " --graphs graphs order --json out.json");
	assert_printed("é?[2J");
	assert_printed("3 actions ran in order, over 2 edges");
	assert_printed("refused, and the cycle is real: self? -> self?");
}

static void test_a_bad_graph_file_is_refused_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "# nothing\n", "bad.dag:1: the counts of nodes and edges are missing" },
		{ "99999999999 0\n", "bad.dag:1: the node count must be" },
		{ "2 1\na 0 0\n", "bad.dag:2: the file ends after 1 of 2 nodes" },
		{ "2 1\na 0 0\nb 0 1 2\n",
		  "bad.dag:3: a parent's id must be a whole number from 0 to 1" },
		{ "2 1\na 0 0\nb 0 1\n", "bad.dag:3: a parent's id is missing" },
		{ "1 0\na 1.5 0\n", "bad.dag:2: the cost must be" },
		{ "1 0\na 0 0 0\n", "bad.dag:2: there is more on this line" },
		{ "2 0\na 0 0\nb 0 1 0\n", "bad.dag:3: there are more edges than the 0 declared" },
		{ "1 1\na 0 0\n", "bad.dag:2: 1 edges were declared, but there are 0" },
		{ "1 0\na 0 0\nb 0 0\n", "bad.dag:3: there are more nodes" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put_file("graphs/bad.dag", cases[i][0]);
		expect(2, BENCH " --graphs graphs order");
		assert_printed(cases[i][1]);
	}
}

static void test_real_rows_pass_their_checks(void **state)
{
	(void)state;
	expect(0, BENCH " -n 1 'rerun/*-16' build/layered-16 memory/chain-10000 grain/fan-1us "
			"request chained");
	assert_printed("taskflow/1                missing");
	assert_printed("time/action");
	assert_printed("memory/action");
	assert_printed("p99.9");
}

static void test_scheduling_rows_pass_their_checks(void **state)
{
	(void)state;
	put_file("graphs/costly.dag", "3 2\na 5 0\nb 900 1 0\nc 0 1 0\n");
	expect(0, BENCH
	       " -n 1 --graphs graphs 'uneven/tree-1000-*' 'uneven/costly-*' tiles/24x24 "
	       "stages/64KiB 'branches/4x50us*' backlog/2-workers-urgent handoff/caller-sleeps "
	       "unnamed/fan-16 build/costly fanout/binary pipeline/128KiB");
	assert_printed("costly-costs");
	assert_printed("lead in 5 cases");
	assert_printed("4x50us-rare");
	assert_printed("CPU/request");
	assert_printed("in actions of the backlog");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(test_rows_cases_and_contenders_are_chosen_by_pattern),
		IN_FOLDER(test_bad_usage_is_explained),
		IN_FOLDER(test_targets_are_judged_against_the_fastest_peer),
		IN_FOLDER(test_leads_are_averaged_geometrically),
		IN_FOLDER(test_growth_is_forgiven_only_what_the_serial_loop_loses),
		IN_FOLDER(test_a_kernel_with_a_stale_result_fails),
		IN_FOLDER(test_json_holds_figures_and_verdicts),
		IN_FOLDER(test_a_saved_result_is_compared_and_shown_again),
		IN_FOLDER(test_the_chart_has_a_mark_for_each_figure),
		IN_FOLDER(test_a_wrong_contender_fails_and_the_others_go_on),
		IN_FOLDER(test_a_contender_is_frozen_between_its_turns),
		IN_FOLDER(test_a_signal_leaves_no_process_and_no_file),
		IN_FOLDER(test_graph_files_run_or_are_refused_with_their_cycle),
		IN_FOLDER(test_a_bad_graph_file_is_refused_with_its_line),
		IN_FOLDER(test_real_rows_pass_their_checks),
		IN_FOLDER(test_scheduling_rows_pass_their_checks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
