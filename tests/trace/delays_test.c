/* Each kind of planted delay shows up in its own column, and the counts are the subject's own. */
#include "rig.h"

static const char *const parts[] = { "queue_ns", "pool_ns",	 "backoff_ns", "journal_ns",
				     "cpu_ns",	 "preempted_ns", "blocked_ns", "io_ns",
				     "late_ns",	 "wait_ns",	 "other_ns" };

/* These may get time in any scene, from a busy machine. The rest only where it is named. */
#define ANYWHERE "queue_ns cpu_ns preempted_ns blocked_ns other_ns"

static const struct plant {
	const char *scene, *part, *also;
} plants[] = {
	{ "queue", "queue_ns", "" },
	{ "pool", "pool_ns", "" },
	{ "backoff", "backoff_ns", "late_ns" },
	{ "cpu", "cpu_ns", "" },
	{ "preempted", "preempted_ns", "" },
	{ "blocked", "blocked_ns", "" },
	{ "blocked-early", "blocked_ns", "io_ns late_ns" },
	{ "blocked-retry", "blocked_ns", "io_ns late_ns backoff_ns" },
	{ "io", "io_ns", "late_ns" },
	{ "late-pipe", "late_ns", "io_ns" },
	{ "late-pieces", "late_ns", "io_ns" },
	{ "late-token", "late_ns", "wait_ns" },
	{ "late-timeout", "late_ns", "io_ns" },
	{ "late-sleep", "late_ns", "wait_ns" },
	{ "wait", "wait_ns", "late_ns" },
};

static void assert_parts_add_up(const json_t *entry)
{
	int64_t sum_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		assert_in_range(figure(entry, parts[i], "max"), 0,
				figure(entry, "total_ns", "max"));
		sum_ns += figure(entry, parts[i], "sum");
	}
	assert_int_equal(sum_ns, figure(entry, "total_ns", "sum"));
}

static void assert_plant(const struct rig *rig, const struct plant *plant)
{
	json_t *victim = entry_of(rig, "actions", plant->scene, "victim");

	assert_planted(rig, plant->scene, plant->part);
	assert_parts_add_up(victim);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (figure(victim, parts[i], "sum") && !strstr(ANYWHERE, parts[i]) &&
		    !strstr(plant->also, parts[i]) && strcmp(plant->part, parts[i]) != 0)
			fail_msg("%s has time in %s", plant->scene, parts[i]);
}

static void assert_backend(const struct rig *rig, const char *name, const char *reason)
{
	json_t *backends = json_object_get(rig->json, "backends"),
	       *only = json_array_get(backends, 0);

	assert_int_equal(json_array_size(backends), 1);
	assert_string_equal(json_string_value(json_object_get(only, "name")), name);
	assert_non_null(strstr(json_string_value(json_object_get(only, "reason")), reason));
}

static void play_each_plant(struct rig *rig)
{
	int ran[ARRAY_SIZE(plants)];

	attach(rig, WORDS("--json"));
	for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
		play(rig, plants[i].scene);
		ran[i] = rig->ran;
	}
	detach(rig);
	for (size_t i = 0; i < ARRAY_SIZE(plants); i++) {
		rig->ran = ran[i];
		assert_plant(rig, &plants[i]);
	}
	assert_int_equal(number(rig->json, "dropped") + number(rig->json, "unjoined"), 0);
}

static void test_each_delay_has_its_column(void **state)
{
	play_each_plant(*state);
	assert_backend(*state, uses_io_uring() ? "io_uring" : "epoll", "");
}

static void test_each_delay_has_its_column_on_epoll(void **state)
{
	require_rights();
	start_subject(*state, WORDS("env", "DAGRING_BACKEND=epoll", SUBJECTS "subject"));
	play_each_plant(*state);
	assert_backend(*state, "epoll", "DAGRING_BACKEND");
}

static void test_a_file_operation_reaped_late(void **state)
{
	struct rig *rig = *state;

	attach(rig, WORDS("--json"));
	if (strstr(rig->messages, "fentry"))
		skip_because("this kernel does not let BPF hook functions");
	play(rig, "late-file");
	detach(rig);
	assert_plant(rig, &(struct plant){ "late-file", "late_ns", "io_ns" });
}

static void test_the_journal_has_its_column(void **state)
{
	struct rig *rig = *state;
	json_t *victim;

	trace_scene(rig, "journal", WORDS("--json"));
	victim = entry_of(rig, "actions", "journal", "victim");
	assert_int_equal(number(victim, "count"), ROUNDS);
	assert_true(figure(victim, "journal_ns", "p50") > 0);
	assert_int_equal(figure(victim, "io_ns", "sum") + figure(victim, "wait_ns", "sum"), 0);
	assert_parts_add_up(victim);
}

static void test_counts_equal_the_subjects_own(void **state)
{
	struct rig *rig = *state;
	json_t *victim, *runs;

	trace_scene(rig, "storm", WORDS("--json"));
	victim = entry_of(rig, "actions", "storm", "victim");
	runs = entry_of(rig, "runs", "storm", NULL);
	assert_int_equal(rig->ran, 3 * STORM_RUNS);
	assert_int_equal(number(victim, "count"), rig->ran);
	assert_int_equal(number(victim, "errors"), rig->failed);
	assert_int_equal(number(victim, "not_run"), STORM_RUNS);
	assert_int_equal(number(runs, "count"), STORM_RUNS);
	assert_int_equal(number(runs, "errors"), STORM_RUNS);
	assert_int_equal(number(rig->json, "dropped") + number(rig->json, "unjoined"), 0);
	assert_parts_add_up(victim);
}

static void test_completions_that_overflow_the_ring_are_followed(void **state)
{
	struct rig *rig = *state;

	trace_scene(rig, "flood", WORDS("--json"));
	assert_int_equal(number(entry_of(rig, "actions", "flood", "victim"), "count"), CROWD);
	assert_int_equal(number(rig->json, "dropped") + number(rig->json, "unjoined"), 0);
}

static void test_what_finds_no_room_is_counted_as_dropped(void **state)
{
	struct rig *rig = *state;
	int64_t counted = 0;
	json_t *entry;
	size_t i;

	trace_scene(rig, "crowd", WORDS("--json", "--memory", "1"));
	json_array_foreach(json_object_get(rig->json, "actions"), i, entry)
	{
		counted += number(entry, "count");
		assert_parts_add_up(entry);
	}
	counted += (int64_t)json_array_size(json_object_get(rig->json, "runs"));
	assert_in_range(counted, 1, CROWD - 1);
	assert_int_equal(counted + number(rig->json, "dropped"), CROWD + 1);
}

static void test_another_process_is_not_counted(void **state)
{
	struct rig *rig = *state, other = { 0 };

	attach(rig, WORDS("--json"));
	start_subject(&other, WORDS(SUBJECTS "subject"));
	play(&other, "io");
	stop_subject(&other);
	play(rig, "io");
	detach(rig);
	assert_planted(rig, "io", "io_ns");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIGGED(test_each_delay_has_its_column),
		RIGGED(test_each_delay_has_its_column_on_epoll),
		RIGGED(test_a_file_operation_reaped_late),
		RIGGED(test_the_journal_has_its_column),
		RIGGED(test_counts_equal_the_subjects_own),
		RIGGED(test_completions_that_overflow_the_ring_are_followed),
		RIGGED(test_what_finds_no_room_is_counted_as_dropped),
		RIGGED(test_another_process_is_not_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
