/* Finding hangs from outside. Every one is planted before the tracer comes. */
#include "rig.h"

#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>

static void plant(struct rig *rig, const char *backend, const char *scene)
{
	if (access(TRACER, X_OK))
		skip_because("dagring-trace was not built");
	start_subject(rig, WORDS("env", backend, SUBJECTS "subject"));
	play(rig, scene);
}

static void list(struct rig *rig, const char *const *options)
{
	start_tracer(rig, options);
	if (finish_tracer(rig, 0) && strstr(rig->messages, "CAP_SYS_PTRACE") && geteuid())
		skip_because("this user may not read another process's memory");
	if (rig->status)
		fail_msg("the tracer exited with %d: %s", rig->status, rig->messages);
}

static json_t *stuck_at(const struct rig *rig, const char *path)
{
	json_t *task;
	size_t i;

	json_array_foreach(json_object_get(rig->json, "stuck"), i,
			   task) if (!strcmp(text_of(task, "path"), path)) return task;
	fail_msg("no %s in %s", path, rig->output);
	return NULL;
}

static void find_each_kind_of_hang(struct rig *rig, const char *backend)
{
	static const struct {
		const char *path, *tag;
		int count;
		const char *waits_for;
	} hangs[] = {
		{ "order/fetch", "1", HUNG_ALIKE, "recv, fd " },
		{ "order/save", "2", 1, "sleep" },
		{ "order/load", "3", 1, "pool db, held by order/save (tag 2)" },
		{ "order/read", "3", 1, "read, fd " },
		{ "order/aside", "3", 1, "blocking call" },
		{ "order/take", "3", 1, "item from channel jobs" },
		{ "order/build", "3", 1, "process sleep, pid " },
		{ "order/fan", "3", 1, "subtasks" },
		{ "order/fan/shard", "3", 2, "sleep" },
		{ "order/nest", "3", 1, "child graph child" },
		{ "order/nest/#0", "3", 1, "token" },
		{ "order/again", "3", 1, "backoff" },
		{ "gate/(run)", "4", 1, "event approval" },
		{ "net/serve", "10", 1, "listener, fd " },
		{ "net/serve/connection", "10", 1, "stream receive, fd " },
		{ "net/flood", "10", 1, "stream send, fd " },
		{ "net/poll", "10", 1, "poller, fd " },
		{ "net/give", "10", 1, "room in channel 0x" },
		{ "wedge/fast", "5", 1, "callback that has not returned" },
		{ "wedge/slow", "6", 1, "callback that has not returned" },
		{ "wedge/then", "7", 1, "callback that has not returned" },
		{ "wedge/fan", "8", 1, "subtasks" },
		{ "wedge/fan/shard", "8", 2, "callback that has not returned" },
		{ "wedge/(run)", "9", 1, "done callback that has not returned" },
	};
	static const char *const files[][2] = {
		{ "order/fetch", "socket:[" },
		{ "order/read", "pipe:[" },
		{ "net/serve", "socket:[" },
		{ "net/flood", "socket:[" },
		{ "net/serve/connection", "socket:[" },
		{ "net/poll", "eventpoll" },
	};
	uint64_t began_ns = monotonic_ns();
	int64_t older_ns = INT64_MAX;
	json_t *task;
	size_t i;

	plant(rig, backend, "hangs");
	list(rig, WORDS("--stuck", "50ms", "--json"));
	for (i = 0; i < ARRAY_SIZE(hangs); i++) {
		task = stuck_at(rig, hangs[i].path);
		assert_mentions(text_of(task, "waits_for"), hangs[i].waits_for);
		assert_string_equal(text_of(task, "tag"), hangs[i].tag);
		assert_int_equal(number(task, "count"), hangs[i].count);
	}
	assert_int_equal(json_array_size(json_object_get(rig->json, "stuck")), ARRAY_SIZE(hangs));
	json_array_foreach(json_object_get(rig->json, "stuck"), i, task)
	{
		assert_in_range(number(task, "oldest_ns"), 100 * DGR_MS, older_ns);
		older_ns = number(task, "oldest_ns");
		assert_true(older_ns < (int64_t)(monotonic_ns() - began_ns + 20 * DGR_MS));
	}
	for (i = 0; i < ARRAY_SIZE(files); i++)
		assert_mentions(
			text_of(json_object_get(stuck_at(rig, files[i][0]), "wait"), "file"),
			files[i][1]);
	assert_ok(kill(number(json_object_get(stuck_at(rig, "order/build"), "wait"), "pid"), 0));
	play(rig, "ladder");
}

static void test_each_kind_of_hang_on_io_uring(void **state)
{
	need_io_uring();
	find_each_kind_of_hang(*state, "DAGRING_BACKEND=io_uring");
}

static void test_each_kind_of_hang_on_epoll(void **state)
{
	find_each_kind_of_hang(*state, "DAGRING_BACKEND=epoll");
}

static void drop_every_right(void)
{
	for (int right = 0; right <= CAP_LAST_CAP; right++)
		prctl(PR_CAPBSET_DROP, right);
}

