/* A report's entries, totals, root causes and critical path. */
#include "support/test.h"

#include <pthread.h>

static struct dgr_report *report_of(const struct dgr_run *run)
{
	struct dgr_report *report;

	assert_ok(dgr_report_new(run, &report));
	return report;
}

/* Each entry's path, with "<" and that of its cause. The text lasts until the next call. */
static const char *listing(const struct dgr_run *run)
{
	static char text[512];
	struct dgr_report *report = report_of(run);
	const struct dgr_entry *entry;
	int length = 0;

	for (int i = 0; (entry = dgr_report_entry(report, i)); i++) {
		length += sprintf(text + length, " %s", entry->path);
		if (entry->cause >= 0)
			length += sprintf(text + length, "<%s",
					  dgr_report_entry(report, entry->cause)->path);
	}
	dgr_report_free(report);
	return text + 1;
}

static void test_root_causes(void **state)
{
	static const struct {
		const char *play, *want;
	} cases[] = {
		{ "A>!B>C>D", "A B C<B D<B" },
		{ "!A^B|C>D", "A B<A C<A D<A" },
		{ "Z !A !B B>Z A>C>Z", "Z<A A B C<A" },
		{ "!A~Z !B>Z", "A Z<B B" },
		{ "!A?Z !B>Z", "A Z<B B" },
		{ "!A?!B>C", "A B C<B" },
		{ "!A>B~!C>D", "A B<A C D<C" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct play *play = play_new(cases[i].play);

		assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
		assert_string_equal(listing(play->run), cases[i].want);
		play_free(play);
	}
}

static void test_an_event_that_came_is_no_cause(void **state)
{
	struct play *play = play_new("!A B !C>Z");

	assert_ok(dgr_graph_emit(play->graph, play_id(play, "A"), "up"));
	assert_ok(dgr_graph_emit(play->graph, play_id(play, "B"), "up"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "Z"), "up"));
	assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
	assert_string_equal(listing(play->run), "A B C Z<C");
	play_free(play);
}

static uint64_t duration_of(const struct dgr_report *report, int index)
{
	const struct dgr_record *record = &dgr_report_entry(report, index)->record;

	return record->end_ns - record->start_ns;
}

static void test_children_follow_their_parents(void **state)
{
	struct dgr_graph *top = new_graph(), *middle = new_graph(), *empty = new_graph();
	struct dgr_graph *inner = chain_of(2, fail_with_eio, NULL);
	const int parents[] = { -1, 0, 1, 1, 0, -1, -1 }, *path;
	const struct dgr_totals *totals;
	struct dgr_report *report;
	struct dgr_run *run;

	dgr_graph_add(middle, "b", run_children, inner);
	dgr_graph_add(middle, "c", succeed, NULL);
	dgr_graph_add(top, "a", run_children, middle);
	dgr_graph_add(top, NULL, run_children, empty);
	dgr_graph_add(top, "z", succeed, NULL);
	assert_ok(dgr_graph_require(top, 2, 0) || dgr_graph_after(top, 1, 2));
	assert_ok(dgr_action_set_summary(middle, 1, "see"));
	assert_ok(dgr_action_set_type(middle, 1, DGR_TYPE_DELETE));
	assert_ok(dgr_graph_seal(inner) || dgr_graph_seal(middle) || dgr_graph_seal(empty));
	run = start_run(*state, top, OPTS(run, .flags = DGR_RUN_TIMED));
	assert_int_equal(dgr_run_wait(run), DGR_FAILED);
	assert_string_equal(listing(run), "a a/b a/b/#0 a/b/#1<a/b/#0 a/c #1 z<a");

	report = report_of(run);
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
		assert_int_equal(dgr_report_entry(report, i)->parent, parents[i]);
	assert_null(dgr_report_entry(report, -1));
	assert_null(dgr_report_entry(report, 0)->summary);
	assert_string_equal(dgr_report_entry(report, 4)->summary, "see");
	assert_int_equal(dgr_report_entry(report, 4)->type, DGR_TYPE_DELETE);
	assert_int_equal(dgr_report_entry(report, 2)->record.result, -EIO);

	totals = dgr_report_totals(report);
	assert_int_equal(totals->status, DGR_FAILED);
	assert_int_equal(totals->entries, 7);
	assert_int_equal(totals->states[DGR_STATE_SUCCEEDED], 2);
	assert_int_equal(totals->states[DGR_STATE_FAILED], 3);
	assert_int_equal(totals->states[DGR_STATE_BLOCKED], 2);
	assert_int_equal(totals->work_ns,
			 duration_of(report, 2) + duration_of(report, 4) + duration_of(report, 5));
	assert_true(totals->wall_ns >= duration_of(report, 0) + duration_of(report, 5));

	/* It passes through z, which never started. */
	assert_int_equal(dgr_report_critical_path(report, &path), 2);
	assert_int_equal(path[0], 0);
	assert_int_equal(path[1], 5);

	dgr_report_free(report);
	dgr_run_free(run);
	dgr_graph_free(top);
	dgr_graph_free(middle);
	dgr_graph_free(inner);
	dgr_graph_free(empty);
}

