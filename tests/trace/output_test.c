/* Each form of output. Where two show the same tasks, each checks the other. */
#include "rig.h"
#include "support/scripted.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>

static char *read_file(const char *path)
{
	FILE *file = fopen(path, "r");
	char *text = read_rest(file);

	fclose(file);
	return text;
}

static int descending(const void *a, const void *b)
{
	return (*(const int64_t *)a < *(const int64_t *)b) -
	       (*(const int64_t *)a > *(const int64_t *)b);
}

/* The totals of the timeline's slices of @name, the longest first. Return: how many there are. */
static int read_slices(const char *name, int64_t *totals_ns, int room)
{
	json_t *root = json_load_file("timeline.json", 0, NULL);
	json_t *events = json_object_get(root, "traceEvents"), *begin;
	int count = 0;
	size_t i;

	json_array_foreach(events, i, begin)
	{
		json_t *end = json_array_get(events, i + 1);
		double length_us;

		if (strcmp(text_of(begin, "name"), name) != 0 || *text_of(begin, "ph") != 'b')
			continue;
		assert_true(count < room);
		assert_string_equal(text_of(end, "ph"), "e");
		assert_true(json_equal(json_object_get(begin, "id2"), json_object_get(end, "id2")));
		totals_ns[count] = number(json_object_get(begin, "args"), "total_ns");
		length_us = json_number_value(json_object_get(end, "ts")) -
			    json_number_value(json_object_get(begin, "ts"));
		assert_true(llabs((int64_t)(length_us * 1000) - totals_ns[count++]) < 100);
	}
	json_decref(root);
	qsort(totals_ns, count, sizeof(*totals_ns), descending);
	return count;
}

static void test_percentiles_and_slowest_agree_with_the_timeline(void **state)
{
	static const struct {
		const char *key;
		int thousandths;
	} percentiles[] = { { "p50", 500 }, { "p99", 990 }, { "p999", 999 }, { "max", 1000 } };
	static int64_t totals_ns[3 * STORM_RUNS];
	struct rig *rig = *state;
	json_t *slowest, *victim;

	trace_scene(rig, "storm",
		    WORDS("--json", "--slowest", "20", "--timeline", "timeline.json"));
	assert_int_equal(read_slices("run storm", totals_ns, STORM_RUNS), STORM_RUNS);
	assert_int_equal(read_slices("storm/victim", totals_ns, rig->ran), rig->ran);
	victim = entry_of(rig, "actions", "storm", "victim");
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++) {
		int64_t exact_ns = totals_ns[rig->ran * (1000 - percentiles[i].thousandths) / 1000];

		assert_in_range(figure(victim, "total_ns", percentiles[i].key), exact_ns,
				exact_ns + exact_ns / 16);
	}
	slowest = json_object_get(rig->json, "slowest");
	assert_int_equal(json_array_size(slowest), 20);
	for (int64_t i = 0, lost = number(rig->json, "lost_samples"); i < 20; i++)
		assert_in_range(number(json_array_get(slowest, i), "total_ns"),
				totals_ns[i + lost < rig->ran ? i + lost : rig->ran - 1],
				totals_ns[i]);
}

static void test_a_slow_task_has_its_own_tag_breakdown_and_opcode(void **state)
{
	struct rig *rig = *state;
	unsigned int tags = 0;
	json_t *task;
	size_t i;

	attach(rig, WORDS("--json", "--slowest", "100"));
	play(rig, "ladder");
	play(rig, "io");
	detach(rig);
	assert_int_equal(json_array_size(json_object_get(rig->json, "slowest")), RUNGS + ROUNDS);
	json_array_foreach(json_object_get(rig->json, "slowest"), i, task)
	{
		int tag = atoi(text_of(task, "tag"));

		tags |= 1U << tag;
		assert_string_equal(text_of(task, "opcode"), tag ? "" : "timeout");
		assert_true(number(task, "total_ns") >= tag * (int64_t)DGR_MS);
		assert_true(number(task, tag ? "wait_ns" : "io_ns") > 0);
		assert_int_equal(number(task, tag ? "io_ns" : "wait_ns"), 0);
		assert_in_range(number(task, "cpu"), 0, sysconf(_SC_NPROCESSORS_CONF) - 1);
	}
	assert_int_equal(tags, (2U << RUNGS) - 1);
}

