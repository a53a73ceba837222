/*
 * Timeouts and orphans, on rgraph's "A>B A>C>D" with stop on error, where C has started and ignores
 * cancellation. A timeout that must pass is short, and one that must not is an hour.
 */
#include "support/test.h"

#define SHORT_NS (10 * DGR_MS)

static const char *const texts[] = { "A>@B A>#C>D", "A|@B A|#C|D" };

static void start(struct play *play, struct dgr_executor *executor, uint64_t timeout_ns,
		  uint64_t orphan_timeout_ns)
{
	play_start(play, executor,
		   OPTS(run, .flags = DGR_RUN_STOP_ON_ERROR, .timeout_ns = timeout_ns,
			.orphan_timeout_ns = orphan_timeout_ns));
}

/* Let an orphan end, and wait until the play is no longer in use. */
static void release_orphan(struct play *play, const char *name)
{
	play_release(play, name, 0);
	pump_until(play->executor, play_part(play, name)->ended);
}

static void test_timeouts_that_do_not_pass(void **state)
{
	for (int row = 0; row < 8; row++) {
		struct play *play = play_new(texts[row & 1]);

		start(play, *state, row & 2 ? HOUR_NS : 0, row & 4 ? 1 : 0);
		play_release(play, "B", 0);
		play_await_state(play, "B", DGR_STATE_SUCCEEDED);
		play_release(play, "C", 0);
		assert_ok(dgr_run_wait(play->run));
		assert_states(play, "succeeded A B C D");
		play_free(play);
	}
}

/*
 * Start a play whose timeout passes after B has ended and while C runs. That is the premise of a
 * row, not its subject, so a machine that is too slow to set it up gets a longer timeout.
 */
static struct play *time_out_during_c(struct dgr_executor *executor, const char *text,
				      uint64_t orphan_timeout_ns)
{
	for (uint64_t timeout_ns = SHORT_NS;; timeout_ns *= 4) {
		struct play *play = play_new(text);
		struct part *c = play_part(play, "C");

		play_part(play, "B")->mark = '\0';
		start(play, executor, timeout_ns, orphan_timeout_ns);
		pump_until(executor, c->told_to_stop || c->ended ||
					     play_state(play, "C") == DGR_STATE_CANCELED);
		if (c->told_to_stop && play_part(play, "B")->ended)
			return play;
		if (c->told_to_stop)
			release_orphan(play, "C");
		pump_until(executor, counters_of(executor).runs_finished ==
					     counters_of(executor).runs_started);
		play_free(play);
	}
}

static void test_timeout_waits_for_the_orphan(void **state)
{
	for (int row = 0; row < 4; row++) {
		struct play *play =
			time_out_during_c(*state, texts[row & 1], row & 2 ? HOUR_NS : 0);

		assert_int_equal(dgr_run_poll(play->run), -EINPROGRESS);
		play_release(play, "C", 0);
		assert_int_equal(dgr_run_wait(play->run), -ETIMEDOUT);
		assert_states(play, "succeeded A B C, canceled D");
		play_free(play);
	}
}

static void test_timeout_then_orphan_timeout(void **state)
{
	for (int row = 0; row < 2; row++) {
		struct play *play = time_out_during_c(*state, texts[row], 10 * SHORT_NS);

		assert_int_equal(dgr_run_wait(play->run), DGR_ORPHANED);
		assert_states(play, "running C, succeeded A B, canceled D");
		release_orphan(play, "C");
		executor_with(state, OPTS(executor));
		assert_states(play, "running C, succeeded A B, canceled D");
		assert_int_equal(dgr_run_poll(play->run), DGR_ORPHANED);
		assert_int_equal(play_part(play, "D")->calls, 0);
		play_free(play);
	}
}

static struct play *fail_b_during_c(struct dgr_executor *executor, const char *text,
				    uint64_t orphan_timeout_ns)
{
	struct play *play = play_new(text);

	start(play, executor, 0, orphan_timeout_ns);
	play_await(play, "C");
	play_release(play, "B", -EIO);
	play_await_ends(play, 2);
	return play;
}

static void test_failure_waits_for_the_orphan(void **state)
{
	for (int row = 0; row < 4; row++) {
		struct play *play = fail_b_during_c(*state, texts[row & 1], row & 2 ? HOUR_NS : 0);

		play_release(play, "C", 0);
		assert_int_equal(dgr_run_wait(play->run), DGR_FAILED);
		assert_states(play, "succeeded A C, failed B, canceled D");
		assert_false(play_part(play, "C")->told_to_stop);
		play_free(play);
	}
}

static void test_failure_then_orphan_timeout(void **state)
{
	for (int row = 0; row < 2; row++) {
		struct play *play = fail_b_during_c(*state, texts[row], SHORT_NS);

		assert_int_equal(dgr_run_wait(play->run), DGR_ORPHANED);
		assert_states(play, "running C, succeeded A, failed B, canceled D");
		release_orphan(play, "C");
		assert_int_equal(play_part(play, "D")->calls, 0);
		play_free(play);
	}
}

struct witness {
	atomic_int ends, releases, moments;
};

static void note_end(struct dgr_run *run, int status, void *witness)
{
	((struct witness *)witness)->ends +=
		status == DGR_ORPHANED && dgr_run_wait(run) == status ? 1 : 100;
}

