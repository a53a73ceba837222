/* Building and sealing a graph: what is accepted, what is refused, and with what explanation. */
#include "support/test.h"

#include <math.h>

/* Call everything that changes a graph, on @id, and expect @want from each. */
static void assert_action_setters(struct dgr_graph *graph, int id, int want)
{
	assert_int_equal(dgr_graph_require(graph, id, 0), want);
	assert_int_equal(dgr_graph_after(graph, id, 0), want);
	assert_int_equal(dgr_graph_on_change(graph, id, 0), want);
	assert_int_equal(dgr_graph_on_failure(graph, id, 0), want);
	assert_int_equal(dgr_graph_require(graph, 2, id), want);
	assert_int_equal(dgr_graph_after(graph, 2, id), want);
	assert_int_equal(dgr_graph_on_change(graph, 2, id), want);
	assert_int_equal(dgr_graph_on_failure(graph, 2, id), want);
	assert_int_equal(dgr_graph_want(graph, id, "in"), want);
	assert_int_equal(dgr_graph_emit(graph, id, "out"), want);
	assert_int_equal(dgr_graph_may_emit(graph, id, "maybe"), want);
	assert_int_equal(dgr_graph_set_goal(graph, id), want);
	assert_int_equal(dgr_action_set_wave(graph, id, 1), want);
	assert_int_equal(dgr_action_set_cleanup(graph, id), want);
	assert_int_equal(dgr_action_set_allow_failure(graph, id), want);
	assert_int_equal(dgr_action_set_timeout(graph, id, 1), want);
	assert_int_equal(dgr_action_set_retry(graph, id, OPTS(retry, .attempts = 2)), want);
	assert_int_equal(dgr_action_add_pool(graph, id, "pool"), want);
	assert_int_equal(dgr_action_set_cost(graph, id, 1), want);
	assert_int_equal(dgr_action_set_preview(graph, id, succeed), want);
	assert_int_equal(dgr_action_set_type(graph, id, DGR_TYPE_META), want);
	assert_int_equal(dgr_action_set_summary(graph, id, "summary"), want);
	assert_int_equal(dgr_action_set_journaled(graph, id, "v1", 2), want);
	assert_int_equal(dgr_action_set_resume_only(graph, id), want);
}

static void test_unknown_ids_and_null_handles(void **state)
{
	static const int unknown[] = { -1, 3, INT32_MAX, INT32_MIN };
	struct dgr_graph *graph = graph_of(3, NULL, &graph);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		assert_action_setters(graph, unknown[i], -EINVAL);
		assert_null(dgr_action_name(graph, unknown[i]));
		assert_null(dgr_action_arg(graph, unknown[i]));
	}
	assert_action_setters(NULL, 1, -EINVAL);
	assert_int_equal(dgr_graph_new(NULL), -EINVAL);
	assert_int_equal(dgr_graph_add(NULL, "a", NULL, NULL), -EINVAL);
	assert_int_equal(dgr_graph_set_name(NULL, "a"), -EINVAL);
	assert_int_equal(dgr_graph_set_external(NULL, "a"), -EINVAL);
	assert_int_equal(dgr_graph_set_batch_size(NULL, 1), -EINVAL);
	assert_int_equal(dgr_graph_set_max_failures(NULL, 1), -EINVAL);
	assert_int_equal(dgr_graph_seal(NULL), -EINVAL);
	assert_int_equal(dgr_graph_size(NULL), -EINVAL);
	assert_null(dgr_action_name(NULL, 0));
	dgr_graph_free(NULL);

	/* A refused want that was kept would fail here, for lack of an emitter. */
	assert_ok(dgr_graph_seal(graph));
	dgr_graph_free(graph);
}

