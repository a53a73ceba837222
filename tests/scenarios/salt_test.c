/* Salt's parallel orchestrations: what overlaps, and how time is accounted. */
#include "support/test.h"

#define UNIT_NS (2 * DGR_MS)

static const char *const nodes[] = { "n1", "n2", "n3", "n4" };

static void await_installs(struct play *play)
{
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		play_await(play, nodes[i]);
}

/* The database waits for the very last install. */
static void release_installs(struct play *play, const struct part *database)
{
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		assert_int_equal(database->calls, 0);
		play_release(play, nodes[i], 0);
		pump_until(play->executor, play_part(play, nodes[i])->ended);
	}
}

static void test_install_everywhere_then_create(void **state)
{
	struct play *play = play_new("@n1>db @n2>db @n3>db @n4>db");

	play_start(play, *state, NULL);
	await_installs(play);
	release_installs(play, play_part(play, "db"));
	assert_ok(dgr_run_wait(play->run));
	assert_states(play, "succeeded n1 db n2 n3 n4");
	play_free(play);
}

static void check_nested_plans(struct dgr_executor *executor, int count)
{
	struct play *outer = play_new("db"), *plans[3];

	for (int i = 0; i < count; i++) {
		plans[i] = play_new("@n1 @n2 @n3 @n4");
		assert_ok(dgr_graph_require(outer->graph, 0, play_nest(outer, "plan", plans[i])));
	}
	play_start(outer, executor, NULL);
	for (int i = 0; i < count; i++)
		await_installs(plans[i]);
	for (int i = 0; i < count; i++)
		release_installs(plans[i], play_part(outer, "db"));
	assert_ok(dgr_run_wait(outer->run));
	assert_int_equal(play_part(outer, "db")->calls, 1);
	play_free(outer);
}

static void test_installs_in_a_nested_plan(void **state)
{
	check_nested_plans(*state, 1);
}

static void test_nested_plans_side_by_side(void **state)
{
	check_nested_plans(*state, 3);
}

static uint64_t duration(const struct dgr_record *record)
{
	return record->end_ns - record->start_ns;
}

static void test_durations_are_each_actions_own(void **state)
{
	struct play *play = play_new("@A>@B @C");
	struct dgr_report *report = NULL;
	uint64_t before_ns = monotonic_ns();

	play_start(play, *state, OPTS(run, .flags = DGR_RUN_TIMED));
	play_await(play, "A");
	play_await(play, "C");
	nap(2 * UNIT_NS);
	play_release(play, "A", 0);
	play_await(play, "B");
	nap(3 * UNIT_NS);
	play_release(play, "C", 0);
	play_await_state(play, "C", DGR_STATE_SUCCEEDED);
	nap(7 * UNIT_NS);
	play_release(play, "B", 0);
	assert_ok(dgr_run_wait(play->run));
	uint64_t elapsed_ns = monotonic_ns() - before_ns;

	assert_ok(dgr_report_new(play->run, &report));
	const struct dgr_record *a = &dgr_report_entry(report, 0)->record;
	const struct dgr_record *b = &dgr_report_entry(report, 1)->record;
	const struct dgr_record *c = &dgr_report_entry(report, 2)->record;
	const struct dgr_totals *totals = dgr_report_totals(report);

	assert_in_range(duration(a), 2 * UNIT_NS, elapsed_ns - 10 * UNIT_NS);
	assert_in_range(duration(b), 10 * UNIT_NS, elapsed_ns - 2 * UNIT_NS);
	assert_in_range(duration(c), 5 * UNIT_NS, elapsed_ns - 7 * UNIT_NS);
	assert_int_equal(totals->work_ns, duration(a) + duration(b) + duration(c));
	assert_in_range(totals->wall_ns, duration(a) + duration(b), elapsed_ns);
	dgr_report_free(report);
	play_free(play);
}

/* Chains of 1 then 3 and of 3 then 1 take 4 if neither chain ever waits for the other. */
static void test_chains_advance_apart_in_any_order_of_declaration(void **state)
{
	for (int order = 0; order < 4 * 4 * 4 * 4; order++) {
		int a = order & 3, b = order >> 2 & 3, c = order >> 4 & 3, d = order >> 6;
		char text[64];

		if ((1 << a | 1 << b | 1 << c | 1 << d) != 0xf)
			continue;
		snprintf(text, sizeof(text), "@%c @%c @%c @%c A>B C>D", 'A' + a, 'A' + b, 'A' + c,
			 'A' + d);
		struct play *play = play_new(text);

		play_start(play, *state, NULL);
		play_await(play, "C");
		play_release(play, "A", 0);
		play_await(play, "B");
		play_release(play, "C", 0);
		play_await(play, "D");
		play_release(play, "B", 0);
		play_release(play, "D", 0);
		assert_ok(dgr_run_wait(play->run));
		play_free(play);
	}
}

struct poller {
	int polls;
	uintptr_t lowest_frame, highest_frame;
};

static int64_t poll_again(struct dgr_task *task, int64_t result, void *arg)
{
	struct poller *poller = arg;
	uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

	if (frame < poller->lowest_frame)
		poller->lowest_frame = frame;
	if (frame > poller->highest_frame)
		poller->highest_frame = frame;
	if (++poller->polls == 10000)
		return result;
	dgr_task_then(task, poll_again, poller);
	return dgr_task_sleep(task, 0);
}

static int64_t start_polling(struct dgr_task *task, void *poller)
{
	return poll_again(task, 0, poller);
}

static void test_long_wait_grows_no_stack(void **state)
{
	struct poller poller = { .lowest_frame = UINTPTR_MAX };

	assert_ok(run_action(*state, start_polling, &poller));
	assert_int_equal(poller.polls, 10000);
	assert_in_range(poller.highest_frame - poller.lowest_frame, 0, 16384);
}

static void test_action_needs_no_name(void **state)
{
	struct dgr_graph *graph = chain_of(2, succeed, NULL);
	struct dgr_run *run = start_run(*state, graph, NULL);
	struct dgr_report *report = NULL;

	assert_ok(dgr_run_wait(run));
	assert_ok(dgr_report_new(run, &report));
	assert_string_equal(dgr_report_entry(report, 1)->path, "#1");
	dgr_report_free(report);
	dgr_run_free(run);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_install_everywhere_then_create),
		IN_EACH_MODE(test_installs_in_a_nested_plan),
		IN_EACH_MODE(test_nested_plans_side_by_side),
		IN_EACH_MODE(test_durations_are_each_actions_own),
		IN_EACH_MODE(test_chains_advance_apart_in_any_order_of_declaration),
		EMBEDDED(test_long_wait_grows_no_stack),
		WITH_ONE_WORKER(test_long_wait_grows_no_stack),
		IN_EACH_MODE(test_action_needs_no_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
