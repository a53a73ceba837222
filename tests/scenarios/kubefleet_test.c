/* kubefleet's waves: resources of one wave are applied together, and waves one after another. */
#include "support/test.h"

static const struct {
	const char *name;
	int wave;
} resources[] = {
	{ "widgets", 999 },	  { "services", 4 },	 { "namespaces", 0 }, { "roles", 2 },
	{ "secrets", 1 },	  { "apiservices", 5 },	 { "configmaps", 1 }, { "deployments", 4 },
	{ "rolebindings", 3 },	  { "clusterroles", 2 }, { "gadgets", 999 },  { "jobs", 4 },
	{ "priorityclasses", 0 },
};

static const int waves[] = { 0, 1, 2, 3, 4, 5, 999 };

#define COUNT ((int)ARRAY_SIZE(resources))

/* Every resource is held. So is "unordered", which has no wave. */
static struct play *start_applying(struct dgr_executor *executor)
{
	char text[256], *end = text;

	for (int i = 0; i < COUNT; i++)
		end += sprintf(end, "@%s ", resources[i].name);
	stpcpy(end, "@unordered");
	struct play *play = play_new(text);

	for (int i = 0; i < COUNT; i++)
		assert_ok(dgr_action_set_wave(play->graph, i, resources[i].wave));
	play_start(play, executor, NULL);
	play_await(play, "unordered");
	return play;
}

static void await_wave(struct play *play, int wave)
{
	for (int i = 0; i < COUNT; i++)
		if (resources[i].wave == wave)
			play_await(play, resources[i].name);
}

/* All of a wave runs at once, and nothing later starts before the last of it has ended. */
static void apply_wave(struct play *play, int wave, int64_t result)
{
	await_wave(play, wave);
	for (int i = 0; i < COUNT; i++) {
		if (resources[i].wave != wave)
			continue;
		for (int later = 0; later < COUNT; later++)
			if (resources[later].wave > wave)
				assert_int_equal(play->parts[later].began, 0);
		play_release(play, resources[i].name, result);
		pump_until(play->executor, play->parts[i].ended);
	}
}

static int apply_all(struct dgr_executor *executor, int failing_wave)
{
	struct play *play = start_applying(executor);

	for (size_t i = 0; i < ARRAY_SIZE(waves); i++)
		apply_wave(play, waves[i], waves[i] == failing_wave ? -EIO : 0);
	play_release(play, "unordered", 0);
	int status = dgr_run_wait(play->run);

	for (int i = 0; i < COUNT; i++)
		assert_int_equal(dgr_run_state(play->run, i), resources[i].wave == failing_wave
								      ? DGR_STATE_FAILED
								      : DGR_STATE_SUCCEEDED);
	play_free(play);
	return status;
}

static void test_actions_overlap_and_waves_do_not(void **state)
{
	assert_ok(apply_all(*state, -1));
}

static void test_failure_does_not_stop_later_waves(void **state)
{
	assert_int_equal(apply_all(*state, 1), DGR_FAILED);
}

static void test_cancel_stops_later_waves(void **state)
{
	struct play *play = start_applying(*state);

	apply_wave(play, 0, 0);
	await_wave(play, 1);
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded namespaces priorityclasses, "
			    "failed secrets configmaps unordered, "
			    "canceled widgets services roles apiservices deployments rolebindings "
			    "clusterroles gadgets jobs");
	play_free(play);
}

/* With an edge for each pair this would be 2.5 billion edges, far past the limit on a graph. */
static void test_wave_costs_one_barrier(void **state)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = graph_of(100000, succeed, &calls);

	for (int i = 0; i < 100000; i++)
		assert_ok(dgr_action_set_wave(graph, i, i % 2 ? 0 : INT32_MAX));
	assert_ok(finish_run(start_run(*state, graph, NULL)));
	assert_int_equal(calls, 100000);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_actions_overlap_and_waves_do_not),
		IN_EACH_MODE(test_failure_does_not_stop_later_waves),
		IN_EACH_MODE(test_cancel_stops_later_waves),
		IN_EACH_MODE(test_wave_costs_one_barrier),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
