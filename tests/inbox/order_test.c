/* An open inbox: order, room, coalescing, retries, cancels, and what an item may choose. */
#include "support/desk.h"
#include "support/test.h"

static void test_a_key_is_serial_and_keys_overlap(void **state)
{
	struct desk *desk = desk_new(*state, NULL);
	struct letter *letters = desk->letters;

	desk_send(desk, "@add a, !update a, update a, delete a, @add b");
	await_run(&letters[0]);
	desk_release(&letters[4]);
	await_release(&letters[4]);
	assert_int_equal(letters[1].runs, 0);
	desk_release(&letters[0]);
	assert_fates(desk, "done failed done done done");
	for (int i = 1; i < 4; i++)
		assert_true(letters[i - 1].released < letters[i].began);
	desk_free(desk);
}

static int64_t meet_the_other(struct dgr_task *task, void *arrived)
{
	(void)task;
	meet(arrived, 2);
	return 0;
}

/* Whichever shards they fall in, the second is not stuck behind the first's long callback. */
static void test_long_callbacks_of_two_keys_overlap(void **state)
{
	for (int round = 0; round < 8; round++) {
		struct desk *desk = desk_new(*state, NULL);
		atomic_int arrived = 0;

		dgr_graph_free(desk->graph);
		desk->graph = graph_of(1, meet_the_other, &arrived);
		assert_ok(dgr_graph_seal(desk->graph));
		desk_send(desk, "add a");
		wait_for_count(&arrived, round % 2);
		desk_send(desk, "add b");
		assert_fates(desk, "done done");
		desk_free(desk);
	}
}

static void test_a_full_inbox_refuses_until_a_release(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .capacity = 3));

	desk_send(desk, "@add a, update a, @add b");
	assert_int_equal(desk_try(desk, "add c"), -EAGAIN);
	desk_release(&desk->letters[2]);
	await_release(&desk->letters[2]);
	desk_send(desk, "update a");
	assert_int_equal(desk_try(desk, "add c"), -EAGAIN);
	desk_release(&desk->letters[0]);
	assert_fates(desk, "done done done done");
	desk_free(desk);
}

static void test_an_update_replaces_only_a_waiting_update(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .flags = DGR_INBOX_COALESCE));

	desk_send(desk,
		  "@update a, update a, update a, delete a, add a, update a, update a, update a");
	await_release(&desk->letters[6]);
	desk_release(&desk->letters[0]);
	assert_fates(desk, "done superseded done done done superseded superseded done");
	assert_true(desk->letters[2].released < desk->letters[3].began);
	desk_free(desk);
}

static void retry_twice(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct letter *letter = item->payload;

	(void)arg;
	letter->status = dgr_run_result(run, 0) == -EIO ? status : 0;
	letter->fails = item->attempts < 2;
	if (status)
		dgr_item_retry(item, 5 * DGR_MS);
	letter->outcomes++;
}

static void test_a_retry_waits_for_its_delay(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .outcome = retry_twice));
	uint64_t start_ns = monotonic_ns();
	struct letter *letter = desk_send(desk, "!add a");

	assert_fates(desk, "done");
	assert_int_equal(letter->runs, 3);
	assert_int_equal(letter->outcomes, 3);
	assert_true(monotonic_ns() - start_ns >= 10 * DGR_MS);
	desk_free(desk);
}

static void test_a_newer_item_supersedes_a_retry(void **state)
{
	struct desk *desk = desk_new(*state, NULL);
	struct letter *delayed = desk_send(desk, "*!add a");

	await_outcome(delayed);
	pump(*state);
	desk_send(desk, "update a, *!add b, delete b");
	assert_fates(desk, "superseded done superseded done");
	assert_int_equal(delayed->runs, 1);
	assert_int_equal(delayed->outcomes, 2);
	desk_free(desk);
}

static void test_cancel_reaches_only_the_current_item(void **state)
{
	struct desk *desk = desk_new(*state, NULL);
	struct letter *delayed = desk_send(desk, "*@add a, update a, @add b, *!add c");

	await_run(&desk->letters[0]);
	await_outcome(delayed);
	assert_ok(dgr_inbox_cancel(desk->inbox, "a", 1));
	assert_ok(dgr_inbox_cancel(desk->inbox, "c", 1));
	assert_ok(dgr_inbox_cancel(desk->inbox, "d", 1));
	desk_release(desk_send(desk, "@add d"));
	desk_release(&desk->letters[2]);
	assert_fates(desk, "canceled done done canceled done");
	assert_int_equal(desk->letters[0].outcomes, 1);
	desk_free(desk);
}

