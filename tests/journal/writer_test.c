/*
 * The writer: group commit, bounded growth, and a rewrite that fails or is killed at each step.
 * The link wraps each back end's submit, through which only the journal passes here.
 */
#include "sched/sched.h"
#include "support/journals.h"

#include <signal.h>
#include <sys/stat.h>

#define SIZE_LIMIT (80 * 1024)
#define REWRITE_STEPS 5 /* clear, create, fill, rename, sync the folder */

static atomic_int writes;
static atomic_int rewrite_step; /* of the first rewrite, from 1 */
static int fail_at, kill_at;
static bool is_disk_slow;
static struct io_op held;

static void resubmit(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	(void)result;
	(void)flags;
	if (!worker_ready(worker_of(io))) {
		op->sqe = held.sqe;
		op->done = held.done;
	}
	io_submit(io, op);
}

/* Put no-ops in the place of a write until the worker is idle, and then let it pass. */
static void hold_write(struct io_op *op)
{
	if (held.done) {
		held.done = NULL;
		return;
	}
	held = *op;
	op->sqe = (struct io_uring_sqe){ .opcode = IORING_OP_NOP, .user_data = held.sqe.user_data };
	op->done = resubmit;
}

static void on_submit(struct io_op *op)
{
	if (is_disk_slow && op->sqe.opcode == IORING_OP_WRITE)
		hold_write(op);
	writes += op->sqe.opcode == IORING_OP_WRITE;
	if (rewrite_step || op->sqe.opcode == IORING_OP_UNLINKAT)
		rewrite_step++;
	if (rewrite_step && rewrite_step == kill_at)
		kill(getpid(), SIGKILL);
	if (rewrite_step && rewrite_step == fail_at)
		op->sqe.fd = -1;
}

WATCH_SUBMISSIONS(on_submit)

/* @count journaled actions side by side. With @failing, one more that fails after them all. */
static struct dgr_graph *wide_graph(int count, atomic_int *calls, bool failing)
{
	struct dgr_graph *graph = new_graph();

	for (int i = 0; i < count; i++) {
		char name[16];

		snprintf(name, sizeof(name), "item%d", i);
		assert_int_equal(dgr_graph_add(graph, name, succeed, calls), i);
		assert_ok(dgr_action_set_journaled(graph, i, NULL, 0));
	}
	if (failing)
		dgr_graph_add(graph, "last", fail_with_eio, NULL);
	for (int i = 0; failing && i < count; i++)
		assert_ok(dgr_graph_require(graph, count, i));
	return graph;
}

static void test_a_wide_graph_shares_its_syncs(void **state)
{
	enum { COUNT = 20000 };
	atomic_int calls = 0;
	struct dgr_graph *failing = wide_graph(COUNT, &calls, true);
	struct dgr_graph *whole = wide_graph(COUNT, &calls, false);
	char *path = journal_path_new();

	writes = 0;
	is_disk_slow = true;
	assert_int_equal(run_journaled(*state, failing, path), DGR_FAILED);
	is_disk_slow = false;
	/* All that commit during a write share the next. So the starts take at most two, as do the
	 * ends, and the close takes one. */
	assert_in_range(writes, 3, 5);
	assert_ok(run_journaled(*state, whole, path));
	assert_int_equal(calls, COUNT);
	/* Closing gave the space back. */
	assert_in_range(size_of(path), 1, 512);
	dgr_graph_free(failing);
	dgr_graph_free(whole);
	journal_path_free(path);
}

static void test_actions_that_are_ready_together_share_a_sync(void **state)
{
	struct dgr_graph *graph = wide_graph(4, NULL, false);
	char *path = journal_path_new();

	writes = 0;
	assert_ok(run_journaled(*state, graph, path));
	assert_int_equal(writes, 3); /* the starts, the ends, and the close */
	dgr_graph_free(graph);
	journal_path_free(path);
}

static struct dgr_graph *churning_graph(atomic_int *calls)
{
	struct dgr_graph *graph = wide_graph(20, calls, true);

	/* These run in every run, and the first five never again. */
	for (int i = 5; i < 20; i++)
		assert_ok(dgr_action_set_cleanup(graph, i));
	return graph;
}

