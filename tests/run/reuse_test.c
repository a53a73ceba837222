/* A run's memory goes to the next run at once, so a late look at it is a race that TSan shows. */
#include "support/test.h"

#include <pthread.h>

enum { THREADS = 4, RUNS = 3000, ACTIONS = 16 };

struct load {
	struct dgr_executor *executor;
	struct dgr_graph *graph;
	atomic_int succeeded;
};

static void *run_in_turn(void *arg)
{
	struct load *load = arg;
	struct dgr_run *run;

	for (int i = 0; i < RUNS && !dgr_run_start(load->executor, load->graph, NULL, &run); i++) {
		load->succeeded += dgr_run_wait(run) == 0;
		dgr_run_free(run);
	}
	return NULL;
}

static void test_threads_run_one_graph_again_and_again(void **state)
{
	struct load load = { *state, chain_of(ACTIONS, succeed, NULL), 0 };
	pthread_t threads[THREADS];

	assert_ok(dgr_graph_seal(load.graph));
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_create(&threads[i], NULL, run_in_turn, &load));
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_join(threads[i], NULL));
	assert_int_equal(load.succeeded, THREADS * RUNS);
	dgr_graph_free(load.graph);
}

/* One worker may hear of the stop while another begins the run. */
static void test_a_run_with_a_deadline_is_canceled_as_it_begins(void **state)
{
	struct dgr_graph *graph = graph_of(1, sleep_an_hour, NULL);

	for (int i = 0; i < RUNS; i++) {
		struct dgr_run *run = start_run(*state, graph, OPTS(run, .timeout_ns = HOUR_NS));

		dgr_run_cancel(run);
		assert_int_equal(finish_run(run), -ECANCELED);
	}
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TWO_WORKERS(test_threads_run_one_graph_again_and_again),
		WITH_TWO_WORKERS(test_a_run_with_a_deadline_is_canceled_as_it_begins),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