static int64_t sleep_at_version_one(struct dgr_task *task, void *arg)
{
	const struct dgr_item *item = dgr_task_data(task);

	(void)arg;
	return item->version == 1 ? sleep_an_hour(task, NULL) : 0;
}

static int start_by_version(struct dgr_item *item, void *arg)
{
	struct desk *desk = arg;
	struct dgr_graph *graph = NULL;
	int err;

	switch (item->version) {
	case 3:
		return 0;
	case 4:
		return -EROFS;
	case 5:
		return dgr_item_run(item, desk->graph, OPTS(run, .release = free));
	default:
		err = dgr_graph_new(&graph)
			      ?: dgr_graph_add(graph, NULL, sleep_at_version_one, NULL);
		err = err ?: dgr_graph_seal(graph);
		err = err
			      ?: dgr_item_run(
					 item, graph,
					 OPTS(run, .timeout_ns = item->version == 1 ? DGR_MS : 0));
		if (!err && dgr_item_run(item, graph, NULL) != -EINVAL)
			abort();
		dgr_graph_free(graph);
		return err;
	}
}

static void test_each_item_chooses_its_run(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .start = start_by_version));

	desk_send(desk, "add a@1, add a@2, add a@3, add a@4, add a@5");
	assert_fates(desk, "ETIMEDOUT done done EROFS EINVAL");
	desk_free(desk);
}

static atomic_int gate;

static int64_t await_gate(struct dgr_task *task, void *arg)
{
	(void)arg;
	((struct letter *)dgr_task_data(task))->runs++;
	wait_for_count(&gate, 1);
	return 0;
}

static int64_t be_stubborn(struct dgr_task *task, void *arg)
{
	return dgr_task_blocking(task, await_gate, arg);
}

static int start_impatiently(struct dgr_item *item, void *desk)
{
	return dgr_item_run(item, ((struct desk *)desk)->graph,
			    OPTS(run, .data = item->payload, .orphan_timeout_ns = DGR_MS));
}

static void test_an_orphan_keeps_its_key_and_payload(void **state)
{
	struct desk *desk = desk_new(*state, OPTS(inbox, .start = start_impatiently));
	struct letter *orphan = &desk->letters[0];

	gate = 0;
	dgr_graph_free(desk->graph);
	desk->graph = graph_of(1, be_stubborn, NULL);
	assert_ok(dgr_graph_seal(desk->graph));
	desk_send(desk, "add a, update a");
	await_run(orphan);
	assert_ok(dgr_inbox_cancel(desk->inbox, "a", 1));
	await_outcome(orphan);
	for (int i = 0; i < 10; i++)
		pump(*state);
	assert_int_equal(orphan->releases + desk->letters[1].runs, 0);
	gate = 1;
	assert_fates(desk, "EOWNERDEAD done");
	desk_free(desk);
}

static int prepare_slowly(struct dgr_item *item, void *arg)
{
	(void)arg;
	if (item->version == 1)
		meet(&gate, 3);
	return item->version == 2 && item->attempts < 3 ? -EBUSY : item->version == 3 ? -EACCES : 0;
}

static void test_preparing_may_block_and_fail(void **state)
{
	struct desk *desk = desk_new(
		*state, OPTS(inbox, .flags = DGR_INBOX_COALESCE, .prepare = prepare_slowly));

	gate = 0;
	desk->retry_ns = 0;

	struct letter *retried = desk_send(desk, "add a@1, add b@1, add c@3, *add d@2");

	pump_until(*state, gate == 2);
	assert_ok(dgr_inbox_cancel(desk->inbox, "b", 1));
	await_release(retried);
	assert_int_equal(retried->outcomes, 3);
	assert_int_equal(desk->letters[0].runs, 0);
	/* A key's messages stay in order, so once an update is replaced the cancel has come. */
	desk_send(desk, "update b, update b");
	await_release(&desk->letters[4]);
	gate++;
	assert_fates(desk, "done canceled EACCES done superseded done");
	desk_free(desk);
}

static int check_key(struct dgr_item *item, void *arg)
{
	(void)arg;
	for (size_t i = 0; i <= item->key_size; i++)
		if (item->key[i])
			return -EBADMSG;
	return item->key_size == item->version ? 0 : -EBADMSG;
}

static void test_keys_are_bytes_of_bounded_size(void **state)
{
	static const char zeros[DGR_MAX_KEY_SIZE + 1];
	static const size_t sizes[] = { 0, 1, 2, 300, DGR_MAX_KEY_SIZE };
	struct desk *desk = desk_new(*state, OPTS(inbox, .start = check_key));

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		assert_ok(dgr_inbox_post(desk->inbox, i ? zeros : NULL, sizes[i], sizes[i],
					 DGR_ITEM_ADD, &desk->letters[desk->count++]));
	assert_int_equal(dgr_inbox_post(desk->inbox, zeros, sizeof(zeros), 0, DGR_ITEM_ADD, NULL),
			 -E2BIG);
	assert_fates(desk, "done done done done done");
	desk_free(desk);
}

