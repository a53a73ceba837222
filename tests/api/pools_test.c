/* Pools: the limit, the order of waiters, slots that children share, and slots that come back. */
#include "support/test.h"
#include "support/transfer.h"

/* The executor of @state, with two pools of one: "first", and then "second". */
static struct dgr_executor *with_pools(void **state)
{
	assert_ok(dgr_executor_add_pool(*state, "first", 1));
	assert_ok(dgr_executor_add_pool(*state, "second", 1));
	return *state;
}

/* A play in which every action names @pool. */
static struct play *pooled(const char *text, const char *pool)
{
	struct play *play = play_new(text);

	for (int id = 0; id < dgr_graph_size(play->graph); id++)
		assert_ok(dgr_action_add_pool(play->graph, id, pool));
	return play;
}

/* Take the slot of @pool, until let_go(). */
static struct play *hold(struct dgr_executor *executor, const char *pool)
{
	struct play *play = pooled("@holder", pool);

	play_start(play, executor, NULL);
	play_await(play, "holder");
	return play;
}

/* Let the one worker do all that it can, so that whatever is ready waits for its pool. */
static void settle(struct dgr_executor *executor)
{
	do
		assert_ok(run_action(executor, ring_nop, NULL));
	while (counters_of(executor).queued);
}

static void let_go(struct play *holder)
{
	settle(holder->executor);
	play_release(holder, "holder", 0);
	assert_ok(dgr_run_wait(holder->run));
	play_free(holder);
}

static void test_adding_pools(void **state)
{
	char name[24];

	for (int again = 0; again < 2; again++) {
		for (int i = 0; i < 200; i++) {
			snprintf(name, sizeof(name), "pool %d", i);
			assert_int_equal(dgr_executor_add_pool(*state, name, UINT32_MAX - i),
					 again ? -EEXIST : 0);
		}
	}
	assert_int_equal(dgr_executor_add_pool(*state, "empty", 0), -EINVAL);
	assert_int_equal(dgr_executor_add_pool(*state, NULL, 1), -EINVAL);
}

struct gauge {
	atomic_int inside, entered;
	int limit;
};

static int64_t leave(struct dgr_task *task, int64_t result, void *arg)
{
	struct gauge *gauge = arg;

	if (gauge->entered < gauge->limit) { /* the limit is reached, too */
		dgr_task_then(task, leave, gauge);
		return dgr_task_sleep(task, 50 * DGR_US);
	}
	gauge->inside--;
	return result;
}

static int64_t enter(struct dgr_task *task, void *arg)
{
	struct gauge *gauge = arg;

	gauge->entered++;
	if (++gauge->inside > gauge->limit)
		return -EOVERFLOW;
	dgr_task_then(task, leave, gauge);
	return ring_nop(task, NULL);
}

