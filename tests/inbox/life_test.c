/* Freeing an inbox and its executor in either order, from callbacks, and in a forked child. */
#include "support/desk.h"
#include "support/test.h"

#include <pthread.h>

/* One letter in each place where an item can be. */
static struct desk *busy_desk(struct dgr_executor *executor)
{
	struct desk *desk = desk_new(executor, NULL);
	struct letter *delayed = desk_send(desk, "*@add a, update a, delete a, *!add b");

	await_run(&desk->letters[0]);
	await_outcome(delayed);
	return desk;
}

static struct dgr_executor *take_executor(void **state)
{
	struct dgr_executor *executor = *state;

	*state = NULL;
	return executor;
}

static void test_freeing_the_inbox_releases_everything(void **state)
{
	struct desk *desk = busy_desk(*state);

	dgr_inbox_free(desk->inbox);
	desk->inbox = NULL;
	assert_string_equal(desk_fates(desk), "canceled shutdown shutdown shutdown");
	desk_free(desk);
	assert_int_equal(run_action(*state, succeed, NULL), 0);
	pump_until(*state, counters_of(*state).runs_started == counters_of(*state).runs_finished);
}

static void test_freeing_the_executor_first(void **state)
{
	struct desk *desk = busy_desk(*state);

	dgr_executor_free(take_executor(state));
	for (int i = 0; i < desk->count; i++)
		assert_int_equal(desk->letters[i].releases, 1);
	assert_string_equal(desk_fates(desk), "canceled shutdown shutdown shutdown");
	assert_int_equal(desk_try(desk, "add c"), -ESHUTDOWN);
	assert_int_equal(dgr_inbox_cancel(desk->inbox, "a", 1), -ESHUTDOWN);
	assert_ok(dgr_inbox_end_recovery(desk->inbox));
	assert_int_equal(dgr_inbox_drain(desk->inbox), -ESHUTDOWN);
	desk_free(desk);
}

static void test_freeing_in_recovery_runs_no_held_item(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER));

	await_release(desk_send(desk, "add a@1, add b@1, add c@1, terminate d, resume a@2"));
	await_run(desk_send(desk, "@resume b@1"));
	dgr_inbox_free(desk->inbox);
	desk->inbox = NULL;
	assert_string_equal(desk_fates(desk), "shutdown shutdown shutdown done canceled");
	desk_free(desk);
}

static void test_a_drained_inbox_refuses_posts(void **state)
{
	struct desk *desk = desk_new(*state, NULL);

	desk_send(desk, "add a");
	assert_fates(desk, "done");
	assert_int_equal(desk_try(desk, "add a"), -ESHUTDOWN);
	assert_fates(desk, "done");
	desk_free(desk);
}

static void post_then_free(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct desk *desk = arg;
	struct letter *letter = item->payload;

	(void)run;
	(void)status;
	if (item->version == 0) {
		letter->status =
			dgr_inbox_post(desk->inbox, "a", 1, 1, DGR_ITEM_UPDATE, letter + 1);
	} else {
		letter->status = dgr_inbox_drain(desk->inbox);
		dgr_inbox_free(desk->inbox);
	}
	letter->outcomes++;
}

static void test_callbacks_may_post_and_free(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .outcome = post_then_free));

	desk->letters[1].desk = desk;
	desk_release(desk_send(desk, "@add a"));
	desk->count++;
	await_release(&desk->letters[1]);
	assert_string_equal(desk_fates(desk), "done EDEADLK");
	desk->inbox = NULL;
	desk_free(desk);
}

struct flood {
	struct dgr_inbox *inbox;
	struct dgr_graph *graph;
	atomic_int accepted, released;
};

static int start_flooded(struct dgr_item *item, void *flood)
{
	return dgr_item_run(item, ((struct flood *)flood)->graph, NULL);
}

static void count_release(struct dgr_item *item, void *flood)
{
	(void)item;
	((struct flood *)flood)->released++;
}

static void *post_until_refused(void *arg)
{
	struct flood *flood = arg;

	for (int i = 0, err = 0; err != -ESHUTDOWN; i++) {
		err = dgr_inbox_post(flood->inbox, &i, 1, 0, DGR_ITEM_ADD, NULL);
		flood->accepted += err == 0;
		if (err || i % 8 == 0)
			nap(DGR_US);
	}
	return NULL;
}

static void test_posts_may_race_with_the_end(void **state)
{
	for (int round = 0; round < 40; round++) {
		struct dgr_executor *executor = *state;
		struct flood flood = { .graph = graph_of(1, succeed, NULL) };
		pthread_t thread;

		assert_ok(dgr_graph_seal(flood.graph));
		assert_ok(dgr_inbox_new(executor,
					OPTS(inbox, .start = start_flooded,
					     .release = count_release, .arg = &flood),
					&flood.inbox));
		assert_ok(pthread_create(&thread, NULL, post_until_refused, &flood));
		pump_until(executor, flood.released > round);
		if (round % 2)
			assert_ok(dgr_inbox_drain(flood.inbox));
		else
			executor_with(state, OPTS(executor));

		int released = flood.released;

		assert_ok(pthread_join(thread, NULL));
		assert_int_equal(flood.accepted, released);
		dgr_inbox_free(flood.inbox);
		dgr_graph_free(flood.graph);
	}
}

static int use_in_child(void *arg)
{
	struct desk *desk = arg;

	assert_int_equal(desk_try(desk, "add c"), -ECHILD);
	assert_int_equal(dgr_inbox_drain(desk->inbox), -ECHILD);
	dgr_inbox_free(desk->inbox);
	return 0;
}

static void test_a_forked_child_is_refused(void **state)
{
	struct desk *desk = desk_new(*state, NULL);
	struct letter *letter = desk_send(desk, "@add a");

	assert_ok(in_child(use_in_child, desk));
	desk_release(letter);
	assert_fates(desk, "done");
	desk_free(desk);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_freeing_the_inbox_releases_everything),
		IN_EACH_MODE(test_freeing_the_executor_first),
		IN_EACH_MODE(test_freeing_in_recovery_runs_no_held_item),
		IN_EACH_MODE(test_a_drained_inbox_refuses_posts),
		IN_EACH_MODE(test_callbacks_may_post_and_free),
		IN_EACH_MODE(test_posts_may_race_with_the_end),
		IN_EACH_MODE(test_a_forked_child_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