static void test_misuse_is_refused(void **state)
{
	struct desk *desk = desk_new(*state, NULL);
	struct dgr_inbox *inbox = NULL;

	assert_int_equal(dgr_inbox_new(*state, NULL, &inbox), -EINVAL);
	assert_int_equal(dgr_inbox_new(NULL, OPTS(inbox, .start = check_key), &inbox), -EINVAL);
	assert_int_equal(dgr_inbox_new(*state, OPTS(inbox, .start = check_key), NULL), -EINVAL);
	assert_int_equal(dgr_inbox_new(*state, OPTS(inbox, .start = check_key, .flags = 8), &inbox),
			 -EINVAL);
	assert_null(inbox);
	assert_int_equal(dgr_inbox_post(NULL, "a", 1, 0, DGR_ITEM_ADD, NULL), -EINVAL);
	assert_int_equal(dgr_inbox_post(desk->inbox, NULL, 1, 0, DGR_ITEM_ADD, NULL), -EINVAL);
	assert_int_equal(dgr_inbox_post(desk->inbox, "a", 1, 0, DGR_ITEM_RESUME, NULL), -EINVAL);
	assert_int_equal(desk_try(desk, "resume a"), -EINVAL);
	assert_int_equal(desk_try(desk, "terminate a"), -EINVAL);
	assert_int_equal(dgr_inbox_drain(NULL), -EINVAL);
	assert_int_equal(dgr_item_run(NULL, desk->graph, NULL), -EINVAL);
	assert_int_equal(dgr_item_retry(NULL, 0), -EINVAL);
	assert_ok(dgr_inbox_end_recovery(desk->inbox));
	dgr_inbox_free(NULL);
	desk_free(desk);
}

struct latecomer {
	struct dgr_graph *graph;
	int runs_refused, retries_refused;
};

static int decline(struct dgr_item *item, void *arg)
{
	(void)item;
	(void)arg;
	return 0;
}

static void run_in_outcome(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct latecomer *late = arg;

	(void)run;
	(void)status;
	late->runs_refused += dgr_item_run(item, late->graph, NULL) == -EINVAL;
}

static void run_and_retry_in_release(struct dgr_item *item, void *arg)
{
	struct latecomer *late = arg;

	late->runs_refused += dgr_item_run(item, late->graph, NULL) == -EINVAL;
	late->retries_refused += dgr_item_retry(item, 0) == -ECANCELED;
}

static void test_a_run_or_retry_that_comes_too_late_is_refused(void **state)
{
	struct latecomer late = { .graph = graph_of(1, succeed, NULL) };
	struct dgr_inbox *inbox;

	assert_ok(dgr_graph_seal(late.graph));
	assert_ok(dgr_inbox_new(*state,
				OPTS(inbox, .start = decline, .outcome = run_in_outcome,
				     .release = run_and_retry_in_release, .arg = &late),
				&inbox));
	assert_ok(dgr_inbox_post(inbox, "a", 1, 0, DGR_ITEM_ADD, NULL));
	assert_ok(dgr_inbox_drain(inbox));
	assert_int_equal(late.runs_refused, 2);
	assert_int_equal(late.retries_refused, 1);
	dgr_inbox_free(inbox);
	dgr_graph_free(late.graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_key_is_serial_and_keys_overlap),
		WITH_TWO_WORKERS(test_long_callbacks_of_two_keys_overlap),
		IN_MODE(test_long_callbacks_of_two_keys_overlap, " (4 workers)", 4),
		IN_EACH_MODE(test_a_full_inbox_refuses_until_a_release),
		IN_EACH_MODE(test_an_update_replaces_only_a_waiting_update),
		IN_EACH_MODE(test_a_retry_waits_for_its_delay),
		IN_EACH_MODE(test_a_newer_item_supersedes_a_retry),
		IN_EACH_MODE(test_cancel_reaches_only_the_current_item),
		IN_EACH_MODE(test_each_item_chooses_its_run),
		IN_EACH_MODE(test_an_orphan_keeps_its_key_and_payload),
		IN_EACH_MODE(test_preparing_may_block_and_fail),
		IN_EACH_MODE(test_keys_are_bytes_of_bounded_size),
		EMBEDDED(test_misuse_is_refused),
		EMBEDDED(test_a_run_or_retry_that_comes_too_late_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
