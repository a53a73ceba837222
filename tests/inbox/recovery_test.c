/* Recovery: which held items are replayed, in what order, and when resume actions run. */
#include "support/desk.h"
#include "support/test.h"

#define HELD "add p1, add p2@7, delete p1, add p3@1, update p3@2, add p4@1, add p5@1, delete p6"

static const struct {
	const char *name, *sent, *fates;
	const char *ordered_fates; /* where they differ */
} cases[] = {
	{ "YuniKorn", HELD ", resume p2@7, resume p3@0, resume p6@3, terminate p4",
	  "done dropped done done done dropped done done done done done",
	  "done dropped done done done dropped done dropped done done done" },
	{ "a failed resume", HELD ", !resume p2@7, resume p3@0, resume p6@3, terminate p4",
	  "done done done done done dropped done done failed done done",
	  "done done done done done dropped done dropped failed done done" },
	{ "earlier items", "delete a, add a@7, resume a@7", "dropped dropped done", NULL },
	{ "later items", "add a@6, update a@7, update a@8, resume a@7", "dropped dropped done done",
	  NULL },
	{ "the last match", "add a@7, delete a@8, add a@7, resume a@7",
	  "dropped dropped dropped done", NULL },
	{ "a delete at the version", "delete a@7, resume a@7", "done done", NULL },
	{ "an older version", "add a@6, resume a@7", "done done", "dropped done" },
	{ "listed first", "resume a@7, terminate b, add a@7, delete b", "done dropped dropped",
	  NULL },
	{ "listed twice", "add a@8, resume a@7, resume a@8, terminate a", "done done dropped",
	  NULL },
	{ "terminated first", "add a@7, terminate a, resume a@7", "dropped dropped", NULL },
	{ "nothing listed", "add a, delete a", "done done", NULL },
	{ "nothing at all", "terminate a", "", NULL },
	{ "out of order", "update a@8, add a@6, resume a@7", "done done done",
	  "done dropped done" },
	{ "an older delete", "delete a@6, resume a@7", "done done", "dropped done" },
	{ "begun again", "delete a@7, add a@1, resume a@7", "done done done", NULL },
};

/* Each case is tried with its resume runs over before recovery ends, and with no such wait. */
static void test_what_is_replayed(void **state)
{
	for (size_t i = 0; i < 4 * ARRAY_SIZE(cases); i++) {
		uint32_t ordered = i & 2 ? DGR_INBOX_ORDERED : 0;
		const char *want =
			(ordered ? cases[i / 4].ordered_fates : NULL) ?: cases[i / 4].fates;
		struct desk *desk =
			desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER | ordered));

		desk_send(desk, cases[i / 4].sent);
		for (int wait = 0; wait < 10 && i % 2; wait++)
			pump(*state);
		assert_ok(dgr_inbox_end_recovery(desk->inbox));
		assert_ok(dgr_inbox_drain(desk->inbox));

		const char *fates = desk_fates(desk);

		desk_free(desk);
		if (strcmp(fates, want) != 0)
			fail_msg("%s: got '%s', want '%s'", cases[i / 4].name, fates, want);
	}
}

static void test_held_items_wait_and_take_room(void **state)
{
	struct desk *desk =
		desk_new(*state, OPTS(inbox, .capacity = 2, .flags = DGR_INBOX_RECOVER));

	desk_send(desk, "add a@1, add b@1");
	assert_int_equal(desk_try(desk, "add c"), -EAGAIN);
	await_release(desk_send(desk, "resume a@1"));
	await_release(desk_send(desk, "resume b@2"));
	assert_string_equal(desk_fates(desk), "open open done done");
	assert_int_equal(desk_try(desk, "add c"), -EAGAIN);
	assert_fates(desk, "dropped done done done");
	desk_free(desk);
}

/* With one shard the order across keys shows too. */
static void test_the_replay_is_in_order_and_first(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER));

	desk_send(desk, "add a, add b, add c, add d");
	assert_ok(dgr_inbox_end_recovery(desk->inbox));
	desk_send(desk, "add e, update a");
	assert_fates(desk, "done done done done done done");
	for (int i = 1; i < desk->count; i++)
		assert_true(desk->letters[i - 1].began < desk->letters[i].began);
	desk_free(desk);
}