static void test_a_chosen_action_is_alone_and_has_histograms(void **state)
{
	struct rig *rig = *state;
	const char *row;

	attach(rig, WORDS("--action", "queue/victim", "--slowest", "1"));
	play(rig, "queue");
	detach(rig);
	row = strstr(rig->output, "\nqueue/victim ");
	assert_non_null(row);
	assert_int_equal(atoi(row + strlen("\nqueue/victim ")), ROUNDS);
	assert_mentions(rig->output, "P50     P99   P99.9     MAX QUEUE");
	assert_mentions(rig->output, "\nRUN ");
	assert_mentions(rig->output, "\nSLOWEST ");
	assert_mentions(rig->output, "\ntotal\n  >= ");
	assert_mentions(rig->output, "\nqueue\n  >= ");
	assert_mentions(rig->output, "|#");
	assert_null(strstr(rig->output, "culprit"));
}

static void test_names_stay_text(void **state)
{
	static const char *const names[] = ODD_NAMES;
	struct rig *rig = *state;
	char *metrics;

	trace_scene(rig, "names", WORDS("--json", "--openmetrics", "metrics.prom"));
	for (int i = 0; i < 3; i++)
		entry_of(rig, "actions", "names", names[i]);
	entry_of(rig, "actions", "names", "latin\\xe9");
	entry_of(rig, "actions", "names", "#4");
	assert_int_equal(json_array_size(json_object_get(rig->json, "actions")), rig->ran);
	metrics = read_file("metrics.prom");
	assert_mentions(metrics, "action=\"quote\\\" back\\\\slash\\nnewline\"}");
	free(metrics);

	trace_scene(rig, "names", WORDS("--slowest", "10"));
	assert_mentions(rig->output, "names/escape\\x1b[2J ");
	assert_mentions(rig->output, "names/caf\xc3\xa9 ");
	assert_mentions(rig->output, "000...");
	assert_null(strchr(rig->output, '\033'));
}

static void test_openmetrics_is_kept_up_to_date(void **state)
{
	const char *count =
		"dagring_action_duration_seconds_count{graph=\"wait\",action=\"victim\"} 3\n";
	struct rig *rig = *state;
	char *text = strdup("");

	attach(rig, WORDS("--openmetrics", "metrics.prom", "--interval", "20ms"));
	play(rig, "wait");
	while (!strstr(text, count)) {
		free(text);
		nap(DGR_MS);
		text = access("metrics.prom", F_OK) ? strdup("") : read_file("metrics.prom");
	}
	assert_mentions(text, "# TYPE dagring_action_duration_seconds histogram\n");
	assert_mentions(text, "action=\"victim\",le=\"0.004194304\"} 0\n");
	assert_mentions(text, "action=\"victim\",le=\"68.719476736\"} 3\n");
	assert_mentions(text, "action=\"victim\",le=\"+Inf\"} 3\n");
	assert_mentions(text, "dagring_action_errors_total{graph=\"wait\",action=\"victim\"} 0\n");
	assert_mentions(text, "action=\"victim\",part=\"io\"} 0\n");
	assert_string_equal(strstr(text, "\ndagring_trace_dropped_total"),
			    "\ndagring_trace_dropped_total 0\n");
	assert_mentions(text, "# TYPE dagring_action_errors_total counter\n");
	free(text);
	detach(rig);
}

static void test_promtool_accepts_the_metrics(void **state)
{
	struct rig *rig = *state;

	need_programs("promtool");
	trace_scene(rig, "names", WORDS("--openmetrics", "metrics.txt"));
	assert_mentions(rig->messages, "only names that end in .prom");
	assert_ok(system("promtool check metrics < metrics.txt"));
}