static void test_the_table_and_its_filters(void **state)
{
	struct rig *rig = *state;

	plant(rig, "A=", "hangs");
	assert_ok(kill(rig->subject_pid, SIGSTOP));
	list(rig, WORDS("--stuck", "0"));
	assert_mentions(rig->output, "45 in flight\n\nIN FLIGHT ");
	assert_mentions(rig->output, "WAITS FOR\norder/");
	assert_mentions(rig->output, "  3  pool db, held by order/save (tag 2)\n");
	list(rig, WORDS("--stuck", "1h"));
	assert_string_equal(strchr(rig->output, ','), ", 0 in flight for longer than 60.0min\n");
	list(rig, WORDS("--stuck", "0", "--action", "order/fetch"));
	assert_mentions(rig->output, ", 20 in flight\n");
	assert_null(strstr(rig->output, "wedge"));
}

static void test_no_hang_is_missed_among_runs_that_come_and_go(void **state)
{
	struct rig *rig = *state;
	json_t *task;
	size_t i;

	plant(rig, "A=", "churn");
	for (int round = 0; round < 20; round++) {
		list(rig, WORDS("--stuck", "0", "--json"));
		assert_int_equal(number(stuck_at(rig, "churn/hung"), "count"), CHURN_RUNS / 20);
		json_array_foreach(
			json_object_get(rig->json, "stuck"), i,
			task) if (!strstr("churn/hung churn/quick/shard churn/(run) (worker)",
					  text_of(task, "path")))
			fail_msg("no such task: %s", json_dumps(task, 0));
	}
}

static void test_the_live_table_and_the_metrics_show_a_hang_first(void **state)
{
	struct rig *rig = *state;
	FILE *file;
	char *text;

	require_rights();
	plant(rig, "A=", "hangs");
	trace_scene(rig, "ladder", WORDS("--openmetrics", "metrics.prom"));
	assert_mentions(rig->output, "\n\nIN FLIGHT ");
	assert_mentions(strstr(rig->output, "\norder/fetch "), "\nladder/victim ");
	text = read_rest(file = fopen("metrics.prom", "re"));
	assert_mentions(text, "dagring_action_in_flight{graph=\"order\",action=\"fetch\"} 20\n");
	assert_mentions(text,
			"dagring_action_oldest_seconds{graph=\"order\",action=\"fan/shard\"} ");
	free(text);
	fclose(file);
	trace_scene(rig, "ladder", WORDS("--json"));
	assert_int_equal(number(entry_of(rig, "in_flight", "order", "fetch"), "count"), HUNG_ALIKE);
}

static void test_across_namespaces_and_with_no_main_thread(void **state)
{
	static const char *const modes[] = { "isolated", "headless" };
	struct rig *rig = *state;

	require_rights();
	assert_ok(system("mkdir inside && cp '" SUBJECTS "subject.so' . && "
			 "cp '" SUBJECTS "libdagring.stripped' libdagring.so.0"));
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		uint64_t began_ns = monotonic_ns();

		start_subject(rig, WORDS(SUBJECTS "loader", "./subject.so", modes[i]));
		play(rig, "hangs");
		list(rig, WORDS("--stuck", "50ms", "--json"));
		assert_in_range(number(stuck_at(rig, "wedge/fast"), "oldest_ns"), 100 * DGR_MS,
				monotonic_ns() - began_ns + 20 * DGR_MS);
		stop_subject(rig);
	}
}

/* Linux 6.1 puts only a child in a new time namespace. */
#define A_DAY_AHEAD "unshare", "-T", "--monotonic=86400", "--kill-child"

/* The subject's clock is a day ahead of the kernel's, and so is the tracer's. */
static void test_from_within_a_time_namespace(void **state)
{
	const char *subject = SUBJECTS "subject", *tracer = TRACER;
	struct rig *rig = *state;
	uint64_t began_ns = monotonic_ns();

	require_rights();
	start_subject(rig, WORDS(A_DAY_AHEAD, subject));
	play(rig, "hangs");
	start_other_tracer(rig, WORDS(A_DAY_AHEAD, tracer, "-p", rig->subject_id, "--stuck", "50ms",
				      "--json"));
	assert_int_equal(finish_tracer(rig, 0), 0);
	assert_in_range(number(stuck_at(rig, "wedge/fast"), "oldest_ns"), 100 * DGR_MS,
			monotonic_ns() - began_ns + 20 * DGR_MS);
}

static void test_what_cannot_be_listed_is_explained(void **state)
{
	struct rig *rig = *state;

	require_rights();
	start_subject(rig, WORDS(SUBJECTS "loader", "none", "late"));
	start_tracer(rig, WORDS("--stuck", "1s"));
	assert_int_equal(finish_tracer(rig, 0), 1);
	assert_mentions(rig->messages, "no dagring executor");
	rig->prepare_tracer = drop_every_right;
	start_tracer(rig, WORDS("--stuck", "1s"));
	assert_int_equal(finish_tracer(rig, 0), 1);
	assert_mentions(rig->messages, "CAP_SYS_PTRACE");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIGGED(test_each_kind_of_hang_on_io_uring),
		RIGGED(test_each_kind_of_hang_on_epoll),
		RIGGED(test_the_table_and_its_filters),
		RIGGED(test_no_hang_is_missed_among_runs_that_come_and_go),
		RIGGED(test_the_live_table_and_the_metrics_show_a_hang_first),
		RIGGED(test_across_namespaces_and_with_no_main_thread),
		RIGGED(test_from_within_a_time_namespace),
		RIGGED(test_what_cannot_be_listed_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
