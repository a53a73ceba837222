/* The list of tasks and the metrics, from inside. tests/trace/ plants every kind of wait. */
#include "support/scripted.h"
#include "support/test.h"

typedef int write_fn(struct dgr_executor *executor, FILE *file);

static char page[1 << 20];

static const char *text_from(write_fn *write_text, struct dgr_executor *executor)
{
	FILE *file = fmemopen(memset(page, 0, sizeof(page)), sizeof(page) - 1, "w");

	assert_ok(write_text(executor, file));
	fclose(file);
	return page;
}

static bool lists(struct dgr_executor *executor, const char *text)
{
	return strstr(text_from(dgr_executor_write_tasks, executor), text);
}

static double metric(struct dgr_executor *executor, const char *sample)
{
	const char *line = strstr(text_from(dgr_executor_write_metrics, executor), sample);

	if (!line)
		fail_msg("no %s in:\n%s", sample, page);
	return line ? strtod(line + strlen(sample), NULL) : 0;
}

static struct dgr_graph *named(const char *graph_name, const char *name, dgr_action_fn *fn,
			       void *arg)
{
	struct dgr_graph *graph = new_graph();

	assert_ok(dgr_graph_set_name(graph, graph_name));
	assert_ok(dgr_graph_add(graph, name, fn, arg));
	return graph;
}

static struct dgr_run *start_once(struct dgr_executor *executor, struct dgr_graph *graph,
				  const struct dgr_run_opts *opts)
{
	struct dgr_run *run = start_run(executor, graph, opts);

	dgr_graph_free(graph);
	return run;
}

static int64_t nap_for(struct dgr_task *task, void *ns)
{
	(void)task;
	nap((uintptr_t)ns);
	return 0;
}

static int keep_oldest(const struct dgr_task_info *info, void *oldest)
{
	*(struct dgr_task_info *)oldest = *info;
	return strcmp(info->wait, "sleep") ? -EDOM : 7;
}

static void test_a_pool_and_its_holder(void **state)
{
	struct dgr_executor *executor = *state;
	struct dgr_graph *graph = named("order", "save", sleep_an_hour, NULL);
	uint64_t began_ns = monotonic_ns();
	struct dgr_task_info oldest;
	struct dgr_run *runs[2];

	assert_ok(dgr_executor_add_pool(executor, "db", 1));
	assert_ok(dgr_action_add_pool(graph, 0, "db"));
	assert_string_equal(text_from(dgr_executor_write_tasks, executor), "");
	runs[0] = start_run(executor, graph, OPTS(run, .tag = 1));
	pump_until(executor, lists(executor, " order/save tag 1 waits for sleep\n"));
	nap(50 * DGR_MS);
	runs[1] = start_once(executor, graph, OPTS(run, .tag = 2));
	pump_until(executor,
		   lists(executor, "tag 2 waits for pool db, held by order/save (tag 1)\n"));

	assert_int_equal(dgr_executor_walk_tasks(executor, keep_oldest, &oldest), 7);
	assert_int_equal(oldest.tag, 1);
	assert_in_range(oldest.age_ns, 25 * DGR_MS, monotonic_ns() - began_ns + 25 * DGR_MS);
	assert_true(metric(executor, "dagring_pool_limit{pool=\"db\"}") == 1);
	assert_true(metric(executor, "dagring_pool_holders{pool=\"db\"}") == 1);
	assert_true(metric(executor, "dagring_pool_waiters{pool=\"db\"}") == 1);
	assert_true(metric(executor, "in_flight{graph=\"order\",action=\"save\"}") == 2);
	assert_true(metric(executor, "oldest_seconds{graph=\"order\",action=\"save\"}") >= 0.025);
	for (int i = 0; i < 2; i++) {
		dgr_run_cancel(runs[i]);
		finish_run(runs[i]);
	}
	assert_false(lists(executor, "order/save"));
	assert_true(metric(executor, "dagring_pool_holders{pool=\"db\"}") == 0);
}

static void test_a_stuck_worker_does_not_hang_the_caller(void **state)
{
	struct dgr_executor *executor = *state;
	atomic_int arrived = 0;
	struct dgr_graph *graph = named("wedge", "first", meet_another, &arrived);

	assert_int_equal(dgr_graph_add(graph, "behind", succeed, NULL), 1);

	struct dgr_run *run = start_once(executor, graph, NULL);

	wait_for_count(&arrived, 1);
	nap(50 * DGR_MS);
	assert_true(
		lists(executor, "wedge/first tag 0 waits for callback that has not returned in "));
	assert_true(metric(executor, "dagring_worker_queued{worker=\"0\"}") == 1);
	assert_true(metric(executor, "longest_callback_seconds{worker=\"0\"}") >= 0.025);
	assert_true(metric(executor, "busy_seconds_total{worker=\"0\"}") >= 0.025);
	meet(&arrived, 2);
	assert_ok(finish_run(run));
}