static void test_canceled_is_no_error_and_errors_have_names(void **state)
{
	struct rig *rig = *state;
	json_t *row;

	attach(rig, WORDS("--json"));
	play(rig, "hedge");
	play(rig, "storm");
	detach(rig);
	row = entry_of(rig, "actions", "hedge", "a-loser-with-a-long-name");
	assert_int_equal(number(row, "errors"), 0);
	assert_int_equal(number(row, "canceled"), 1);
	assert_string_equal(text_of(entry_of(rig, "actions", "storm", "victim"), "error"), "EIO");

	trace_scene(rig, "hedge", WORDS("--slowest", "2"));
	assert_mentions(rig->output, "(1 canceled)");
	assert_mentions(rig->output, " ECANCELED ");
}

/* Read reports until one has an action. */
static json_t *await_action(struct rig *rig)
{
	char line[8192];

	do {
		assert_non_null(fgets(line, sizeof(line), rig->tracer.out));
		json_decref(rig->json);
		rig->json = json_loads(line, 0, NULL);
	} while (!json_array_size(json_object_get(rig->json, "actions")));
	return json_array_get(json_object_get(rig->json, "actions"), 0);
}

static void test_each_interval_has_its_own_figures(void **state)
{
	struct rig *rig = *state;
	int64_t spike_ns;
	json_t *row, *task;
	size_t i;

	attach(rig, WORDS("--json", "--interval", "30ms", "--slowest", "2"));
	play(rig, "spike");
	spike_ns = figure(await_action(rig), "total_ns", "max");
	assert_true(spike_ns >= 200 * (int64_t)DGR_MS);
	assert_true(number(rig->json, "span_ns") < number(rig->json, "elapsed_ns"));
	play(rig, "spike");
	row = await_action(rig);
	assert_int_equal(number(row, "count"), 1);
	assert_true(figure(row, "total_ns", "p99") <= figure(row, "total_ns", "sum") * 17 / 16);
	assert_int_not_equal(figure(row, "total_ns", "max"), spike_ns);
	json_array_foreach(json_object_get(rig->json, "slowest"), i, task)
		assert_int_not_equal(number(task, "total_ns"), spike_ns);
}

static int terminal;

static void write_to_terminal(void)
{
	dup2(terminal, STDOUT_FILENO);
}

static void test_a_terminal_is_redrawn_in_place(void **state)
{
	struct winsize size = { .ws_row = 11, .ws_col = 80 };
	struct rig *rig = *state;
	char line[2048];
	int master, lines = 0, full_frames = 0;
	FILE *screen;

	require_rights();
	start_subject(rig, WORDS(SUBJECTS "subject"));
	assert_ok(openpty(&master, &terminal, NULL, NULL, &size));
	rig->prepare_tracer = write_to_terminal;
	attach(rig, WORDS(NULL));
	close(terminal);
	play(rig, "names");
	screen = fdopen(master, "r");
	while (!full_frames) {
		assert_non_null(fgets(line, sizeof(line), screen));
		lines = strstr(line, "\033[H") ? 1 : lines + 1;
		assert_true(lines < size.ws_row);
		full_frames += strstr(line, "... and 2 more") != NULL;
	}
	finish_tracer(rig, SIGKILL);
	fclose(screen);
}

static void test_a_narrow_terminal_cuts_no_figure(void **state)
{
	struct winsize size = { .ws_row = 24, .ws_col = 60 };
	struct rig *rig = *state;
	char line[2048], most[16] = "", *text;
	FILE *screen;
	int master;

	require_rights();
	start_subject(rig, WORDS(SUBJECTS "subject"));
	assert_ok(openpty(&master, &terminal, NULL, NULL, &size));
	rig->prepare_tracer = write_to_terminal;
	attach(rig, WORDS("--interval", "20ms"));
	close(terminal);
	play(rig, "hedge");
	screen = fdopen(master, "r");
	while (strcmp(most + strspn(most, "0123456789."), "us") != 0 &&
	       strcmp(most + strspn(most, "0123456789."), "ms") != 0) {
		assert_non_null(fgets(line, sizeof(line), screen));
		text = strstr(line, "\033[K") + 3;
		assert_in_range(strcspn(text, "\r"), 0, size.ws_col);
		sscanf(text, "..-with-a-long-name 1 0 %*s %*s %15s", most);
	}
	finish_tracer(rig, SIGKILL);
	fclose(screen);
}

