/*
 * Whatever fails during a run, the run ends, each action ends once and in order, and one that was
 * hit says why. The same graph then runs cleanly on the same executor.
 */
#include "inject/sweep.h"
#include "support/journals.h"
#include "support/transfer.h"

/* More than a ready queue holds at first, even once it has doubled. */
#define CROWD 2500

static struct dgr_run *insist_on_run(struct dgr_executor *executor, struct dgr_graph *graph,
				     const struct dgr_run_opts *opts)
{
	struct dgr_run *run = NULL;

	INSIST(dgr_run_start(executor, graph, opts, &run));
	return run;
}

/* Only an injected error may fail an action that has no children, and the status must show it. */
static void check_outcome(struct dgr_run *run, int status)
{
	struct dgr_report *report = NULL;
	const struct dgr_entry *entry;

	stop_failing();
	assert_ok(dgr_report_new(run, &report));
	for (int i = 0; (entry = dgr_report_entry(report, i)); i++) {
		assert_true(entry->record.state > DGR_STATE_RUNNING);
		if (entry->record.state == DGR_STATE_FAILED && entry->record.result != DGR_FAILED)
			assert_injected(entry->record.result);
	}
	if (!was_injected(status))
		assert_int_equal(status, dgr_report_totals(report)->states[DGR_STATE_FAILED]
						 ? DGR_FAILED
						 : 0);
	dgr_report_free(report);
	dgr_run_free(run);
}

/* Run @graph through the failure, and again after it. Return: the first status. */
static int run_twice(struct dgr_executor *executor, struct dgr_graph *graph,
		     const struct dgr_run_opts *opts)
{
	assert_ok(dgr_graph_seal(graph));
	start_failing();

	struct dgr_run *run = insist_on_run(executor, graph, opts);
	int status = dgr_run_wait(run);

	check_outcome(run, status);
	assert_ok(finish_run(start_run(executor, graph, opts)));
	dgr_graph_free(graph);
	return status;
}

static int64_t use_memory(struct dgr_task *task, void *arg)
{
	(void)arg;
	for (size_t size = 100; size <= 100000; size *= 10)
		if (!dgr_task_alloc(task, size))
			return -ENOMEM;
	return ring_nop(task, NULL);
}

static int64_t use_token(struct dgr_task *task, void *arg)
{
	(void)arg;
	dgr_token_complete(dgr_task_token(task), 0);
	return DGR_PENDING;
}

static int64_t fail_at_first(struct dgr_task *task, void *arg)
{
	return dgr_task_attempt(task) == 1 ? -ENOMEM : ring_nop(task, arg);
}

static void every_kind_of_wait(struct dgr_executor *executor)
{
	static dgr_action_fn *const kinds[] = { ring_nop,  sleep_briefly, succeed_aside, use_memory,
						use_token, fail_at_first, succeed_aside, NULL };
	struct dgr_graph *graph = new_graph();

	for (int id = 0; id < 2 * (int)ARRAY_SIZE(kinds); id++) {
		dgr_action_fn *fn = kinds[id / 2];

		assert_int_equal(dgr_graph_add(graph, NULL, fn, NULL), id);
		if (id % 2 || fn == fail_at_first) {
			assert_ok(dgr_action_set_retry(graph, id, OPTS(retry, .attempts = 2)));
			assert_ok(dgr_action_set_timeout(graph, id, HOUR_NS));
		}
	}
	run_twice(executor, graph, OPTS(run, .timeout_ns = HOUR_NS));
}

static void children_in_pools(struct dgr_executor *executor)
{
	struct dgr_graph *leaves = graph_of(2, ring_nop, NULL);
	struct dgr_graph *middle = graph_of(2, run_children, leaves);
	struct dgr_graph *top = graph_of(2, run_children, middle);

	assert_ok(dgr_executor_add_pool(executor, "outer", 1));
	assert_ok(dgr_executor_add_pool(executor, "inner", 1));
	for (int id = 0; id < 2; id++) {
		assert_ok(dgr_action_add_pool(top, id, "outer"));
		assert_ok(dgr_action_add_pool(middle, id, id ? "outer" : "inner"));
		assert_ok(dgr_action_add_pool(leaves, id, "inner"));
	}
	assert_ok(dgr_action_set_retry(top, 1, OPTS(retry, .attempts = 2)));
	assert_ok(dgr_graph_seal(leaves));
	assert_ok(dgr_graph_seal(middle));
	run_twice(executor, top, OPTS(run, .flags = DGR_RUN_TIMED));
	dgr_graph_free(middle);
	dgr_graph_free(leaves);
}