static void note_release(void *witness)
{
	((struct witness *)witness)->releases++;
}

static void note_moment(enum dgr_moment moment, const struct dgr_record *record, void *witness)
{
	(void)moment, (void)record;
	((struct witness *)witness)->moments++;
}

static void test_nothing_follows_the_orphan_timeout_but_release(void **state)
{
	struct play *play = play_new("#A~+B");
	struct witness witness = { 0 };
	struct dgr_report *report = NULL;

	play_start(play, *state,
		   OPTS(run, .data = &witness, .orphan_timeout_ns = SHORT_NS, .done = note_end,
			.release = note_release, .observer = note_moment));
	play_await(play, "A");
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), DGR_ORPHANED);
	int moments = witness.moments;

	assert_ok(dgr_report_new(play->run, &report));
	assert_int_equal(dgr_report_entry(report, 0)->record.state, DGR_STATE_RUNNING);
	assert_int_equal(dgr_report_entry(report, 1)->record.state, DGR_STATE_CANCELED);
	dgr_report_free(report);
	dgr_run_free(play->run);
	play->run = NULL;
	pump(*state);
	assert_int_equal(witness.releases, 0);

	play_release(play, "A", 0);
	pump_until(*state, witness.releases);
	executor_with(state, OPTS(executor));
	assert_int_equal(witness.ends, 1);
	assert_int_equal(witness.releases, 1);
	assert_int_equal(witness.moments, moments);
	assert_int_equal(play_part(play, "B")->calls, 0);
	play_free(play);
}

static void test_orphan_timeout_interrupts_cleanup(void **state)
{
	struct play *play = play_new("+@A");

	play_start(play, *state, OPTS(run, .orphan_timeout_ns = SHORT_NS));
	play_await(play, "A");
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), DGR_ORPHANED);
	assert_states(play, "running A");
	pump_until(*state, play_part(play, "A")->ended);
	play_free(play);
}

static void test_orphan_keeps_its_pool_slot(void **state)
{
	struct play *orphan = play_new("#A"), *next = play_new("B");

	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	assert_ok(dgr_action_add_pool(orphan->graph, 0, "one"));
	assert_ok(dgr_action_add_pool(next->graph, 0, "one"));
	play_start(orphan, *state, OPTS(run, .orphan_timeout_ns = 1));
	play_await(orphan, "A");
	dgr_run_cancel(orphan->run);
	assert_int_equal(dgr_run_wait(orphan->run), DGR_ORPHANED);

	assert_int_equal(play_run(next, *state, OPTS(run, .timeout_ns = SHORT_NS)), -ETIMEDOUT);
	assert_states(next, "canceled B");
	release_orphan(orphan, "A");
	assert_ok(play_run(next, *state, NULL));
	play_free(next);
	play_free(orphan);
}

static void test_waiter_keeps_the_deadlines_of_a_stuck_worker(void **state)
{
	atomic_int arrived = 0;
	struct dgr_graph *graph = chain_of(2, meet_another, &arrived);
	struct dgr_run *run = start_run(*state, graph, OPTS(run, .orphan_timeout_ns = SHORT_NS));

	wait_for_count(&arrived, 1);
	dgr_run_cancel(run);
	assert_int_equal(dgr_run_wait(run), DGR_ORPHANED);
	assert_int_equal(dgr_run_state(run, 0), DGR_STATE_RUNNING);
	assert_int_equal(dgr_run_state(run, 1), DGR_STATE_CANCELED);
	arrived++;
	dgr_run_free(run);
	dgr_graph_free(graph);
	executor_with(state, OPTS(executor));
	assert_int_equal(arrived, 2);
}

static void test_idle_worker_keeps_the_deadlines_of_a_stuck_one(void **state)
{
	atomic_int arrived = 0;
	struct dgr_graph *graph = graph_of(1, meet_another, &arrived);
	struct dgr_run *run = start_run(*state, graph, OPTS(run, .orphan_timeout_ns = SHORT_NS));

	wait_for_count(&arrived, 1);
	dgr_run_cancel(run);
	pump_until(*state, dgr_run_poll(run) != -EINPROGRESS);
	assert_int_equal(dgr_run_poll(run), DGR_ORPHANED);
	assert_int_equal(dgr_run_state(run, 0), DGR_STATE_RUNNING);
	meet(&arrived, 2);
	dgr_run_free(run);
	dgr_graph_free(graph);
	executor_with(state, OPTS(executor));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_timeouts_that_do_not_pass),
		IN_EACH_MODE(test_timeout_waits_for_the_orphan),
		IN_EACH_MODE(test_timeout_then_orphan_timeout),
		IN_EACH_MODE(test_failure_waits_for_the_orphan),
		IN_EACH_MODE(test_failure_then_orphan_timeout),
		IN_EACH_MODE(test_nothing_follows_the_orphan_timeout_but_release),
		IN_EACH_MODE(test_orphan_timeout_interrupts_cleanup),
		IN_EACH_MODE(test_orphan_keeps_its_pool_slot),
		WITH_THREADS(test_waiter_keeps_the_deadlines_of_a_stuck_worker),
		WITH_TWO_WORKERS(test_idle_worker_keeps_the_deadlines_of_a_stuck_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
