/*
 * Runs share a worker: a small one is not behind a backlog, and no run or pool waiter starves. The
 * clock is virtual, so that the turns are the same however busy the machine is.
 */
#include "base/tuning.h"
#include "support/transfer.h"
#include "support/virtual_clock.h"
#include "support/workers.h"

#define BACKLOG 500
#define SMALL 16
#define CLIENTS 8
#define GRANTS 400

/* Slow callbacks are counted from the start of one run to its end. */
struct contest {
	struct dgr_executor *executor;
	struct dgr_graph *graph, *rival, *urgent;
	struct dgr_run *run;
	atomic_int calls, ended;
};

static void note_end(struct dgr_run *run, int status, void *contest)
{
	(void)run, (void)status;
	((struct contest *)contest)->ended++;
}

static int64_t be_slow(struct dgr_task *task, void *arg)
{
	struct contest *contest = arg;

	(void)task;
	if (contest->ended)
		return 0;
	virtual_ns += SLOW_NS;
	if (contest->calls++)
		return 0;
	return dgr_run_start(contest->executor, contest->graph,
			     OPTS(run, .data = contest, .done = note_end), &contest->run);
}

/* Returns how many slow callbacks @rival got while @graph ran. Frees both. */
static int compete(struct contest *contest, struct dgr_graph *graph, struct dgr_graph *rival)
{
	contest->graph = graph;
	contest->rival = rival;
	assert_ok(dgr_graph_seal(graph));
	assert_ok(finish_run(start_run(contest->executor, rival, NULL)));
	pump_until(contest->executor, contest->ended);
	assert_ok(finish_run(contest->run));
	/* A rival may have started others, which are among the runs that block no worker. */
	pump_until(contest->executor, counters_of(contest->executor).runs_started -
						      counters_of(contest->executor).runs_finished <
					      counters_of(contest->executor).workers);
	dgr_graph_free(graph);
	dgr_graph_free(rival);
	return contest->calls - 1;
}

/* The backlog has had its turn when the small run comes, and has another only when that waits. */
static void test_small_run_is_not_behind_a_wide_one(void **state)
{
	block_workers(*state, 1);
	for (int row = 0; row < 4; row++) {
		struct contest contest = { .executor = *state };
		dgr_action_fn *fn = row & 1 ? ring_nop : succeed;
		struct dgr_graph *small = (row & 2 ? chain_of : graph_of)(SMALL, fn, NULL);
		int waits = !(row & 1) ? 0 : row & 2 ? SMALL : 1;

		assert_in_range(compete(&contest, small, graph_of(BACKLOG, be_slow, &contest)), 0,
				waits);
	}
}

/* The two are in one queue, and the chain never has to go back to it for its next action. */
static void test_chain_takes_turns_with_a_run_of_its_size(void **state)
{
	struct contest contest = { .executor = *state };

	block_workers(*state, 1);
	assert_in_range(compete(&contest, graph_of(BACKLOG, succeed, NULL),
				chain_of(BACKLOG, be_slow, &contest)),
			0, 2 * MOST_PER_TURN);
}

static int start_urgent(const struct contest *contest)
{
	return dgr_run_start(contest->executor, contest->urgent, OPTS(run, .flags = DGR_RUN_URGENT),
			     NULL);
}

static int64_t be_slow_and_interrupted(struct dgr_task *task, void *contest)
{
	return start_urgent(contest) ?: be_slow(task, contest);
}

static void test_urgent_runs_do_not_upset_the_others_turns(void **state)
{
	struct contest contest = { .executor = *state, .urgent = graph_of(1, succeed, NULL) };

	assert_ok(dgr_graph_seal(contest.urgent));
	block_workers(*state, 1);
	int calls = compete(&contest, chain_of(SMALL, ring_nop, NULL),
			    graph_of(BACKLOG, be_slow_and_interrupted, &contest));

	dgr_graph_free(contest.urgent);
	assert_in_range(calls, 0, 1 + SMALL);
}

static bool should_go_on(const struct contest *contest)
{
	return !contest->ended && contest->calls < 10 * BACKLOG;
}

static int64_t start_successor(struct dgr_task *task, void *arg)
{
	struct contest *contest = arg;

	be_slow(task, contest);
	return should_go_on(contest) ? dgr_run_start(contest->executor, contest->rival, NULL, NULL)
				     : 0;
}

