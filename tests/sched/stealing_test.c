/*
 * No worker idles beside waiting work, and none is busy beside urgent work. Each test makes work
 * ready on one worker, in callbacks that return only once every worker is in one. So work that is
 * not stolen is a deadlock.
 */
#include "support/transfer.h"
#include "support/workers.h"

#include <poll.h>
#include <pthread.h>

#define CONNECTIONS 200
#define EMPTY_ACTIONS 2000

struct party {
	struct dgr_executor *executor;
	pthread_barrier_t barrier; /* of all the workers */
	dgr_action_fn *wait;
	bool in_continuation; /* or else the work is a successor of the wait */
	int ends[2];
	struct dgr_token tokens[8];
	struct dgr_graph *graph;
	atomic_int waits, tokens_taken, arrivals, meetings;
};

static void party_init(struct party *party, struct dgr_executor *executor)
{
	party->executor = executor;
	assert_ok(pthread_barrier_init(&party->barrier, NULL, count_workers(executor)));
	open_pair(party->ends);
}

static void party_fini(struct party *party)
{
	assert_ok(pthread_barrier_destroy(&party->barrier));
	close_pair(party->ends);
}

static int64_t work(struct dgr_task *task, void *arg)
{
	struct party *party = arg;

	(void)task;
	party->arrivals++;
	if (pthread_barrier_wait(&party->barrier))
		party->meetings++;
	spin_for(SLOW_NS);
	return 0;
}

static int64_t work_after_wait(struct dgr_task *task, int64_t result, void *party)
{
	return result < 0 ? result : work(task, party);
}

static int64_t begin_wait(struct dgr_task *task, void *arg)
{
	struct party *party = arg;

	party->waits++;
	if (party->in_continuation)
		dgr_task_then(task, work_after_wait, party);
	return party->wait(task, party);
}

static int64_t wait_for_timer(struct dgr_task *task, void *party)
{
	(void)party;
	return dgr_task_sleep(task, 5 * DGR_MS);
}

static int64_t wait_for_socket(struct dgr_task *task, void *party)
{
	io_uring_prep_poll_add(dgr_task_sqe(task), ((struct party *)party)->ends[0], POLLIN);
	return DGR_PENDING;
}

static int64_t wait_for_token(struct dgr_task *task, void *arg)
{
	struct party *party = arg;

	party->tokens[party->tokens_taken] = dgr_task_token(task);
	party->tokens_taken++;
	return DGR_PENDING;
}

static int64_t wait_for_child(struct dgr_task *task, void *party)
{
	return dgr_task_child(task, ((struct party *)party)->graph, NULL);
}

/* Runs on the worker where the tasks wait, so that it finds all their completions at once. */
static int64_t end_waits(struct dgr_task *task, void *arg)
{
	struct party *party = arg;
	int tokens = party->tokens_taken;

	(void)task;
	unblock_workers();
	nap(DGR_MS); /* in which they park */
	for (int i = 0; i < tokens; i++)
		dgr_token_complete(party->tokens[i], 0);
	return write(party->ends[1], "x", 1);
}

static void finish_waits(struct party *party, int waits)
{
	/* A timer may be early, and then the one free worker is already at the barrier. */
	pump_until(party->executor, party->waits == waits || party->arrivals);
	struct dgr_run *run = start_action(party->executor, end_waits, party);

	pump_until(party->executor, party->arrivals);
	unblock_workers();
	assert_int_equal(finish_action(run), 1);
}

static void check_wait_then_work(struct dgr_executor *executor, dgr_action_fn *wait)
{
	int workers = count_workers(executor);

	for (int in_continuation = 0; in_continuation < 2; in_continuation++) {
		struct party party = { .wait = wait, .in_continuation = in_continuation };
		struct dgr_graph *graph = graph_of(workers, begin_wait, &party);

		party_init(&party, executor);
		party.graph = graph_of(1, wait_for_socket, &party);
		assert_ok(dgr_graph_seal(party.graph));
		for (int i = 0; !in_continuation && i < workers; i++)
			assert_ok(dgr_graph_require(graph, dgr_graph_add(graph, NULL, work, &party),
						    i));
		block_workers(executor, 1);
		struct dgr_run *run = start_once(executor, graph, NULL);

		if (wait == wait_for_child)
			pump_until(executor, counters_of(executor).in_flight == (uint64_t)workers);
		finish_waits(&party, workers);
		assert_ok(finish_run(run));
		assert_int_equal(party.meetings, 1);
		dgr_graph_free(party.graph);
		party_fini(&party);
	}
}

static void test_work_after_timers_spreads(void **state)
{
	check_wait_then_work(*state, wait_for_timer);
}

