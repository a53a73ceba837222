/* The behaviour of the graph executor in Google's k8s-cloud-provider, and none of its faults. */
#include "support/test.h"

static const char links[] = ">|";
static const uint64_t strategies[] = { 0, DGR_RUN_STOP_ON_ERROR };

/* The play of @text, with every ">" made a @link: an edge or an event. */
static struct play *play_linked_by(const char *text, char link)
{
	char copy[128];

	snprintf(copy, sizeof(copy), "%s", text);
	for (char *at = copy; *at; at++)
		if (*at == '>')
			*at = link;
	return play_new(copy);
}

/* Each action ran at most once, and only after those that it is linked to. Names are letters. */
static void assert_order(struct play *play, const char *text)
{
	for (const char *link = text; (link = strchr(link, '>')); link++) {
		char first[] = { link[-1], '\0' }, second[] = { link[1 + (link[1] == '!')], '\0' };

		assert_in_range(play_part(play, second)->calls, 0, 1);
		if (play_part(play, second)->calls)
			assert_true(play_in_order(play, first, second));
	}
}

static void check_row(struct dgr_executor *executor, const char *text, uint64_t strategy,
		      const char *states)
{
	for (const char *link = links; *link; link++) {
		struct play *play = play_linked_by(text, *link);
		int status = play_run(play, executor, OPTS(run, .flags = strategy));

		assert_states(play, states);
		assert_int_equal(status, strchr(text, '!') ? DGR_FAILED : 0);
		assert_order(play, text);
		play_free(play);
	}
}

static void test_either_strategy(void **state)
{
	static const struct {
		const char *text, *states;
	} rows[] = {
		{ "", "" },
		{ "A", "succeeded A" },
		{ "A>B>C", "succeeded A B C" },
		{ "A>B>C A>C", "succeeded A B C" },
		{ "A>Z B>Z C>D>B", "succeeded A Z B C D" },
		{ "A>B A>C A>D>B A>E>F A>G", "succeeded A B C D E F G" },
		{ "A>B>!C>D", "succeeded A B, failed C, blocked D" },
		{ "A>!B>C>D>E", "succeeded A, failed B, blocked C D E" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		for (size_t j = 0; j < ARRAY_SIZE(strategies); j++)
			check_row(*state, rows[i].text, strategies[j], rows[i].states);
}

static void test_continue_on_error(void **state)
{
	check_row(*state, "A>!B>C A>D A>E A>F", 0, "succeeded A D E F, failed B, blocked C");
}

static void test_stop_on_error_lists_every_action(void **state)
{
	for (const char *link = links; *link; link++) {
		struct play *play = play_linked_by("A>!B>C A>D A>E A>F", *link);

		assert_int_equal(play_run(play, *state, OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR)),
				 DGR_FAILED);
		assert_int_equal(play_state(play, "A"), DGR_STATE_SUCCEEDED);
		assert_int_equal(play_state(play, "B"), DGR_STATE_FAILED);
		assert_int_equal(play_state(play, "C"), DGR_STATE_BLOCKED);
		for (int id = play_id(play, "D"); id <= play_id(play, "F"); id++)
			assert_int_equal(dgr_run_state(play->run, id),
					 play->parts[id].calls ? DGR_STATE_SUCCEEDED
							       : DGR_STATE_CANCELED);
		play_free(play);
	}
}

static void test_cycles_are_refused(void **state)
{
	static const struct {
		const char *text, *first, *second;
	} rows[] = { { "A>B>A", "A", "B" }, { "A>B>C>D>C X>Y", "C", "D" } };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		for (const char *link = links; *link; link++) {
			struct play *play = play_linked_by(rows[i].text, *link);
			int first = play_id(play, rows[i].first);
			int second = play_id(play, rows[i].second);
			const int *cycle = NULL;

			assert_int_equal(dgr_graph_seal(play->graph), -ELOOP);
			assert_int_equal(dgr_graph_cycle(play->graph, &cycle), 2);
			assert_true((cycle[0] == first && cycle[1] == second) ||
				    (cycle[0] == second && cycle[1] == first));
			assert_non_null(strstr(dgr_graph_error(play->graph), rows[i].first));
			assert_non_null(strstr(dgr_graph_error(play->graph), rows[i].second));
			assert_int_equal(dgr_run_start(*state, play->graph, NULL, NULL), -EINVAL);
			play_free(play);
		}
	}
}

static void test_dry_run_executes_nothing(void **state)
{
	struct play *play = play_new("A>!B>C A>@D A|#E");

	assert_ok(play_run(play, *state, OPTS(run, .flags = DGR_RUN_DRY)));
	assert_states(play, "succeeded A B C D E");
	assert_int_equal(play->clock, 0);
	play_free(play);
}

static void test_wide_fan_out(void **state)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = graph_of(1001, succeed, &calls);

	for (int i = 1; i <= 1000; i++)
		assert_ok(dgr_graph_require(graph, i, 0));
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	assert_int_equal(calls, 1001);
	dgr_graph_free(graph);
}

static void test_actions_queued_at_a_timeout_are_listed(void **state)
{
	struct dgr_graph *graph = graph_of(100, block_until_canceled, NULL);
	struct dgr_run *run = start_run(*state, graph, OPTS(run, .timeout_ns = 5 * DGR_MS));
	struct dgr_report *report = NULL;

	assert_int_equal(dgr_run_wait(run), -ETIMEDOUT);
	assert_ok(dgr_report_new(run, &report));
	const struct dgr_totals *totals = dgr_report_totals(report);

	assert_int_equal(totals->entries, 100);
	assert_true(totals->states[DGR_STATE_SUCCEEDED] <= (int)counters_of(*state).workers);
	assert_int_equal(totals->states[DGR_STATE_SUCCEEDED] + totals->states[DGR_STATE_CANCELED],
			 100);
	dgr_report_free(report);
	dgr_run_free(run);
	dgr_graph_free(graph);
}

static void test_event_wanted_twice_needs_one_signal(void **state)
{
	struct play *play = play_new("A|B");

	assert_ok(dgr_graph_want(play->graph, play_id(play, "B"), "A"));
	assert_ok(play_run(play, *state, NULL));
	assert_states(play, "succeeded A B");
	assert_int_equal(play_part(play, "B")->calls, 1);
	play_free(play);
}

static void test_names_are_escaped_for_graphviz(void **state)
{
	struct dgr_graph *graph = new_graph();
	char *text = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&text, &size);

	(void)state;
	assert_ok(dgr_graph_add(graph, "say \"hello\"", NULL, NULL));
	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_graph_write_dot(graph, file));
	assert_ok(fclose(file));
	assert_non_null(strstr(text, "hello"));
	assert_null(strstr(text, "say \"hello"));
	free(text);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_either_strategy),
		IN_EACH_MODE(test_continue_on_error),
		IN_EACH_MODE(test_stop_on_error_lists_every_action),
		EMBEDDED(test_cycles_are_refused),
		IN_EACH_MODE(test_dry_run_executes_nothing),
		IN_EACH_MODE(test_wide_fan_out),
		IN_EACH_MODE(test_actions_queued_at_a_timeout_are_listed),
		IN_EACH_MODE(test_event_wanted_twice_needs_one_signal),
		GUARDED(test_names_are_escaped_for_graphviz),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