static int64_t sleep_and_block(struct dgr_task *task, void *arrived)
{
	dgr_task_spawn(task, sleep_an_hour, NULL, OPTS(spawn, .name = "asleep"));
	dgr_task_spawn(task, meet_another, arrived, OPTS(spawn, .name = "blocked"));
	return dgr_task_join(task);
}

static int64_t spawn_middle(struct dgr_task *task, void *arrived)
{
	dgr_task_spawn(task, sleep_and_block, arrived, OPTS(spawn, .name = "middle"));
	return dgr_task_join(task);
}

/*
 * Their parent is in no list, as its worker keeps it while it calls the one that blocks. That needs
 * the run to stay in one class of queues, as an urgent one does.
 */
static void test_a_stolen_subtask_beside_one_that_blocks(void **state)
{
	atomic_int arrived = 0;
	struct dgr_run *run = start_once(*state, named("g", "a", spawn_middle, &arrived),
					 OPTS(run, .flags = DGR_RUN_URGENT));

	pump_until(*state, lists(*state, "g/a/middle/blocked tag 0 waits for callback"));
	pump_until(*state, lists(*state, "g/a/middle/asleep tag 0 waits for sleep"));
	meet(&arrived, 2);
	dgr_run_cancel(run);
	finish_run(run);
}

static int64_t look_at_self(struct dgr_task *task, void *executor)
{
	(void)task;
	return lists(executor, " g/look tag 0 waits for callback") ? 0 : -ENOENT;
}

/* The first run leaves a record for the second to borrow on the fast branch. */
static void test_a_callback_sees_itself_and_is_then_gone(void **state)
{
	for (int round = 0; round < 2; round++) {
		assert_ok(finish_run(
			start_once(*state, named("g", "look", look_at_self, *state), NULL)));
		assert_false(lists(*state, "g/look"));
	}
}

/* A rest is not work, and slow callbacks in a row are not one long one. */
static void test_busy_time_and_the_longest_callback(void **state)
{
	struct dgr_executor *executor = *state;
	uint64_t began_ns = monotonic_ns();
	struct dgr_graph *graph = chain_of(200, succeed, NULL);

	assert_ok(finish_run(start_once(executor, graph, NULL)));
	nap(100 * DGR_MS);
	graph = chain_of(4, nap_for, (void *)(40 * DGR_MS));
	assert_ok(finish_run(start_once(executor, graph, NULL)));

	double busy = metric(executor, "busy_seconds_total{worker=\"0\"}");
	double longest = metric(executor, "longest_callback_seconds{worker=\"0\"}");

	assert_true(busy >= 0.13 && busy <= (monotonic_ns() - began_ns) / 1e9 - 0.06);
	assert_true(longest >= 0.025 && longest <= busy - 0.09);
}

static void test_runs_by_graph_and_status(void **state)
{
	static const struct {
		dgr_action_fn *fn;
		uint64_t timeout_ns;
		const char *sample;
	} cases[] = {
		{ succeed, 0, "dagring_runs_total{graph=\"g\",status=\"succeeded\"}" },
		{ fail_with_eio, 0, "dagring_runs_total{graph=\"g\",status=\"failed\"}" },
		{ sleep_an_hour, 3 * DGR_MS,
		  "dagring_runs_total{graph=\"g\",status=\"timed_out\"}" },
		{ sleep_an_hour, HOUR_NS, "dagring_runs_total{graph=\"g\",status=\"canceled\"}" },
	};

	assert_null(strstr(text_from(dgr_executor_write_metrics, *state), "duration"));

	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .flags = DGR_EXECUTOR_HISTOGRAMS));

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (size_t round = 0; round < i + 2; round++) {
			struct dgr_run *run =
				start_once(executor, named("g", "a", cases[i].fn, NULL),
					   OPTS(run, .timeout_ns = cases[i].timeout_ns));

			if (cases[i].timeout_ns == HOUR_NS)
				dgr_run_cancel(run);
			finish_run(run);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(metric(executor, cases[i].sample), i + 2);
	assert_true(metric(executor, "duration_seconds_count{graph=\"g\"}") == 14);
	assert_true(metric(executor, "bucket{graph=\"g\",le=\"500\"}") == 14);
	assert_true(metric(executor, "bucket{graph=\"g\",le=\"0.0025\"}") <= 10);
	assert_true(metric(executor, "duration_seconds_sum{graph=\"g\"}") >= 0.012);
}

static void test_made_up_names_are_bounded(void **state)
{
	char name[16];

	for (int i = 0; i < 300; i++) {
		snprintf(name, sizeof(name), "g%d", i);
		assert_ok(finish_run(start_once(*state, named(name, "a", succeed, NULL), NULL)));
	}
	assert_true(metric(*state, "{graph=\"g255\",status=\"succeeded\"}") == 1);
	assert_true(metric(*state, "{graph=\"(other)\",status=\"succeeded\"}") == 44);
}

/* The last two are shown alike, and must not make one series twice. */
static const char *const odd_names[] = { "quote\" line\n\033[2J caf\xc3\xa9", "\xe9", "\\xe9" };

