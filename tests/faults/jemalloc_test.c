/* In a host that has jemalloc, an executor keeps an arena of its own and gives it back. */
#include "support/test.h"
#include "support/transfer.h"

/* Absent where a sanitizer must see the allocations. */
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *value,
				  size_t size);

static unsigned count_arenas(void)
{
	unsigned count = 0;
	size_t size = sizeof(count);

	assert_ok(mallctl("arenas.narenas", &count, &size, NULL, 0));
	return count;
}

/* How many pages an arena has in use; 0 if it has been destroyed. */
static size_t pages_in(unsigned arena)
{
	uint64_t epoch = 1;
	size_t pages = 0, size = sizeof(pages);
	char name[64];

	assert_ok(mallctl("epoch", NULL, NULL, &epoch, sizeof(epoch)));
	snprintf(name, sizeof(name), "stats.arenas.%u.pactive", arena);
	return mallctl(name, &pages, &size, NULL, 0) ? 0 : pages;
}

static void test_executor_has_a_private_arena(void **state)
{
	(void)state;
	if (!mallctl) {
		skip_because("this build has no jemalloc");
		return;
	}
	struct dgr_graph *graph = graph_of(1000, ring_nop, NULL);
	unsigned own = count_arenas();

	for (int i = 0; i < 10; i++) {
		struct dgr_executor *executor = NULL;

		assert_ok(dgr_executor_new(
			OPTS(executor, .flags = i % 2 ? DGR_EXECUTOR_EMBEDDED : 0), &executor));
		struct dgr_run *run = start_run(executor, graph, NULL);

		assert_ok(dgr_run_wait(run));
		assert_int_equal(count_arenas(), own + 1);
		assert_true(pages_in(own) > 0);
		dgr_executor_free(executor);
		assert_int_equal(pages_in(own), 0);

		/* Neither a run nor a graph that outlives the executor was in there. */
		assert_int_equal(dgr_run_state(run, 999), DGR_STATE_SUCCEEDED);
		dgr_run_free(run);
	}
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = { GUARDED(test_executor_has_a_private_arena) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