static void test_many_resumes_stay_small_and_lose_nothing(void **state)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = churning_graph(&calls);
	char *path = journal_path_new(), *link = NULL;
	struct dgr_journal *journal = NULL, *second;
	struct stat status;

	assert_true(asprintf(&link, "%s.link", path) > 0);
	write_contents(path, "", 0);
	assert_ok(chmod(path, 0640));
	assert_ok(symlink(path, link));
	for (int runs = 1; runs <= 80; runs++) {
		if (runs % 30 == 1) {
			dgr_journal_free(journal);
			journal = open_journal(link, OPTS(journal, .identity = "kept"));
		}
		assert_int_equal(
			finish_run(start_run(*state, graph, OPTS(run, .journal = journal))),
			DGR_FAILED);
		assert_int_equal(calls, 5 + 15 * runs);
		assert_in_range(size_of(path), 1, SIZE_LIMIT);
		assert_int_equal(dgr_journal_open(path, NULL, &second), -EBUSY);
	}
	dgr_journal_free(journal);
	assert_int_equal(dgr_journal_open(path, NULL, &second), -ESTALE);
	assert_true(lstat(link, &status) == 0 && S_ISLNK(status.st_mode));
	assert_true(stat(path, &status) == 0 && (status.st_mode & ACCESSPERMS) == 0640);
	dgr_graph_free(graph);
	free(link);
	journal_path_free(path);
}

static void test_many_successes_stay_small(void **state)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = wide_graph(40, &calls, false);
	char *path = journal_path_new();

	for (int runs = 1; runs <= 30; runs++) {
		assert_ok(run_journaled(*state, graph, path));
		assert_int_equal(calls, 40 * runs);
		assert_in_range(size_of(path), 1, SIZE_LIMIT);
	}
	dgr_graph_free(graph);
	journal_path_free(path);
}

/* Resume the churning graph until a rewrite has been tried. Return: the last status, negated. */
static int churn(void *path)
{
	struct dgr_executor *executor;
	struct dgr_graph *graph = churning_graph(NULL);
	int status = 0;

	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));
	for (rewrite_step = 0; !rewrite_step;)
		status = run_journaled(executor, graph, path);
	dgr_executor_free(executor);
	dgr_graph_free(graph);
	return -status;
}

static void assert_nothing_was_lost(char *path)
{
	struct dgr_executor *executor;
	atomic_int calls = 0;
	struct dgr_graph *graph = wide_graph(5, &calls, false);

	fail_at = kill_at = 0;
	assert_int_equal(churn(path), -DGR_FAILED);
	assert_in_range(size_of(path), 1, SIZE_LIMIT / 4);
	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));
	assert_ok(run_journaled(executor, graph, path));
	assert_int_equal(calls, 0);
	dgr_executor_free(executor);
	dgr_graph_free(graph);
}

static void test_a_rewrite_may_fail_at_any_step(void **state)
{
	int descriptors = count_descriptors();

	(void)state;
	for (int step = 1; step <= REWRITE_STEPS; step++) {
		char *path = journal_path_new();

		/* Only after the rename is there no way back to the old file. */
		fail_at = step;
		assert_int_equal(churn(path), step < REWRITE_STEPS ? -DGR_FAILED : EBADF);
		assert_nothing_was_lost(path);
		journal_path_free(path);
	}
	assert_int_equal(count_descriptors(), descriptors);
}

static void test_a_rewrite_may_be_killed_at_any_step(void **state)
{
	(void)state;
	for (int step = 1; step <= REWRITE_STEPS; step++) {
		char *path = journal_path_new();

		kill_at = step;
		assert_int_equal(in_child(churn, path), 128 + SIGKILL);
		assert_nothing_was_lost(path);
		journal_path_free(path);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_a_wide_graph_shares_its_syncs),
		EMBEDDED(test_actions_that_are_ready_together_share_a_sync),
		WITH_TWO_WORKERS(test_many_resumes_stay_small_and_lose_nothing),
		WITH_TWO_WORKERS(test_many_successes_stay_small),
		GUARDED(test_a_rewrite_may_fail_at_any_step),
		GUARDED(test_a_rewrite_may_be_killed_at_any_step),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