static void test_only_an_ended_run_has_a_report(void **state)
{
	struct dgr_run *run = start_action(*state, sleep_an_hour, NULL);
	struct dgr_report *report = NULL;
	const int *path;

	assert_int_equal(dgr_report_new(run, &report), -EINPROGRESS);
	assert_int_equal(dgr_report_new(NULL, &report), -EINVAL);
	assert_null(report);
	dgr_run_cancel(run);
	dgr_run_wait(run);
	report = report_of(run);
	assert_int_equal(dgr_report_totals(report)->status, -ECANCELED);
	assert_int_equal(dgr_report_totals(report)->wall_ns, 0);
	assert_int_equal(dgr_report_critical_path(report, &path), 0);
	dgr_report_free(report);
	dgr_run_free(run);
}

#define RANDOM_ACTIONS 12

/* Who waits for whom, directly, in a random graph. */
static bool waits_for[RANDOM_ACTIONS][RANDOM_ACTIONS];

static int64_t sleep_some(struct dgr_task *task, void *microseconds)
{
	return dgr_task_sleep(task, (uintptr_t)microseconds * DGR_US);
}

static void link_at_random(struct dgr_graph *graph, int action, int target, unsigned int *seed)
{
	char event[] = { (char)('a' + target), '\0' };
	int kind = rand_r(seed) % 24;

	if (kind == 0)
		assert_ok(dgr_graph_require(graph, action, target));
	else if (kind == 1)
		assert_ok(dgr_graph_after(graph, action, target));
	else if (kind == 2)
		assert_ok(dgr_graph_on_change(graph, action, target));
	else if (kind == 3)
		assert_ok(dgr_graph_emit(graph, target, event) ||
			  dgr_graph_want(graph, action, event));
	waits_for[action][target] = kind <= 3;
}

static struct dgr_graph *random_graph(unsigned int seed)
{
	struct dgr_graph *graph = new_graph();
	int waves[RANDOM_ACTIONS];

	for (int action = 0; action < RANDOM_ACTIONS; action++) {
		dgr_graph_add(graph, NULL, sleep_some, (void *)(uintptr_t)(rand_r(&seed) % 500));
		waves[action] = rand_r(&seed) % 3 ? -1 : action / 3;
		if (waves[action] >= 0)
			assert_ok(dgr_action_set_wave(graph, action, waves[action]));
		for (int target = 0; target < action; target++) {
			link_at_random(graph, action, target, &seed);
			waits_for[action][target] |=
				waves[target] >= 0 && waves[target] < waves[action];
		}
	}
	return graph;
}

static uint64_t longest_chain(const struct dgr_report *report)
{
	uint64_t through[RANDOM_ACTIONS] = { 0 }, longest = 0;

	for (int action = 0; action < RANDOM_ACTIONS; action++) {
		for (int target = 0; target < action; target++)
			if (waits_for[action][target] && through[target] > through[action])
				through[action] = through[target];
		through[action] += duration_of(report, action);
		longest = through[action] > longest ? through[action] : longest;
	}
	return longest;
}

static void test_the_critical_path_is_the_longest_chain(void **state)
{
	for (unsigned int seed = 0; seed < 50; seed++) {
		struct dgr_graph *graph = random_graph(seed);
		struct dgr_run *run = start_run(*state, graph, OPTS(run, .flags = DGR_RUN_TIMED));
		struct dgr_report *report;
		uint64_t length = 0;
		const int *path;

		assert_ok(dgr_run_wait(run));
		report = report_of(run);
		for (int i = 0; i < dgr_report_critical_path(report, &path); i++) {
			if (i && !waits_for[path[i]][path[i - 1]])
				fail_msg("seed %u: the path is not a chain", seed);
			length += duration_of(report, path[i]);
		}
		if (length != longest_chain(report))
			fail_msg("seed %u: the path is not the longest", seed);
		dgr_report_free(report);
		dgr_run_free(run);
		dgr_graph_free(graph);
	}
}