/* The first action releases the crowd, and the last waits for it. */
static int64_t take_turn(struct dgr_task *task, void *calls)
{
	int id = dgr_task_action(task);

	for (int earlier = 0; earlier < (id == CROWD - 1 ? id : !!id); earlier++)
		if (dgr_task_result(task, earlier) != earlier)
			return -EPROTO;
	++*(atomic_int *)calls;
	return id;
}

static void release_a_crowd(struct dgr_executor *executor, uint64_t flags)
{
	atomic_int calls = 0;
	struct dgr_graph *graph = graph_of(CROWD, take_turn, &calls);

	for (int id = 1; id < CROWD - 1; id++) {
		assert_ok(dgr_graph_require(graph, id, 0));
		assert_ok(dgr_graph_require(graph, CROWD - 1, id));
	}
	if (run_twice(executor, graph, OPTS(run, .flags = flags)) == 0)
		assert_int_equal(calls, 2 * CROWD);
}

static void a_crowd_of_actions(struct dgr_executor *executor)
{
	release_a_crowd(executor, 0);
}

static void an_urgent_timed_crowd(struct dgr_executor *executor)
{
	release_a_crowd(executor, DGR_RUN_URGENT | DGR_RUN_TIMED);
}

/* Here it is whole runs that find the ready queue full. */
static void a_crowd_of_runs(struct dgr_executor *executor)
{
	struct dgr_graph *graph = graph_of(2, succeed, NULL);
	atomic_int done = 0;

	assert_ok(dgr_graph_seal(graph));
	for (int i = 0; i < CROWD; i++)
		assert_ok(dgr_run_start(executor, graph,
					OPTS(run, .data = &done, .done = tally_done), NULL));
	start_failing();
	while (dgr_executor_step(executor, 0) > 0)
		continue;
	assert_int_equal(done, CROWD);
	dgr_graph_free(graph);
}

static void a_stop_needs_nothing(struct dgr_executor *executor)
{
	struct dgr_graph *graph = graph_of(4, sleep_an_hour, NULL);
	atomic_int released = 0;

	assert_ok(dgr_graph_set_external(graph, "go"));
	assert_ok(dgr_graph_want(graph, 3, "go"));
	assert_ok(dgr_graph_seal(graph));
	start_failing();

	struct dgr_run *run = insist_on_run(executor, graph,
					    OPTS(run, .data = &released, .release = tally_release,
						 .orphan_timeout_ns = HOUR_NS));
	int fd = INSIST(dgr_run_fd(run));

	assert_ok(dgr_run_signal(run, "go"));
	while (dgr_run_state(run, 3) == DGR_STATE_WAITING)
		if (dgr_executor_step(executor, 0) < 0)
			nap(50 * DGR_US);
	dgr_run_cancel(run);

	int status = dgr_run_wait(run);

	assert_true(status == -ECANCELED || (status == DGR_FAILED && first_failure()));
	while (!is_readable(fd))
		nap(50 * DGR_US);
	dgr_run_free(run);
	wait_for_count(&released, 1);
	dgr_graph_free(graph);
}

struct errand {
	char text[8];
	struct dgr_capture capture;
	struct dgr_error error;
};

static int64_t judge_errand(struct dgr_task *task, int64_t result, void *arg)
{
	const struct errand *errand = arg;

	(void)task;
	if (result < 0)
		return strstr(errand->error.text, dgr_strerror(result)) ? result : -EPROTO;
	return strcmp(errand->text, "said\n") == 0 ? 0 : -EPROTO;
}

static int64_t run_errand(struct dgr_task *task, void *arg)
{
	struct errand *errand = dgr_task_alloc(task, sizeof(*errand));

	(void)arg;
	if (!errand)
		return -ENOMEM;
	errand->capture = (struct dgr_capture){ .buffer = errand->text, .capacity = 7 };
	dgr_task_then(task, judge_errand, errand);
	return dgr_task_process(
		task, OPTS(process, .argv = (const char *[]){ "echo", "said", NULL }, .dir = "/",
			   .capture_stdout = &errand->capture, .error = &errand->error));
}

static void processes(struct dgr_executor *executor)
{
	run_twice(executor, graph_of(2, run_errand, NULL), NULL);
}

