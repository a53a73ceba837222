/* What a burst of runs takes, and what is kept of it. The linker routes allocation through here. */
#include "support/workers.h"

#include <malloc.h>

#define RUNS 100000
#define RUN_BYTES 700	      /* with its task */
#define SPARE_BYTES (1 << 20) /* for each worker, and for the graph */

static atomic_long bytes;

static void *count(void *memory)
{
	bytes += (long)malloc_usable_size(memory);
	return memory;
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t items, size_t size);
void *__real_aligned_alloc(size_t align, size_t size);
void *__real_realloc(void *old, size_t size);
void __real_free(void *memory);

void *__wrap_malloc(size_t size)
{
	return count(__real_malloc(size));
}

void *__wrap_calloc(size_t items, size_t size)
{
	return count(__real_calloc(items, size));
}

void *__wrap_aligned_alloc(size_t align, size_t size)
{
	return count(__real_aligned_alloc(align, size));
}

void *__wrap_realloc(void *old, size_t size)
{
	bytes -= (long)malloc_usable_size(old);
	return count(__real_realloc(old, size));
}

void __wrap_free(void *memory)
{
	bytes -= (long)malloc_usable_size(memory);
	__real_free(memory);
}

static void test_burst_is_small_and_is_given_back(void **state)
{
	static struct dgr_run *runs[RUNS];
	atomic_int waits = 0;
	struct dgr_graph *graph = graph_of(1, sleep_an_hour, &waits);
	long before = bytes, spare = (count_workers(*state) + 1L) * SPARE_BYTES;

	/* By the thousand, so that the peak does not depend on how long the queues get. */
	for (int i = 0; i < RUNS; i++) {
		runs[i] = start_run(*state, graph, NULL);
		wait_for_count(&waits, (i + 1) / 1000 * 1000);
	}
	long peak = bytes - before;

	for (int i = 0; i < RUNS; i++)
		dgr_run_free(runs[i]);
	pump_until(*state, counters_of(*state).runs_finished == RUNS);
	for (int naps = 0; naps < 1000 && bytes - before > spare; naps++)
		nap(10 * DGR_MS);
	long kept = bytes - before;

	/* Only now, since a graph may keep memory for its next run. */
	dgr_graph_free(graph);
	print_message("%ld bytes a run, and %ld kept\n", peak / RUNS, kept);
	assert_true(kept <= spare);
	assert_in_range(peak / RUNS, 1, RUN_BYTES);
}

/* Neither worker ever sleeps: one spins, and the other is stepped without its descriptor. */
static void test_a_worker_that_stays_awake_shrinks_its_queue(void **state)
{
	struct dgr_executor *executor =
		executor_with(state, OPTS(executor, .spin_ns = DGR_FOREVER));
	long before = bytes;

	assert_ok(finish_run(start_once(executor, graph_of(RUNS, succeed, NULL), NULL)));
	for (int naps = 0; naps < 1000 && bytes - before > SPARE_BYTES; naps++) {
		dgr_executor_step(executor, 0);
		nap(10 * DGR_MS);
	}
	assert_true(bytes - before <= SPARE_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_1_2_AND_8_WORKERS(test_burst_is_small_and_is_given_back),
		EMBEDDED(test_a_worker_that_stays_awake_shrinks_its_queue),
		WITH_ONE_WORKER(test_a_worker_that_stays_awake_shrinks_its_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