static void test_a_late_emitter_leads_nowhere(void **state)
{
	struct play *play = play_new("@Late @First Wanter");
	struct dgr_report *report;
	const int *path;

	assert_ok(dgr_graph_emit(play->graph, 0, "up") || dgr_graph_emit(play->graph, 1, "up"));
	assert_ok(dgr_graph_want(play->graph, 2, "up"));
	play_start(play, *state, OPTS(run, .flags = DGR_RUN_TIMED));
	play_await(play, "Late");
	play_release(play, "First", 0);
	play_await_state(play, "Wanter", DGR_STATE_SUCCEEDED);
	/* Whichever is then longest, Late is never followed by Wanter. */
	nap(DGR_MS);
	play_release(play, "Late", 0);
	assert_ok(dgr_run_wait(play->run));

	report = report_of(play->run);
	if (duration_of(report, 0) > duration_of(report, 1) + duration_of(report, 2)) {
		assert_int_equal(dgr_report_critical_path(report, &path), 1);
		assert_int_equal(path[0], 0);
	} else {
		assert_int_equal(dgr_report_critical_path(report, &path), 2);
		assert_int_equal(path[0], 1);
	}
	dgr_report_free(report);
	play_free(play);
}

struct described {
	struct dgr_run *run;
	struct dgr_report *report;
	int result;
};

static void *describe(void *arg)
{
	struct described *described = arg;
	FILE *sink = fopen("/dev/null", "w");

	described->result = dgr_report_new(described->run, &described->report)
				    ?: dgr_report_write_dot(described->report, sink);
	fclose(sink);
	return NULL;
}

/* Run @graph, free it, and then report and draw the run on a small stack. */
static struct described describe_run_of(struct dgr_executor *executor, struct dgr_graph *graph)
{
	struct described described = { .run = start_run(executor, graph,
							OPTS(run, .flags = DGR_RUN_TIMED)) };
	pthread_attr_t small;
	pthread_t thread;

	dgr_graph_free(graph);
	dgr_run_wait(described.run);
	pthread_attr_init(&small);
	assert_ok(pthread_attr_setstacksize(&small, 128 << 10));
	assert_ok(pthread_create(&thread, &small, describe, &described));
	pthread_join(thread, NULL);
	pthread_attr_destroy(&small);
	assert_ok(described.result);
	return described;
}

static void test_long_chains(void **state)
{
	const int length = 100000, *path;
	struct described good = describe_run_of(*state, chain_of(length, succeed, NULL));
	struct described bad = describe_run_of(*state, chain_of(length, fail_with_eio, NULL));

	assert_int_equal(dgr_report_critical_path(good.report, &path), length);
	assert_int_equal(path[length - 1], length - 1);
	assert_int_equal(dgr_report_entry(bad.report, length - 1)->cause, 0);
	dgr_report_free(good.report);
	dgr_report_free(bad.report);
	dgr_run_free(good.run);
	dgr_run_free(bad.run);
}

static int64_t nest(struct dgr_task *task, void *graph)
{
	int64_t result = dgr_task_child(task, *(struct dgr_graph **)graph, NULL);

	return result == -E2BIG ? 0 : result;
}

static void test_the_deepest_nesting(void **state)
{
	struct dgr_graph *graph = new_graph();
	const struct dgr_entry *deepest;
	struct described deep;

	dgr_graph_add(graph, "n", nest, &graph);
	deep = describe_run_of(*state, graph);
	assert_int_equal(dgr_report_totals(deep.report)->entries, DGR_MAX_DEPTH + 1);
	deepest = dgr_report_entry(deep.report, DGR_MAX_DEPTH);
	assert_int_equal(deepest->parent, DGR_MAX_DEPTH - 1);
	assert_int_equal(strlen(deepest->path), 2 * DGR_MAX_DEPTH + 1);
	dgr_report_free(deep.report);
	dgr_run_free(deep.run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_root_causes),
		IN_EACH_MODE(test_an_event_that_came_is_no_cause),
		IN_EACH_MODE(test_children_follow_their_parents),
		IN_EACH_MODE(test_only_an_ended_run_has_a_report),
		EMBEDDED(test_the_critical_path_is_the_longest_chain),
		WITH_TWO_WORKERS(test_the_critical_path_is_the_longest_chain),
		IN_EACH_MODE(test_a_late_emitter_leads_nowhere),
		EMBEDDED(test_long_chains),
		EMBEDDED(test_the_deepest_nesting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