static void test_values_out_of_range(void **state)
{
	const struct dgr_retry_opts *const retries[] = {
		OPTS(retry, .factor = 0.5),  OPTS(retry, .factor = -2),	 OPTS(retry, .factor = NAN),
		OPTS(retry, .jitter = -0.1), OPTS(retry, .jitter = 1.1), OPTS(retry, .jitter = NAN),
	};
	struct dgr_graph *graph = graph_of(1, NULL, NULL);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(retries); i++)
		assert_int_equal(dgr_action_set_retry(graph, 0, retries[i]), -EINVAL);
	assert_ok(dgr_action_set_retry(graph, 0, OPTS(retry, .factor = 1, .jitter = 1)));
	assert_ok(dgr_action_set_retry(graph, 0, NULL));
	assert_int_equal(dgr_action_set_wave(graph, 0, -1), -EINVAL);
	assert_int_equal(dgr_action_set_type(graph, 0, DGR_TYPE_META + 1), -EINVAL);
	assert_int_equal(dgr_graph_want(graph, 0, NULL), -EINVAL);
	assert_int_equal(dgr_graph_emit(graph, 0, NULL), -EINVAL);
	assert_int_equal(dgr_graph_may_emit(graph, 0, NULL), -EINVAL);
	assert_int_equal(dgr_graph_set_external(graph, NULL), -EINVAL);
	assert_int_equal(dgr_action_add_pool(graph, 0, NULL), -EINVAL);
	assert_int_equal(dgr_action_set_journaled(graph, 0, "v1", 2), -EINVAL); /* no name */
	dgr_graph_free(graph);
}

static void test_sealed_graph_is_immutable(void **state)
{
	struct play *play = play_new("A B C");
	struct dgr_graph *graph = play->graph;

	(void)state;
	assert_action_setters(graph, 1, 0);
	assert_ok(dgr_graph_set_external(graph, "in"));
	assert_ok(dgr_graph_set_name(graph, "everything"));
	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_graph_seal(graph));
	assert_action_setters(graph, 1, -EBUSY);
	assert_int_equal(dgr_graph_add(graph, "D", NULL, NULL), -EBUSY);
	assert_int_equal(dgr_graph_set_name(graph, "other"), -EBUSY);
	assert_int_equal(dgr_graph_set_external(graph, "other"), -EBUSY);
	assert_int_equal(dgr_graph_size(graph), 3);
	play_free(play);
}

static void test_ids_names_and_arguments(void **state)
{
	struct dgr_graph *graph = new_graph();
	char name[24];

	(void)state;
	for (int i = 0; i < 1000; i++) {
		snprintf(name, sizeof(name), "step %d", i / 2); /* copied, and not unique */
		assert_int_equal(dgr_graph_add(graph, i == 7 ? NULL : name, NULL, name + i % 16),
				 i);
	}
	for (int i = 1; i < 1000; i++)
		assert_ok(dgr_graph_require(graph, i - 1, i));
	for (int sealed = 0; sealed < 2; sealed++) {
		assert_int_equal(dgr_graph_size(graph), 1000);
		assert_string_equal(dgr_action_name(graph, 1), "step 0");
		assert_string_equal(dgr_action_name(graph, 998), "step 499");
		assert_null(dgr_action_name(graph, 7));
		assert_ptr_equal(dgr_action_arg(graph, 35), name + 3);
		assert_ok(dgr_graph_seal(graph));
	}
	dgr_graph_free(graph);
}

/* The refused cycle is @names, each waiting for the one before, from any starting point. */
static void assert_cycle(struct play *play, const char *names)
{
	const int *cycle = NULL;
	int length = (int)strlen(names);

	assert_int_equal(dgr_graph_seal(play->graph), -ELOOP);
	assert_int_equal(dgr_graph_cycle(play->graph, &cycle), length);
	size_t first = strcspn(names, dgr_action_name(play->graph, cycle[0]));

	for (int i = 0; i < length; i++) {
		const char name[] = { names[(first + i) % length], '\0' };

		assert_string_equal(dgr_action_name(play->graph, cycle[i]), name);
		assert_non_null(strstr(dgr_graph_error(play->graph), name));
	}
}

static void test_cycle_through_any_clause(void **state)
{
	static const struct {
		const char *text, *cycle;
	} rows[] = {
		{ "X>X", "X" },
		{ "X|X", "X" },
		{ "X~Y~X", "XY" },
		{ "P>X^Y?Z|W~X Z>Q", "XYZW" },
		{ "Q Z>Q Y>Z X>Y Z>X P>X", "XYZ" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *play = play_new(rows[i].text);

		assert_cycle(play, rows[i].cycle);
		assert_cycle(play, rows[i].cycle);
		play_free(play);
	}
}

static void test_cycle_through_a_wave(void **state)
{
	struct play *play = play_new("X>Y>Z");

	(void)state;
	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "X"), 20));
	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "Z"), 10));
	assert_cycle(play, "XYZ");
	play_free(play);
}