static void test_work_after_completions_spreads(void **state)
{
	check_wait_then_work(*state, wait_for_socket);
}

static void test_work_after_instant_completions_spreads(void **state)
{
	check_wait_then_work(*state, ring_nop);
}

static void test_work_after_tokens_spreads(void **state)
{
	check_wait_then_work(*state, wait_for_token);
}

static void test_work_after_children_spreads(void **state)
{
	check_wait_then_work(*state, wait_for_child);
}

static int64_t accept_all(struct dgr_task *task, void *arg)
{
	struct party *party = arg;
	int err = 0;

	(void)task;
	for (int i = 0; i < CONNECTIONS && !err; i++)
		err = dgr_run_start(party->executor, party->graph, NULL, NULL);
	return err;
}

/* Each worker serves one connection at each meeting, so the shares are equal. */
static void test_connections_of_one_worker_are_shared_by_all(void **state)
{
	struct party party = { .wait = wait_for_socket, .in_continuation = true };

	party_init(&party, *state);
	party.graph = graph_of(1, begin_wait, &party);
	assert_ok(dgr_graph_seal(party.graph));
	block_workers(*state, 1);
	assert_ok(run_action(*state, accept_all, &party));
	finish_waits(&party, CONNECTIONS);
	pump_until(*state, counters_of(*state).runs_finished == counters_of(*state).runs_started);
	assert_int_equal(party.meetings, CONNECTIONS / count_workers(*state));
	dgr_graph_free(party.graph);
	party_fini(&party);
}

static int64_t work_if_asked(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_data(task) ? work(task, dgr_task_data(task)) : 0;
}

static void test_slow_actions_among_empty_ones_spread(void **state)
{
	int workers = count_workers(*state);

	for (int slow_last = 0; slow_last < 2; slow_last++) {
		struct dgr_graph *graph = graph_of(slow_last ? EMPTY_ACTIONS : 0, succeed, NULL);
		struct party party = { 0 };

		party_init(&party, *state);
		for (int i = 0; i < workers; i++) {
			for (int j = 0; !slow_last && j < EMPTY_ACTIONS / workers; j++)
				assert_true(dgr_graph_add(graph, NULL, succeed, NULL) >= 0);
			assert_true(dgr_graph_add(graph, NULL, work_if_asked, NULL) >= 0);
		}
		for (int i = 0; i < 20; i++)
			assert_ok(finish_run(start_run(*state, graph, NULL)));
		assert_ok(finish_run(start_once(*state, graph, OPTS(run, .data = &party))));
		assert_int_equal(party.meetings, 1);
		party_fini(&party);
	}
}

struct traffic {
	struct party party;
	int workers;
	atomic_int chains, calls;
};

/* One worker looks up at a time: work that another is in the middle of stealing is in no queue. */
static int64_t keep_busy(struct dgr_task *task, void *arg)
{
	struct traffic *traffic = arg;

	if (dgr_task_action(task) == 0)
		wait_for_count(&traffic->party.arrivals, ++traffic->chains);
	else if (traffic->party.arrivals < traffic->workers)
		traffic->calls++;
	return 0;
}

/* Every worker but one has a chain to get on with, and must leave it for the barrier. */
static void test_busy_workers_steal_urgent_work(void **state)
{
	int workers = count_workers(*state);
	struct traffic traffic = { .workers = workers };
	struct dgr_graph *chain = chain_of(100, keep_busy, &traffic);
	struct dgr_run *runs[8];

	party_init(&traffic.party, *state);
	for (int i = 1; i < workers; i++) {
		runs[i] = start_run(*state, chain, NULL);
		wait_for_count(&traffic.chains, i);
	}
	runs[0] = start_once(*state, graph_of(workers, work, &traffic.party),
			     OPTS(run, .flags = DGR_RUN_URGENT));
	for (int i = 0; i < workers; i++)
		assert_ok(finish_run(runs[i]));
	assert_int_equal(traffic.calls, 0);
	dgr_graph_free(chain);
	party_fini(&traffic.party);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_2_AND_8_WORKERS(test_work_after_timers_spreads),
		WITH_2_AND_8_WORKERS(test_work_after_completions_spreads),
		WITH_2_AND_8_WORKERS(test_work_after_instant_completions_spreads),
		WITH_2_AND_8_WORKERS(test_work_after_tokens_spreads),
		WITH_2_AND_8_WORKERS(test_work_after_children_spreads),
		WITH_2_AND_8_WORKERS(test_connections_of_one_worker_are_shared_by_all),
		WITH_2_AND_8_WORKERS(test_slow_actions_among_empty_ones_spread),
		WITH_2_AND_8_WORKERS(test_busy_workers_steal_urgent_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
