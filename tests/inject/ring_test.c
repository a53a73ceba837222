/* The library on a simulated kernel that misbehaves by a seed, which fixes all that happens. */
#include "inject/race.h"
#include "inject/stream.h"
#include "model/trial.h"
#include "support/seeds.h"

/* In the model's plans, a transfer takes the place of the blocking pool, whose threads obey no
 * seed. */
int64_t __wrap_succeed_aside(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_write_all(task, stream_make()->fd, stream_text, STREAM_SIZE, 0, NULL);
}

/* And what times out is an operation, which takes a cancel to end. */
int64_t __wrap_sleep_an_hour(struct dgr_task *task, void *arg)
{
	struct stream *stream = stream_make();

	(void)arg;
	stream->silent = true;
	io_uring_prep_poll_add(dgr_task_sqe(task), stream->fd, 1);
	return DGR_PENDING;
}

static struct dgr_executor *boot(uint64_t seed)
{
	struct dgr_executor *executor = NULL;

	kernel_boot(seed);

	uint32_t entries = 1U << choose(5);

	assert_ok(dgr_executor_new(OPTS(executor,
					.flags = DGR_EXECUTOR_EMBEDDED | DGR_EXECUTOR_IO_URING,
					.ring_entries = entries, .spin_ns = 2 * DGR_US),
				   &executor));
	return executor;
}

static void try_the_model(uint64_t seed, void *coverage)
{
	struct dgr_executor *executor = boot(seed);

	trials_add_pools(executor);
	trials_hold(executor, seed << 32, kernel_pump, coverage);
	assert_int_equal(counters_of(executor).in_flight, 0);
	dgr_executor_free(executor);
}

static void test_runs_follow_the_model(void **state)
{
	struct coverage coverage = { 0 };

	(void)state;
	if (try_seeds(1, 1000, try_the_model, &coverage))
		coverage_check(&coverage);
}

static void try_races(uint64_t seed, void *arg)
{
	(void)arg;
	races_hold(boot(seed));
}

static void test_each_race_has_one_winner(void **state)
{
	(void)state;
	memset(mishaps, 0, sizeof(mishaps));
	if (!try_seeds(1, 4000, try_races, NULL))
		return;
	for (int i = 0; i < MISHAPS; i++)
		if (!mishaps[i])
			fail_msg("mishap %d never happened", i);
	for (int i = 0; i < FINISHES; i++)
		if (!finishes[i])
			fail_msg("no attempt had finish %d", i);
}

static uint64_t history_of(uint64_t seed)
{
	try_the_model(seed, &(struct coverage){ 0 });

	uint64_t history = kernel_history();

	try_races(seed, NULL);
	return history ^ kernel_history();
}

static void try_twice(uint64_t seed, void *arg)
{
	uint64_t history = history_of(seed);

	*(int *)arg += history != history_of(seed + 1);
	assert_int_equal(history_of(seed), history);
}

static void test_a_seed_replays_exactly(void **state)
{
	int unlike_the_next = 0;

	(void)state;
	try_seeds(1, 50, try_twice, &unlike_the_next);
	assert_true(unlike_the_next > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_runs_follow_the_model, name_the_seed),
		cmocka_unit_test_teardown(test_each_race_has_one_winner, name_the_seed),
		cmocka_unit_test_teardown(test_a_seed_replays_exactly, name_the_seed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