static void test_limit_holds_across_runs(void **state)
{
	struct gauge gauge = { .limit = 3 };
	struct dgr_graph *graph = graph_of(50, enter, &gauge);
	struct dgr_run *runs[20];

	assert_ok(dgr_executor_add_pool(*state, "three", 3));
	for (int i = 0; i < 2 * 50; i++) /* naming a pool twice takes one slot */
		assert_ok(dgr_action_add_pool(graph, i / 2, "three"));
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		runs[i] = start_run(*state, graph, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		assert_ok(finish_run(runs[i]));
	assert_int_equal(gauge.entered, 20 * 50);
	dgr_graph_free(graph);
}

static void test_all_pools_or_none(void **state)
{
	struct dgr_executor *executor = with_pools(state);

	for (int row = 0; row < 2; row++) {
		const char *taken = row ? "first" : "second", *spare = row ? "second" : "first";
		struct play *holder = hold(executor, taken), *both = pooled("A", spare);

		assert_ok(dgr_action_add_pool(both->graph, 0, taken));
		play_start(both, executor, NULL);
		settle(executor);
		struct play *second_holder = hold(executor, spare);

		let_go(holder);
		settle(executor);
		assert_states(both, "waiting A");
		let_go(second_holder);
		assert_ok(dgr_run_wait(both->run));
		play_free(both);
	}
}

static int64_t take_ticket(struct dgr_task *task, void *tickets)
{
	(void)task;
	return ++*(atomic_int *)tickets;
}

static void test_waiters_go_by_urgency_then_age(void **state)
{
	static const int turns[] = { 3, 1, 4, 2, 5 };
	struct play *holder = hold(with_pools(state), "first");
	atomic_int tickets = 0;
	struct dgr_graph *graph = graph_of(1, take_ticket, &tickets);
	struct dgr_run *runs[ARRAY_SIZE(turns)];

	assert_ok(dgr_action_add_pool(graph, 0, "first"));
	assert_ok(dgr_graph_set_external(graph, "go"));
	assert_ok(dgr_graph_want(graph, 0, "go"));
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		runs[i] = start_run(*state, graph, OPTS(run, .flags = i % 2 ? DGR_RUN_URGENT : 0));
	for (size_t i = ARRAY_SIZE(runs); i--;) { /* the youngest comes to the pool first */
		assert_ok(dgr_run_signal(runs[i], "go"));
		settle(*state);
	}
	let_go(holder);
	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		assert_int_equal(finish_action(runs[i]), turns[i]);
	dgr_graph_free(graph);
}

/* The second action of an older or an urgent run is ready at the moment that the slot frees. */
static void test_a_successor_competes_for_the_slot_that_it_follows(void **state)
{
	with_pools(state);
	for (int urgent = 0; urgent < 2; urgent++) {
		struct play *chain = pooled("@A>@B", "first"), *waiter = pooled("C", "first");

		play_start(chain, *state, OPTS(run, .flags = urgent ? DGR_RUN_URGENT : 0));
		play_await(chain, "A");
		play_start(waiter, *state, NULL);
		settle(*state);
		play_release(chain, "A", 0);
		play_await(chain, "B");
		assert_states(waiter, "waiting C");
		play_release(chain, "B", 0);
		assert_ok(dgr_run_wait(chain->run));
		assert_ok(dgr_run_wait(waiter->run));
		play_free(chain);
		play_free(waiter);
	}
}

static void test_children_have_the_urgency_and_age_of_their_top_level_run(void **state)
{
	struct play *holder = hold(with_pools(state), "first");
	atomic_int tickets = 0;
	struct dgr_graph *leaf = graph_of(1, take_ticket, &tickets);
	struct dgr_graph *parent = graph_of(1, run_children, leaf);

	assert_ok(dgr_action_add_pool(leaf, 0, "first"));
	assert_ok(dgr_graph_seal(leaf));
	struct dgr_run *older = start_run(*state, parent, NULL);
	struct dgr_run *plain = start_run(*state, leaf, NULL);
	struct dgr_run *urgent = start_run(*state, parent, OPTS(run, .flags = DGR_RUN_URGENT));

	let_go(holder);
	assert_int_equal(finish_action(plain), 3);
	assert_ok(finish_run(older));
	assert_ok(finish_run(urgent));
	dgr_graph_free(parent);
	dgr_graph_free(leaf);
}

static void test_longest_remaining_path_goes_first(void **state)
{
	static const struct {
		uint64_t a, b, c; /* costs; 0 for none, which counts as the mean */
		const char *order;
	} rows[] = {
		{ 0, 0, 0, "BCA" },
		{ 9000, 10, 20, "ABC" }, /* B: 10 and twice the mean of 3,010 */
		{ 10, 10, 9000, "CBA" },
	};
	struct dgr_executor *executor = with_pools(state);

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct play *holder = hold(executor, "first");
		struct play *play = play_new("A B C B>x|y C~z");
		const uint64_t costs[] = { rows[i].a, rows[i].b, rows[i].c };
		const char *order = rows[i].order;

		for (int id = 0; id < 3; id++) {
			assert_ok(dgr_action_add_pool(play->graph, id, "first"));
			if (costs[id])
				assert_ok(dgr_action_set_cost(play->graph, id, costs[id]));
		}
		play_start(play, executor, NULL);
		let_go(holder);
		assert_ok(dgr_run_wait(play->run));
		assert_true(play->parts[order[0] - 'A'].ended < play->parts[order[1] - 'A'].began);
		assert_true(play->parts[order[1] - 'A'].ended < play->parts[order[2] - 'A'].began);
		play_free(play);
	}
}

static void test_descendants_take_turns_at_the_parents_slot(void **state)
{
	struct gauge gauge = { .limit = 1 };
	struct dgr_graph *leaves = graph_of(10, enter, &gauge);
	struct dgr_graph *middle = graph_of(3, run_children, leaves); /* in no pool */
	struct dgr_graph *top = graph_of(1, run_children, middle);

	assert_ok(dgr_executor_add_pool(*state, "wide", 8));
	for (int id = 0; id < 10; id++)
		assert_ok(dgr_action_add_pool(leaves, id, "wide"));
	assert_ok(dgr_action_add_pool(top, 0, "wide"));
	assert_ok(dgr_graph_seal(leaves));
	assert_ok(dgr_graph_seal(middle));
	assert_ok(finish_run(start_run(*state, top, NULL)));
	assert_int_equal(gauge.entered, 30);
	dgr_graph_free(top);
	dgr_graph_free(middle);
	dgr_graph_free(leaves);
}

static void test_parent_keeps_its_slot_while_children_run(void **state)
{
	struct dgr_executor *executor = with_pools(state);
	struct play *play = play_new(""), *children = play_new("@A"), *rival = pooled("B", "first");

	assert_ok(dgr_action_add_pool(play->graph, play_nest(play, "parent", children), "first"));
	play_start(play, executor, NULL);
	play_await(children, "A");
	play_start(rival, executor, OPTS(run, .flags = DGR_RUN_URGENT));
	settle(executor);
	assert_states(rival, "waiting B");
	play_release(children, "A", 0);
	assert_ok(dgr_run_wait(play->run));
	assert_ok(dgr_run_wait(rival->run));
	play_free(rival);
	play_free(play);
}

