/* I/O overlaps computing: a write is not left unsent behind a slow sibling, run after run. */
#include "support/transfer.h"
#include "support/workers.h"

#define QUICK_RUNS 300
#define SLOW_RUNS 100

struct scene {
	struct transfer transfer;
	int ends[2];
	uint64_t sibling_ns;
	bool begun; /* the write, in this run */
	int sent_first, held_back;
};

static int64_t begin_write(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	scene->begun = true;
	return write_once(task, &scene->transfer);
}

static int64_t compute(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	(void)task;
	if (!scene->begun || !scene->sibling_ns)
		return 0;
	if (is_readable(scene->ends[0]))
		scene->sent_first++;
	else
		scene->held_back++;
	spin_for(scene->sibling_ns);
	return 0;
}

static int64_t write_or_compute(struct dgr_task *task, void *scene)
{
	return ((struct scene *)scene)->begun ? compute(task, scene) : begin_write(task, scene);
}

/* After many quick runs, the sibling is slow in one run of every @period. */
static int count_held_back(struct dgr_executor *executor, dgr_action_fn *writer,
			   dgr_action_fn *sibling, int period)
{
	struct scene scene = { 0 };
	struct dgr_graph *graph = graph_of(1, writer, &scene);
	char byte = 'x';

	open_pair(scene.ends);
	scene.transfer = (struct transfer){ scene.ends[1], &byte, 1, -1, 0 };
	assert_int_equal(dgr_graph_add(graph, NULL, sibling, &scene), 1);
	for (int i = -QUICK_RUNS; i < SLOW_RUNS; i++) {
		scene.begun = false;
		scene.sibling_ns = i >= 0 && i % period == 0 ? SLOW_NS / 2 : 0;
		assert_ok(finish_run(start_run(executor, graph, NULL)));
		assert_int_equal(read(scene.ends[0], &byte, 1), 1);
	}
	dgr_graph_free(graph);
	close_pair(scene.ends);
	assert_int_equal(scene.sent_first + scene.held_back, SLOW_RUNS / period);
	return scene.held_back;
}

static void test_write_is_sent_before_another_callback(void **state)
{
	block_workers(*state, 1);
	assert_int_equal(count_held_back(*state, begin_write, compute, 1), 0);
	assert_int_equal(count_held_back(*state, begin_write, compute, 20), 0);
}

/* Calls of one function may make a batch, so the first that is slow comes as a surprise. */
static void test_write_is_held_back_once_by_its_own_callback(void **state)
{
	block_workers(*state, 1);
	assert_in_range(count_held_back(*state, write_or_compute, write_or_compute, 1), 0, 1);
	assert_in_range(count_held_back(*state, write_or_compute, write_or_compute, 20), 0, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_1_2_AND_8_WORKERS(test_write_is_sent_before_another_callback),
		WITH_1_2_AND_8_WORKERS(test_write_is_held_back_once_by_its_own_callback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