/* What was journaled as done is not done again, and nothing else is taken for done. */
static void a_journaled_run(struct dgr_executor *executor)
{
	struct play *play = journaled_play("A>parent>!B"), *children = journaled_play("x>y");
	struct part *last = play_part(play, "B");
	char *path = journal_path_new();
	struct dgr_journal *journal = open_journal(path, NULL);

	play_part(play, "parent")->children = children->graph;
	assert_ok(dgr_graph_seal(children->graph));
	assert_ok(dgr_graph_seal(play->graph));
	start_failing();

	int status =
		finish_run(insist_on_run(executor, play->graph, OPTS(run, .journal = journal)));
	bool reached_last = last->calls;

	assert_true(status == DGR_FAILED || was_injected(status));
	dgr_journal_free(journal);
	stop_failing();
	last->mark = '\0';
	assert_ok(run_journaled(executor, play->graph, path));
	assert_int_equal(last->calls, 1 + reached_last);
	assert_in_range(play_part(children, "y")->calls, 1, reached_last ? 1 : 2);
	play_free(play);
	play_free(children);
	journal_path_free(path);
}

/* Enough keys for the inbox's tables to grow. */
#define KEYS 24

struct tally {
	struct dgr_graph *graph;
	atomic_int outcomes, retries, releases, strange;
};

static int prepare_item(struct dgr_item *item, void *arg)
{
	(void)item, (void)arg;
	return 0;
}

static int start_item(struct dgr_item *item, void *arg)
{
	return dgr_item_run(item, ((struct tally *)arg)->graph, NULL);
}

static void note_outcome(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct tally *tally = arg;
	int64_t cause = status == DGR_FAILED ? dgr_run_result(run, 0) : status;

	tally->outcomes++;
	tally->strange += cause && !was_injected(cause) && cause != DGR_DROPPED &&
			  cause != DGR_SUPERSEDED && cause != -ECANCELED;
	if (item->version == 1 && item->attempts == 1)
		tally->retries += dgr_item_retry(item, DGR_US) == 0;
}

static void note_release(struct dgr_item *item, void *arg)
{
	(void)item;
	((struct tally *)arg)->releases++;
}

static void an_inbox(struct dgr_executor *executor)
{
	struct tally tally = { .graph = graph_of(1, ring_nop, NULL) };
	struct dgr_inbox *inbox = NULL;

	assert_ok(dgr_graph_seal(tally.graph));
	start_failing();
	INSIST(dgr_inbox_new(executor,
			     OPTS(inbox, .flags = DGR_INBOX_RECOVER, .prepare = prepare_item,
				  .start = start_item, .outcome = note_outcome,
				  .release = note_release, .arg = &tally),
			     &inbox));
	for (char key = 0; key < KEYS; key++)
		INSIST(dgr_inbox_post(inbox, &key, 1, key % 8, DGR_ITEM_ADD, NULL));
	INSIST(dgr_inbox_recover(inbox, "\2", 1, 2, NULL));
	INSIST(dgr_inbox_terminate(inbox, "\3", 1));
	INSIST(dgr_inbox_end_recovery(inbox));
	INSIST(dgr_inbox_cancel(inbox, "\4", 1));
	INSIST(dgr_inbox_drain(inbox));
	assert_int_equal(tally.releases, KEYS + 1);
	assert_int_equal(tally.outcomes, KEYS + 1 + tally.retries);
	assert_int_equal(tally.strange, 0);
	dgr_inbox_free(inbox);
	dgr_graph_free(tally.graph);
}

#define QUOTED(name) #name
#define NAME_OF(function) QUOTED(function) /* which may be a macro for another */

static void test_the_scenes_reached_each_call(void **state)
{
	(void)state;
	assert_have_failed((const char *[]){ "pthread_create", "pipe2", "fcntl", NAME_OF(__clone),
					     "eventfd", "io_uring_register", NULL });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SWEEP_EACH_MODE(every_kind_of_wait),
		SWEEP_EACH_MODE(children_in_pools),
		SWEEP_EACH_MODE(a_crowd_of_actions),
		SWEEP_EACH_MODE(an_urgent_timed_crowd),
		SWEEP_ONCE(a_crowd_of_runs),
		SWEEP_EACH_MODE(a_stop_needs_nothing),
		SWEEP_EACH_MODE(processes),
		SWEEP_EACH_MODE(a_journaled_run),
		SWEEP_EACH_MODE(an_inbox),
		cmocka_unit_test(test_the_scenes_reached_each_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