static void test_the_duration_ends_the_trace(void **state)
{
	struct rig *rig = *state;

	attach(rig, WORDS("--json", "--duration", "30ms"));
	assert_int_equal(finish_tracer(rig, 0), 0);
	assert_true(number(rig->json, "elapsed_ns") >= 30 * (int64_t)DGR_MS);
	assert_true(json_is_array(json_object_get(rig->json, "actions")));
}

static void test_a_file_that_cannot_be_written(void **state)
{
	static const char *const options[] = { "--timeline", "--openmetrics" };
	struct rig *rig = *state;

	require_rights();
	start_subject(rig, WORDS(SUBJECTS "subject"));
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		start_tracer(rig, WORDS(options[i], "missing/file"));
		assert_int_equal(finish_tracer(rig, 0), 1);
		assert_mentions(rig->messages, "cannot write missing/file: No such file");
	}
}

static void await_line(struct rig *rig, const char *text)
{
	char line[512];

	do
		assert_non_null(fgets(line, sizeof(line), rig->tracer.out));
	while (!strstr(line, text));
}

/*
 * bpftrace prints what its probes say only once all are attached, so a tick means that they are.
 * The ticks go on, because it notices a signal that came while it was printing only at its next
 * line.
 */
static void run_one_liner(struct rig *rig, const char *line, const char *expected)
{
	char command[512];

	snprintf(command, sizeof(command),
		 "exec %.*s interval:ms:50 { printf(\"tick\\n\"); }' -B line",
		 (int)(strrchr(line, '\'') - line), line);
	start_other_tracer(rig, WORDS("sh", "-c", command));
	await_line(rig, "tick");
	play(rig, "ladder");

	/* It prints its maps when it is stopped, but drops the lines that it has yet to print. On a
	 * busy machine a storm would give it more lines than its buffer holds. */
	bool prints_lines = strstr(line, "printf");

	if (prints_lines)
		await_line(rig, expected);
	else
		play(rig, "storm");
	detach(rig);
	if (!prints_lines)
		assert_mentions(rig->output, expected);
}

static void test_the_one_liners_in_the_docs(void **state)
{
	static const char *const expected[] = {
		"@us[ladder, victim]:", "@errors[storm, victim, -5]: 3000\n", "ladder 12: "
	};
	struct rig *rig = *state;
	char *page, *line;
	size_t count = 0;

	require_rights();
	need_programs("bpftrace");
	start_subject(rig, WORDS(SUBJECTS "subject"));
	assert_ok(setenv("PID", rig->subject_id, 1));
	page = read_file(SOURCE_DIR "/docs/tracing.md");
	for (char *rest = page; (line = strsep(&rest, "\n"));) {
		if (strstr(line, "bpftrace -p") != line)
			continue;
		run_one_liner(rig, line, expected[count++ % ARRAY_SIZE(expected)]);
	}
	assert_int_equal(count, ARRAY_SIZE(expected));
	free(page);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIGGED(test_percentiles_and_slowest_agree_with_the_timeline),
		RIGGED(test_a_slow_task_has_its_own_tag_breakdown_and_opcode),
		RIGGED(test_a_chosen_action_is_alone_and_has_histograms),
		RIGGED(test_names_stay_text),
		RIGGED(test_openmetrics_is_kept_up_to_date),
		RIGGED(test_a_terminal_is_redrawn_in_place),
		RIGGED(test_a_narrow_terminal_cuts_no_figure),
		RIGGED(test_promtool_accepts_the_metrics),
		RIGGED(test_canceled_is_no_error_and_errors_have_names),
		RIGGED(test_each_interval_has_its_own_figures),
		RIGGED(test_the_duration_ends_the_trace),
		RIGGED(test_the_one_liners_in_the_docs),
		RIGGED(test_a_file_that_cannot_be_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
