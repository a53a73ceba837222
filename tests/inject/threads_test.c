/* Worker threads, processes and a journal on rings that misbehave, and then fail for good. */
#include "inject/unreliable.h"
#include "model/plan.h"
#include "support/job.h"
#include "support/journals.h"
#include "support/seeds.h"
#include "support/transfer.h"

#include <fcntl.h>

#define PIECES 4
#define PIECE_SIZE 3000

enum { SEND = PIECES, RECEIVE, PROCESS, SILENCE, CLOSE, PAUSE, ACTIONS };

struct trial {
	char sent[PIECES * PIECE_SIZE], received[PIECES * PIECE_SIZE];
	int file, pair[2], silent[2], doomed;
	struct job job;
	atomic_int successes[ACTIONS];
	char byte;
};

static int64_t count_success(struct dgr_task *task, int64_t result, void *arg)
{
	struct trial *trial = arg;

	if (dgr_task_action(task) == SILENCE && result == -ETIMEDOUT)
		result = 0;
	/* Or the other end would wait for ever on a ring that has yet to notice. */
	if (dgr_task_action(task) == SEND)
		shutdown(trial->pair[0], SHUT_WR);
	trial->successes[dgr_task_action(task)] += result >= 0;
	return result;
}

static int64_t act(struct dgr_task *task, void *arg)
{
	struct trial *t = arg;
	size_t id = dgr_task_action(task);

	dgr_task_then(task, count_success, t);
	switch (id) {
	case SEND:
		return dgr_task_write_all(task, t->pair[0], t->sent, sizeof(t->sent), -1, NULL);
	case RECEIVE:
		return dgr_task_read_all(task, t->pair[1], t->received, sizeof(t->sent), -1, NULL);
	case PROCESS:
		return run_job(task, &t->job);
	case SILENCE:
		dgr_task_timeout(task, 2 * DGR_MS);
		io_uring_prep_recv(dgr_task_sqe(task), t->silent[0], &t->byte, 1, 0);
		return DGR_PENDING;
	case CLOSE:
		io_uring_prep_close(dgr_task_sqe(task), t->doomed);
		t->doomed = -1;
		return DGR_PENDING;
	case PAUSE:
		return dgr_task_sleep(task, DGR_MS);
	default:
		return dgr_task_write_all(task, t->file, t->sent + id * PIECE_SIZE, PIECE_SIZE, -1,
					  NULL);
	}
}

static struct dgr_graph *trial_init(struct trial *trial, const char *folder)
{
	struct dgr_graph *graph = new_graph();

	memset(trial, 0, sizeof(*trial));
	for (size_t i = 0; i < sizeof(trial->sent); i++)
		trial->sent[i] = (char)(i % 251);
	trial->file = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	trial->doomed = open(folder, O_RDONLY | O_CLOEXEC);
	open_pair(trial->pair);
	open_pair(trial->silent);
	job_init(&trial->job, "echo one; echo two");
	for (int id = 0; id < ACTIONS; id++) {
		assert_int_equal(add_journaled(graph, (char[]){ (char)('a' + id), 0 }, act, trial),
				 id);
		if (id && id < PIECES)
			assert_ok(dgr_graph_require(graph, id, id - 1));
	}
	/* A stop may keep SEND from starting, but not once RECEIVE has. */
	assert_ok(dgr_graph_require(graph, RECEIVE, SEND));
	return graph;
}

/* Whatever is said to have succeeded has had its whole effect, and all else has the cause. */
static void check_actions(const struct trial *trial, const struct dgr_run *run)
{
	char stored[sizeof(trial->sent)];
	ssize_t size = pread(trial->file, stored, sizeof(stored), 0);

	assert_memory_equal(stored, trial->sent, size);
	for (int id = 0; id < ACTIONS; id++) {
		if (dgr_run_state(run, id) == DGR_STATE_FAILED)
			assert_int_equal(dgr_run_result(run, id), -EPERM);
		if (dgr_run_state(run, id) != DGR_STATE_SUCCEEDED)
			continue;
		assert_int_equal(trial->successes[id], 1);
		if (id < PIECES)
			assert_true(size >= (id + 1L) * PIECE_SIZE);
		if (id == RECEIVE)
			assert_memory_equal(trial->received, trial->sent, sizeof(trial->sent));
		if (id == PROCESS)
			assert_string_equal(trial->job.out, "one\ntwo\n");
	}
}

static int64_t note_rerun(struct dgr_task *task, void *trial)
{
	((struct trial *)trial)->successes[dgr_task_action(task)]++;
	return 0;
}

/* The journal still opens, and resuming skips nothing that had not succeeded. */
static void resume(struct trial *trial, const char *path)
{
	struct dgr_executor *executor = NULL;
	struct dgr_graph *graph = new_graph();

	unreliable_boot(0);
	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));
	for (int id = 0; id < ACTIONS; id++)
		add_journaled(graph, (char[]){ (char)('a' + id), 0 }, note_rerun, trial);
	assert_ok(run_journaled(executor, graph, path));
	for (int id = 0; id < ACTIONS; id++)
		assert_true(trial->successes[id]);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

static void hold_trial(uint64_t seed, void *fails)
{
	static struct trial trial;
	int descriptors = count_descriptors();
	uint32_t workers = seed % 4;
	char *folder = temp_folder_new(), *path = journal_path_new();
	struct dgr_graph *graph = trial_init(&trial, folder);
	struct dgr_journal *journal = seed % 5 ? open_journal(path, NULL) : NULL;
	struct dgr_executor *executor = NULL;

	unreliable_boot(seed);
	assert_ok(dgr_executor_new(OPTS(executor, .workers = workers, .ring_entries = 1 << seed % 3,
					.flags = workers ? 0 : DGR_EXECUTOR_EMBEDDED),
				   &executor));
	if (fails)
		unreliable_fail_after(4 + random_below(&seed, journal ? 80 : 30));

	struct dgr_run *run = start_run(executor, graph, OPTS(run, .journal = journal));
	int status = dgr_run_wait(run);

	assert_true(!status ||
		    (unreliable_failed_entries() && (status == DGR_FAILED || status == -EPERM)));
	check_actions(&trial, run);
	assert_ok(run_action(executor, sleep_briefly, NULL));
	assert_int_equal(counters_of(executor).in_flight, 0);
	dgr_run_free(run);
	dgr_journal_free(journal);
	dgr_executor_free(executor);
	/* A ring that has failed is not tried again. */
	assert_in_range(unreliable_failed_entries(), 0, workers ?: 1);
	assert_false(has_children());
	if (status)
		resume(&trial, path);

	close(trial.file);
	close(trial.doomed);
	close_pair(trial.pair);
	close_pair(trial.silent);
	dgr_graph_free(graph);
	journal_path_free(path);
	temp_folder_free(folder);
	assert_int_equal(count_descriptors(), descriptors);
}

static void test_passing_faults_do_no_harm(void **state)
{
	(void)state;
	need_io_uring();
	if (try_seeds(1, 60, hold_trial, NULL))
		for (int i = 0; i < UPSET_FAILED_FOR_GOOD; i++)
			if (!upsets[i])
				fail_msg("upset %d never happened", i);
}

static void test_a_ring_fails_for_good(void **state)
{
	need_io_uring();
	if (try_seeds(1, 12, hold_trial, state))
		assert_true(upsets[UPSET_FAILED_FOR_GOOD]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_passing_faults_do_no_harm, guard_setup,
						name_the_seed),
		cmocka_unit_test_setup_teardown(test_a_ring_fails_for_good, guard_setup,
						name_the_seed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