static void test_an_item_after_recovery_is_never_dropped(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER));

	desk_send(desk, "add a@7, resume a@7, terminate b");
	assert_ok(dgr_inbox_end_recovery(desk->inbox));
	desk_send(desk, "add a@7, add b");
	assert_int_equal(desk_try(desk, "resume c"), -EINVAL);
	assert_fates(desk, "dropped done done done");
	desk_free(desk);
}

static void test_a_slow_resume_decides_when_it_ends(void **state)
{
	struct desk *desk =
		desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER | DGR_INBOX_COALESCE));
	struct letter *letters = desk->letters;

	desk_send(desk, "@resume a@7, add a@6, update a@7, update a@8, @resume b@7, add b@7");
	assert_ok(dgr_inbox_end_recovery(desk->inbox));
	await_release(desk_send(desk, "add c"));
	assert_string_equal(desk_fates(desk), "open open open open open open done");
	desk_release(&letters[0]);
	await_run(&letters[4]);
	assert_ok(dgr_token_complete(letters[4].token, -EIO));
	assert_fates(desk, "done dropped dropped done failed done done");
	assert_true(letters[0].released < letters[3].began);
	desk_free(desk);
}

static void test_a_held_item_takes_over_from_a_failing_resume(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER));

	await_outcome(desk_send(desk, "add a@7, *!resume a@7"));
	assert_fates(desk, "done superseded");
	desk_free(desk);
}

static void test_a_cancel_reaches_a_replayed_item(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER));

	desk_send(desk, "@add a, add b");
	assert_ok(dgr_inbox_cancel(desk->inbox, "b", 1));
	assert_ok(dgr_inbox_end_recovery(desk->inbox));
	assert_ok(dgr_inbox_cancel(desk->inbox, "a", 1));
	assert_fates(desk, "canceled done");
	desk_free(desk);
}

static int64_t fail_once(struct dgr_task *task, void *counter)
{
	succeed(task, counter);
	return dgr_task_attempt(task) == 1 ? -EIO : 0;
}

/* kopf: all resume actions run, with retries and children, once for each recovered key. */
static void test_resume_actions_run_once_for_a_restart(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_RECOVER));
	atomic_int first = 0, always = 0, retried = 0, children = 0;
	struct dgr_graph *child = graph_of(3, succeed, &children);
	struct dgr_graph *graph = new_graph();

	assert_ok(dgr_action_set_resume_only(graph, dgr_graph_add(graph, NULL, succeed, &first)));
	assert_int_equal(dgr_graph_add(graph, NULL, succeed, &always), 1);
	assert_ok(
		dgr_action_set_resume_only(graph, dgr_graph_add(graph, NULL, fail_once, &retried)));
	assert_ok(dgr_action_set_retry(graph, 2, OPTS(retry, .attempts = 2)));
	assert_ok(
		dgr_action_set_resume_only(graph, dgr_graph_add(graph, NULL, run_children, child)));
	assert_ok(dgr_graph_seal(child) ?: dgr_graph_seal(graph));
	dgr_graph_free(desk->graph);
	desk->graph = graph;

	desk_send(desk, "resume a@1, resume a@1, update a@2, add b@1");
	assert_fates(desk, "done dropped done done");
	assert_int_equal(first, 1);
	assert_int_equal(always, 3);
	assert_int_equal(retried, 2);
	assert_int_equal(children, 3);
	desk_free(desk);
	dgr_graph_free(child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_what_is_replayed),
		IN_EACH_MODE(test_held_items_wait_and_take_room),
		EMBEDDED(test_the_replay_is_in_order_and_first),
		WITH_ONE_WORKER(test_the_replay_is_in_order_and_first),
		IN_EACH_MODE(test_an_item_after_recovery_is_never_dropped),
		IN_EACH_MODE(test_a_slow_resume_decides_when_it_ends),
		IN_EACH_MODE(test_a_held_item_takes_over_from_a_failing_resume),
		IN_EACH_MODE(test_a_cancel_reaches_a_replayed_item),
		IN_EACH_MODE(test_resume_actions_run_once_for_a_restart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
