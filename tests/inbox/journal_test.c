/* A journal for a key: each item opens it anew, so the one before must have let go of its lock. */
#include "support/journals.h"

#define ITEMS 20

struct books {
	char *path;
	struct dgr_graph *graph;
	struct dgr_journal *journal;
	atomic_int firsts;
	int statuses[ITEMS];
};

static int64_t fail_at_odd_versions(struct dgr_task *task, void *arg)
{
	const struct dgr_item *item = dgr_task_data(task);

	(void)arg;
	return item->version % 2 ? -EIO : 0;
}

static int prepare(struct dgr_item *item, void *arg)
{
	struct books *books = arg;

	(void)item;
	return dgr_journal_open(books->path, NULL, &books->journal);
}

static int start(struct dgr_item *item, void *arg)
{
	struct books *books = arg;
	int err = dgr_item_run(item, books->graph, OPTS(run, .journal = books->journal));

	dgr_journal_free(books->journal);
	return err;
}

static void note_status(struct dgr_item *item, struct dgr_run *run, int status, void *books)
{
	(void)run;
	((struct books *)books)->statuses[item->version - 1] = status;
}

static void test_the_next_item_resumes_a_failed_one(void **state)
{
	struct books books = { .path = journal_path_new(), .graph = new_graph() };
	struct dgr_inbox *inbox;

	assert_int_equal(dgr_graph_add(books.graph, "first", succeed, &books.firsts), 0);
	assert_int_equal(dgr_graph_add(books.graph, "second", fail_at_odd_versions, NULL), 1);
	assert_ok(dgr_action_set_journaled(books.graph, 0, "", 0));
	assert_ok(dgr_graph_require(books.graph, 1, 0) ?: dgr_graph_seal(books.graph));
	assert_ok(dgr_inbox_new(*state,
				OPTS(inbox, .prepare = prepare, .start = start,
				     .outcome = note_status, .arg = &books),
				&inbox));
	for (int version = 1; version <= ITEMS; version++)
		assert_ok(dgr_inbox_post(inbox, "key", 3, version, DGR_ITEM_UPDATE, NULL));
	assert_ok(dgr_inbox_drain(inbox));
	for (int i = 0; i < ITEMS; i++)
		assert_int_equal(books.statuses[i], i % 2 ? 0 : DGR_FAILED);
	assert_int_equal(books.firsts, ITEMS / 2);
	dgr_inbox_free(inbox);
	dgr_graph_free(books.graph);
	journal_path_free(books.path);
}

int main(void)
{
	const struct CMUnitTest tests[] = { IN_EACH_MODE(test_the_next_item_resumes_a_failed_one) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