static int64_t loop_on_tokens(struct dgr_task *task, int64_t result, void *arg)
{
	struct contest *contest = arg;

	be_slow(task, contest);
	if (!should_go_on(contest) || (contest->urgent && (result = start_urgent(contest))))
		return result;
	dgr_task_then(task, loop_on_tokens, contest);
	dgr_token_complete(dgr_task_token(task), 0);
	return DGR_PENDING;
}

static int64_t begin_loop(struct dgr_task *task, void *contest)
{
	return loop_on_tokens(task, 0, contest);
}

static int64_t use_a_turn(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	virtual_ns += SLOW_NS;
	return 0;
}

/* The rivals are always ready: a stream of one-action runs, and a task that never has to wait. */
static void test_wide_run_is_not_starved_by_small_ones(void **state)
{
	dgr_action_fn *const rivals[] = { start_successor, begin_loop };

	block_workers(*state, 1);
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++) {
		struct contest contest = { .executor = *state };

		assert_in_range(compete(&contest, graph_of(BACKLOG, use_a_turn, NULL),
					graph_of(1, rivals[i], &contest)),
				BACKLOG - 10, BACKLOG + 10);
	}
}

/* An urgent turn follows each turn of the task that is always ready. */
static void test_wide_run_is_not_starved_between_urgent_runs(void **state)
{
	struct contest contest = { .executor = *state, .urgent = graph_of(1, succeed, NULL) };

	assert_ok(dgr_graph_seal(contest.urgent));
	block_workers(*state, 1);
	int calls = compete(&contest, graph_of(BACKLOG, use_a_turn, NULL),
			    graph_of(1, begin_loop, &contest));

	dgr_graph_free(contest.urgent);
	assert_in_range(calls, BACKLOG - 10, BACKLOG + 10);
}

struct client {
	struct dgr_graph *request;
	atomic_int *grants;
	int served;
};

static int64_t use_slot(struct dgr_task *task, void *arg)
{
	struct client *client = dgr_task_data(task);

	client->served += (*client->grants)++ < GRANTS;
	return ring_nop(task, arg);
}

static int64_t send_request(struct dgr_task *task, int64_t result, void *arg)
{
	struct client *client = dgr_task_data(task);

	if (result || *client->grants >= GRANTS)
		return result;
	dgr_task_then(task, send_request, arg);
	return dgr_task_child(task, client->request, client);
}

static int64_t be_client(struct dgr_task *task, void *arg)
{
	return send_request(task, 0, arg);
}

static void test_long_lived_runs_share_a_pool(void **state)
{
	struct dgr_graph *graph = graph_of(1, be_client, NULL);
	struct dgr_graph *request = graph_of(1, use_slot, NULL);
	struct client clients[CLIENTS];
	struct dgr_run *runs[CLIENTS];
	atomic_int grants = 0, arrived = 0;

	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	assert_ok(dgr_action_add_pool(request, 0, "one"));
	assert_ok(dgr_graph_seal(request));
	block_workers(*state, 1);

	/* This keeps the last worker until every client has been started. */
	struct dgr_run *gate = start_action(*state, meet_another, &arrived);

	wait_for_count(&arrived, 1);
	for (int i = 0; i < CLIENTS; i++) {
		clients[i] = (struct client){ request, &grants, 0 };
		runs[i] = start_run(*state, graph, OPTS(run, .data = &clients[i]));
	}
	meet(&arrived, 2);
	assert_ok(finish_run(gate));
	for (int i = 0; i < CLIENTS; i++)
		assert_ok(finish_run(runs[i]));
	dgr_graph_free(request);
	dgr_graph_free(graph);
	for (int i = 0; i < CLIENTS; i++)
		assert_in_range(clients[i].served, GRANTS / CLIENTS - 1, GRANTS / CLIENTS + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_1_2_AND_8_WORKERS(test_small_run_is_not_behind_a_wide_one),
		WITH_1_2_AND_8_WORKERS(test_chain_takes_turns_with_a_run_of_its_size),
		WITH_1_2_AND_8_WORKERS(test_urgent_runs_do_not_upset_the_others_turns),
		WITH_1_2_AND_8_WORKERS(test_wide_run_is_not_starved_by_small_ones),
		WITH_1_2_AND_8_WORKERS(test_wide_run_is_not_starved_between_urgent_runs),
		WITH_1_2_AND_8_WORKERS(test_long_lived_runs_share_a_pool),
	};

	is_test_thread = true;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