static void test_long_cycle_is_named(void **state)
{
	struct dgr_graph *graph = chain_of(100000, NULL, NULL);
	const int *cycle = NULL;

	(void)state;
	assert_ok(dgr_graph_require(graph, 0, 99999));
	assert_int_equal(dgr_graph_seal(graph), -ELOOP);
	assert_int_equal(dgr_graph_cycle(graph, &cycle), 100000);
	assert_int_equal(cycle[1], (cycle[0] + 1) % 100000);
	assert_non_null(strstr(dgr_graph_error(graph), "#"));
	dgr_graph_free(graph);
}

static void test_refused_graph_stays_open(void **state)
{
	struct play *play = play_new("A>B C");
	const int *cycle = NULL;

	assert_string_equal(dgr_graph_error(play->graph), "");
	assert_ok(dgr_graph_want(play->graph, play_id(play, "A"), "exists/db"));
	assert_int_equal(dgr_graph_seal(play->graph), -ENOENT);
	assert_non_null(strstr(dgr_graph_error(play->graph), "exists/db"));
	assert_int_equal(dgr_graph_cycle(play->graph, &cycle), 0);

	assert_ok(dgr_graph_emit(play->graph, play_id(play, "C"), "exists/db"));
	assert_ok(play_run(play, *state, NULL));
	assert_string_equal(dgr_graph_error(play->graph), "");
	assert_true(play_in_order(play, "C", "A"));
	assert_true(play_in_order(play, "A", "B"));
	play_free(play);
}

static void test_a_refusal_leaves_no_batches_behind(void **state)
{
	struct play *play = play_new("A B C B>A");

	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "C"), 0));
	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "B"), 1));
	assert_ok(dgr_graph_set_batch_size(play->graph, 1));
	assert_int_equal(dgr_graph_seal(play->graph), -ELOOP);
	assert_ok(dgr_graph_set_batch_size(play->graph, 0));
	assert_ok(play_run(play, *state, NULL));
	assert_true(play_in_order(play, "C", "B"));
	play_free(play);
}

static void test_journaled_names_are_unique(void **state)
{
	(void)state;
	for (int journaled = 1; journaled <= 2; journaled++) {
		struct dgr_graph *graph = new_graph();

		assert_int_equal(dgr_graph_add(graph, "twin", NULL, NULL), 0);
		assert_int_equal(dgr_graph_add(graph, "twin", NULL, NULL), 1);
		for (int id = 0; id < journaled; id++)
			assert_ok(dgr_action_set_journaled(graph, id, NULL, 0));
		assert_int_equal(dgr_graph_seal(graph), journaled == 2 ? -EEXIST : 0);
		assert_int_equal(strstr(dgr_graph_error(graph), "twin") != NULL, journaled == 2);
		dgr_graph_free(graph);
	}
}

static void test_size_is_limited(void **state)
{
	struct dgr_graph *graph = graph_of(2, NULL, NULL);
	int edges = 0, err;

	(void)state;
	while ((err = dgr_graph_require(graph, 1, 0)) == 0 && edges <= DGR_MAX_GRAPH_SIZE)
		edges++;
	assert_int_equal(err, -E2BIG);
	assert_int_equal(edges, DGR_MAX_GRAPH_SIZE);
	dgr_graph_free(graph);
}

static void test_words(void **state)
{
	static const char *const names[] = { "waiting", "running", "succeeded", "failed",
					     "skipped", "blocked", "canceled" };
	static const int64_t odd[] = { 0, 1, DGR_PENDING, INT64_MAX, -4096, INT32_MIN };

	(void)state;
	assert_string_equal(dgr_version(), DGR_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(dgr_state_name(i), names[i]);
	for (size_t i = 0; i < ARRAY_SIZE(odd); i++)
		assert_non_null(dgr_strerror(odd[i]));
	assert_string_equal(dgr_strerror(-ENOENT), strerror(ENOENT));
	assert_non_null(strstr(dgr_strerror(DGR_FAILED), "fail"));
	assert_string_not_equal(dgr_strerror(DGR_ORPHANED), strerror(-DGR_ORPHANED));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_unknown_ids_and_null_handles),
		GUARDED(test_values_out_of_range),
		GUARDED(test_sealed_graph_is_immutable),
		GUARDED(test_ids_names_and_arguments),
		GUARDED(test_cycle_through_any_clause),
		GUARDED(test_cycle_through_a_wave),
		GUARDED(test_long_cycle_is_named),
		EMBEDDED(test_refused_graph_stays_open),
		EMBEDDED(test_a_refusal_leaves_no_batches_behind),
		GUARDED(test_journaled_names_are_unique),
		GUARDED(test_size_is_limited),
		GUARDED(test_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