static void test_children_may_name_only_later_pools(void **state)
{
	struct dgr_executor *executor = with_pools(state);

	for (int earlier = 0; earlier < 2; earlier++) {
		struct play *play = play_new(""), *middle = play_new("");
		struct dgr_report *report = NULL;

		play_nest(middle, "middle", pooled("leaf", earlier ? "first" : "second"));
		assert_ok(dgr_action_add_pool(play->graph, play_nest(play, "top", middle),
					      earlier ? "second" : "first"));
		assert_int_equal(play_run(play, executor, NULL), earlier ? DGR_FAILED : 0);
		assert_ok(dgr_report_new(play->run, &report));
		assert_int_equal(dgr_report_entry(report, 2)->record.result,
				 earlier ? -EDEADLK : 0);
		dgr_report_free(report);
		play_free(play);
	}
}

static void test_stop_takes_waiters_out_of_the_queue(void **state)
{
	struct play *holder = hold(with_pools(state), "first");
	struct play *play = pooled("A B +C", "first");

	play_start(play, *state, NULL);
	settle(*state);
	dgr_run_cancel(play->run);
	play_await_state(play, "A", DGR_STATE_CANCELED);
	play_await_state(play, "B", DGR_STATE_CANCELED);
	let_go(holder);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_states(play, "succeeded C, canceled A B");
	play_free(play);
}

static void test_waiting_for_a_slot_is_not_part_of_the_timeout(void **state)
{
	struct play *holder = hold(with_pools(state), "first");
	struct play *play = pooled("A", "first");

	assert_ok(dgr_action_set_timeout(play->graph, 0, DGR_MS));
	play_start(play, *state, NULL);
	settle(*state);
	nap(3 * DGR_MS);
	let_go(holder);
	assert_ok(dgr_run_wait(play->run));
	play_free(play);
}

static void test_slots_come_back(void **state)
{
	enum { FAILURE, TIMEOUT, CANCEL, FREE, BACK_OFF, WAYS };
	struct dgr_executor *executor = with_pools(state);

	for (int way = 0; way < WAYS; way++) {
		struct play *play =
			pooled(way == FAILURE || way == BACK_OFF ? "!A>B" : "@A>B", "first");

		assert_ok(dgr_action_add_pool(play->graph, 0, "second"));
		assert_ok(dgr_action_set_timeout(play->graph, 0, way == TIMEOUT ? DGR_MS : 0));
		assert_ok(dgr_action_set_retry(
			play->graph, 0,
			OPTS(retry, .attempts = way == BACK_OFF ? 2 : 1, .delay_ns = HOUR_NS)));
		play_start(play, executor, NULL);
		play_await(play, "A");
		if (way == CANCEL)
			dgr_run_cancel(play->run);
		if (way == FREE) {
			dgr_run_free(play->run);
			play->run = NULL;
		}
		let_go(hold(executor, "first"));
		let_go(hold(executor, "second"));
		dgr_run_cancel(play->run);
		dgr_run_wait(play->run);
		play_free(play);
	}
}

static int64_t wait_for_eagain(struct dgr_task *task, void *arg)
{
	(void)arg;
	dgr_token_complete(dgr_task_token(task), -EAGAIN);
	return DGR_PENDING;
}

/* A full pool refuses with -EAGAIN too, and the two tasks have the same memory. */
static void test_an_earlier_tasks_error_is_no_refusal(void **state)
{
	struct dgr_executor *executor = with_pools(state);
	struct play *play = play_new("A B");

	assert_ok(dgr_action_add_pool(play->graph, play_id(play, "B"), "first"));
	assert_int_equal(run_action(executor, wait_for_eagain, NULL), -EAGAIN);
	assert_ok(play_run(play, executor, NULL));
	play_free(play);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_adding_pools),
		IN_EACH_MODE(test_limit_holds_across_runs),
		IN_EACH_MODE(test_all_pools_or_none),
		EMBEDDED(test_waiters_go_by_urgency_then_age),
		WITH_ONE_WORKER(test_waiters_go_by_urgency_then_age),
		EMBEDDED(test_a_successor_competes_for_the_slot_that_it_follows),
		WITH_ONE_WORKER(test_a_successor_competes_for_the_slot_that_it_follows),
		EMBEDDED(test_children_have_the_urgency_and_age_of_their_top_level_run),
		EMBEDDED(test_longest_remaining_path_goes_first),
		WITH_ONE_WORKER(test_longest_remaining_path_goes_first),
		IN_EACH_MODE(test_descendants_take_turns_at_the_parents_slot),
		IN_EACH_MODE(test_parent_keeps_its_slot_while_children_run),
		IN_EACH_MODE(test_children_may_name_only_later_pools),
		IN_EACH_MODE(test_stop_takes_waiters_out_of_the_queue),
		IN_EACH_MODE(test_waiting_for_a_slot_is_not_part_of_the_timeout),
		IN_EACH_MODE(test_slots_come_back),
		IN_EACH_MODE(test_an_earlier_tasks_error_is_no_refusal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
