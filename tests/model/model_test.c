/*
 * Random graphs with every feature, a few at a time on shared pools, checked against a model;
 * and random trees of subtasks, against theirs.
 *
 * A seed fixes the graphs, the options and the stops, though not the timing.
 */
#include "model/family.h"
#include "model/trial.h"
#include "support/seeds.h"

#define SEEDS 1200

static struct coverage coverage;
static struct family_coverage families;

static int teardown(void **state)
{
	name_the_seed(state);
	return mode_teardown(state);
}

static void try_seed(uint64_t seed, void *executor)
{
	trials_hold(executor, seed << 32, pump, &coverage);
}

static void test_runs_follow_the_model(void **state)
{
	static uint64_t modes; /* each gets seeds of its own */

	coverage = (struct coverage){ 0 };
	trials_add_pools(*state);
	if (try_seeds(1 + SEEDS * modes++, SEEDS, try_seed, *state))
		coverage_check(&coverage);
}

static void try_family(uint64_t seed, void *executor)
{
	family_hold(executor, seed, NULL, &families);
}

static void test_subtasks_and_channels_follow_the_model(void **state)
{
	static uint64_t modes;

	families = (struct family_coverage){ 0 };
	if (try_seeds(1 + SEEDS * modes++, SEEDS, try_family, *state))
		assert_true(families.succeeded && families.failed && families.canceled &&
			    families.timed_out && families.delivered && families.received &&
			    families.refused);
}

int main(void)
{
	struct CMUnitTest tests[] = { IN_EACH_MODE(test_runs_follow_the_model),
				      IN_EACH_MODE(test_subtasks_and_channels_follow_the_model) };

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		tests[i].teardown_func = teardown;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
