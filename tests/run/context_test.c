/* A run's context: for whoever starts runs with data that is not its own. */
#include "support/test.h"

static int64_t count_in_data(struct dgr_task *task, void *arg)
{
	(void)arg;
	return succeed(task, dgr_task_data(task));
}

static void count(void *counter)
{
	succeed(NULL, counter);
}

static void count_done(struct dgr_run *run, int status, void *counter)
{
	(void)run;
	(void)status;
	count(counter);
}

static void test_only_done_and_release_get_the_context(void **state)
{
	struct dgr_graph *graph = graph_of(1, count_in_data, NULL);
	atomic_int data = 0, context = 0;

	assert_ok(finish_run(start_run(*state, graph,
				       OPTS(run, .data = &data, .context = &context,
					    .done = count_done, .release = count))));
	assert_int_equal(data, 1);
	assert_int_equal(context, 2);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = { EMBEDDED(test_only_done_and_release_get_the_context) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
