/*
 * Random graphs with every feature, a few at a time on shared pools, checked against a model.
 *
 * A seed fixes the graphs, the options and the stops, though not the timing. A failure names its
 * seed. DAGRING_SEED=N tries that one over and over, and DAGRING_SEEDS=N sets how many tries to
 * make.
 */
#include "model/trial.h"

#include <signal.h>

#define TRIALS 3
#define DEFAULT_SEEDS 1200

__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));

/* Empty unless a seed is being tried. */
static char how_to_replay[64];

static void name_the_seed(void)
{
	if (write(STDERR_FILENO, how_to_replay, strlen(how_to_replay)) < 0)
		_exit(1);
}

static void name_the_seed_and_die(int number)
{
	name_the_seed();
	signal(number, SIG_DFL);
	raise(number);
}

static int teardown(void **state)
{
	name_the_seed();
	return mode_teardown(state);
}

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

static void try_seed(struct dgr_executor *executor, uint64_t random, struct coverage *coverage)
{
	static struct trial trials[TRIALS];
	static atomic_int slots[POOLS];

	for (int i = 0; i < TRIALS; i++)
		trial_start(&trials[i], &random, executor, slots);
	for (int i = 0; i < TRIALS; i++)
		trial_meddle(&trials[i], &random, executor);
	for (int i = 0; i < TRIALS; i++)
		dgr_run_wait(trials[i].run);
	pump_until(executor,
		   counters_of(executor).runs_finished == counters_of(executor).runs_started);
	for (int i = 0; i < TRIALS; i++) {
		trial_check(&trials[i], coverage);
		trial_fini(&trials[i]);
	}
}

static void test_runs_follow_the_model(void **state)
{
	static uint64_t next_seed = 1; /* each mode gets seeds of its own */
	uint64_t only = from_environment("DAGRING_SEED", 0);
	struct coverage coverage = { 0 };

	for (int pool = 0; pool < POOLS; pool++)
		assert_ok(dgr_executor_add_pool(*state, pool_names[pool], pool + 1));
	for (uint64_t left = from_environment("DAGRING_SEEDS", DEFAULT_SEEDS); left; left--) {
		uint64_t seed = only ?: next_seed++;

		snprintf(how_to_replay, sizeof(how_to_replay), "Replay with DAGRING_SEED=%llu\n",
			 (unsigned long long)seed);
		guard_against_hangs();
		try_seed(*state, seed << 32, &coverage);
	}
	how_to_replay[0] = '\0';
	for (int i = DGR_STATE_RUNNING; i <= DGR_STATE_CANCELED; i++) {
		print_message("%d %s\n", coverage.states[i], dgr_state_name(i));
		assert_true(coverage.states[i] > 0 || only || i == DGR_STATE_RUNNING);
	}
}

int main(void)
{
	struct CMUnitTest tests[] = { IN_EACH_MODE(test_runs_follow_the_model) };

	for (size_t i = 0; i < ARRAY_SIZE(tests); i++)
		tests[i].teardown_func = teardown;
	signal(SIGALRM, name_the_seed_and_die);
	signal(SIGTERM, name_the_seed_and_die);
	if (__sanitizer_set_death_callback)
		__sanitizer_set_death_callback(name_the_seed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
