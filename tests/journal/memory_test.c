/*
 * Every allocation of a journaled run fails in turn, from the opening on. The call or the run must
 * say so, and the journal must still be right. The link wraps the allocator.
 */
#include "support/journals.h"

static atomic_int countdown;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

static bool is_doomed(void)
{
	return countdown > 0 && --countdown == 0;
}

void *__wrap_malloc(size_t size)
{
	return is_doomed() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return is_doomed() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
	return is_doomed() ? NULL : __real_realloc(memory, size);
}

static int64_t emit(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_emit(task, "event");
}

static int open_and_run(struct dgr_executor *executor, struct dgr_graph *graph, const char *path)
{
	struct dgr_journal *journal;
	struct dgr_run *run;
	int err = dgr_journal_open(path, NULL, &journal);

	if (err)
		return err;
	err = dgr_run_start(executor, graph, OPTS(run, .journal = journal), &run);
	dgr_journal_free(journal);
	return err ? err : finish_run(run);
}

/* Return: whether the run made @nth allocations. */
static bool try_failing(struct dgr_executor *executor, bool resuming, int nth)
{
	struct play *play = journaled_play("mount>parent>!work~+umount mount~umount");
	struct play *children = journaled_play("x>y");
	int emitter = add_journaled(play->graph, "emitter", emit, NULL);
	char *path = journal_path_new();

	assert_ok(dgr_graph_may_emit(play->graph, emitter, "event"));
	assert_ok(dgr_graph_seal(children->graph));
	assert_ok(dgr_graph_seal(play->graph));
	play_part(play, "parent")->children = children->graph;
	if (resuming)
		assert_int_equal(open_and_run(executor, play->graph, path), DGR_FAILED);
	countdown = nth;

	int status = open_and_run(executor, play->graph, path);
	bool reached = atomic_exchange(&countdown, 0) == 0;

	assert_true(status == DGR_FAILED || (reached && status == -ENOMEM));

	/* Whatever was lost, the work is next done on a mount, and only after its children. */
	struct part *mount = play_part(play, "mount"), *umount = play_part(play, "umount");
	int unmounted = umount->began;

	assert_int_equal(open_and_run(executor, play->graph, path), DGR_FAILED);
	assert_true(mount->began > unmounted);
	assert_true(play_in_order(play, "mount", "work"));
	assert_true(play_part(children, "y")->calls > resuming);
	play_free(play);
	play_free(children);
	journal_path_free(path);
	return reached;
}

static void test_each_allocation_may_fail(void **state)
{
	for (int resuming = 0; resuming < 2; resuming++) {
		int nth = 1;

		while (try_failing(*state, resuming, nth))
			nth++;
		assert_true(nth > 20);
	}
}

static void test_reading_a_missing_note_takes_no_memory(void **state)
{
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);

	(void)state;
	countdown = 1;

	int length = dgr_journal_note(journal, "missing", NULL, 0);

	assert_int_equal(atomic_exchange(&countdown, 0), 1);
	assert_int_equal(length, -ENODATA);
	dgr_journal_free(journal);
	journal_path_free(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_each_allocation_may_fail),
		GUARDED(test_reading_a_missing_note_takes_no_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