static struct dgr_executor *use_odd_names(void **state, struct dgr_run **run)
{
	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .flags = DGR_EXECUTOR_HISTOGRAMS));

	for (size_t i = 0; i < ARRAY_SIZE(odd_names); i++) {
		assert_ok(dgr_executor_add_pool(executor, odd_names[i], 1));
		assert_ok(finish_run(
			start_once(executor, named(odd_names[i], "a", succeed, NULL), NULL)));
	}
	*run = start_once(executor, named(odd_names[1], odd_names[0], sleep_an_hour, NULL), NULL);
	pump_until(executor, lists(executor, "sleep"));
	return executor;
}

static void test_names_stay_text(void **state)
{
	struct dgr_run *run;
	struct dgr_executor *executor = use_odd_names(state, &run);

	assert_true(lists(executor, " \\xe9/quote\" line\\x0a\\x1b[2J caf\xc3\xa9 tag 0 "));
	assert_true(metric(executor, "{graph=\"\\\\xe9\",status=\"succeeded\"}") == 2);
	assert_true(metric(executor,
			   "limit{pool=\"quote\\\" line\\\\x0a\\\\x1b[2J caf\xc3\xa9\"}") == 1);
	dgr_run_free(run);
}

static void test_promtool_accepts_the_metrics(void **state)
{
	struct dgr_run *run;

	need_programs("promtool");

	struct dgr_executor *executor = use_odd_names(state, &run);
	FILE *promtool = popen("promtool check metrics", "we");

	assert_ok(dgr_executor_write_metrics(executor, promtool));
	assert_ok(pclose(promtool));
	dgr_run_free(run);
}

static void test_errors(void **state)
{
	FILE *full = fopen("/dev/full", "we");
	char name[DGR_MAX_CHANNEL_NAME + 2] = "";
	struct dgr_channel *channel;

	assert_int_equal(dgr_executor_write_metrics(*state, full), -ENOSPC);
	assert_int_equal(dgr_executor_write_metrics(NULL, full), -EINVAL);
	assert_int_equal(dgr_executor_write_metrics(*state, NULL), -EINVAL);
	assert_int_equal(dgr_executor_write_tasks(*state, NULL), -EINVAL);
	assert_int_equal(dgr_executor_walk_tasks(*state, NULL, NULL), -EINVAL);
	fclose(full);
	assert_ok(dgr_channel_new(*state, 1, 1, &channel));
	memset(name, 'n', sizeof(name) - 1);
	assert_int_equal(dgr_channel_set_name(channel, name), -ENAMETOOLONG);
	assert_ok(dgr_channel_set_name(channel, name + 1));
	dgr_channel_free(channel);
}

static int64_t fan_out(struct dgr_task *task, void *child)
{
	dgr_task_spawn(task, run_children, child, NULL);
	dgr_task_spawn(task, succeed, NULL, NULL);
	return dgr_task_join(task);
}

static int count_hung(const struct dgr_task_info *info, void *count)
{
	*(int *)count += !strcmp(info->path, "hung/a") && !strcmp(info->wait, "sleep");
	return 0;
}

static int hung_in(struct dgr_executor *executor)
{
	int count = 0;

	assert_ok(dgr_executor_walk_tasks(executor, count_hung, &count));
	return count;
}

/* Graphs, runs and tasks are freed under the reader, which the sanitizers must not mind. */
static void test_no_hang_is_missed_while_others_end(void **state)
{
	struct dgr_executor *executor = *state;
	struct dgr_graph *child = chain_of(2, sleep_briefly, NULL);
	struct dgr_run *hung[100], *quick[20];

	assert_ok(dgr_graph_seal(child));
	for (int i = 0; i < (int)ARRAY_SIZE(hung); i++) {
		hung[i] = start_once(executor, named("hung", "a", sleep_an_hour, NULL), NULL);
		pump_until(executor, hung_in(executor) == i + 1);
		for (size_t j = 0; j < ARRAY_SIZE(quick); j++)
			quick[j] = start_once(executor, named("quick", "a", fan_out, child), NULL);
		for (size_t j = 0; j < ARRAY_SIZE(quick); j++) {
			if (j % 8 == 0)
				assert_int_equal(hung_in(executor), i + 1);
			assert_ok(finish_run(quick[j]));
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(hung); i++)
		dgr_run_free(hung[i]);
	dgr_graph_free(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_pool_and_its_holder),
		WITH_ONE_WORKER(test_a_stuck_worker_does_not_hang_the_caller),
		WITH_TWO_WORKERS(test_a_stolen_subtask_beside_one_that_blocks),
		EMBEDDED(test_a_callback_sees_itself_and_is_then_gone),
		EMBEDDED(test_busy_time_and_the_longest_callback),
		IN_EACH_MODE(test_runs_by_graph_and_status),
		EMBEDDED(test_made_up_names_are_bounded),
		WITH_TWO_WORKERS(test_names_stay_text),
		WITH_TWO_WORKERS(test_promtool_accepts_the_metrics),
		EMBEDDED(test_errors),
		WITH_TWO_WORKERS(test_no_hang_is_missed_while_others_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
