/* How long an idle worker takes to steal, and to park, by a virtual clock. */
#include "support/sockets.h"
#include "support/virtual_clock.h"
#include "support/workers.h"

#include <semaphore.h>

#define EMPTY_ACTIONS 2000

/* One call blocks until the next has begun, which another worker must bring about. */
struct theft {
	int slow_call;
	atomic_int calls;
	sem_t stolen;
	int64_t blocked_ns, stolen_ns;
};

static int64_t block_or_unblock(struct dgr_task *task, void *arg)
{
	struct theft *theft = dgr_task_data(task);

	(void)arg;
	if (!theft)
		return 0;

	int call = theft->calls++;

	if (call == theft->slow_call) {
		theft->blocked_ns = virtual_ns;
		return sem_wait(&theft->stolen);
	}
	if (call == theft->slow_call + 1) {
		theft->stolen_ns = virtual_ns;
		return sem_post(&theft->stolen);
	}
	return 0;
}

static void test_work_behind_a_slow_callback_is_stolen_in_10_us(void **state)
{
	static const struct {
		const char *name;
		int chain, width, slow_call; /* a chain, and then a fork */
		int quick_runs;
	} rows[] = {
		{ "two roots", 0, 2, 0, 0 },
		{ "a fork", 1, 2, 1, 0 },
		{ "a fork that has always been quick", 1, 2, 1, 200 },
		{ "a fork after empty actions", EMPTY_ACTIONS, 2, EMPTY_ACTIONS, 10 },
		{ "among empty actions", 0, EMPTY_ACTIONS, EMPTY_ACTIONS / 2, 10 },
	};

	block_workers(*state, 2);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct dgr_graph *graph = chain_of(rows[i].chain, block_or_unblock, NULL);
		struct theft theft = { .slow_call = rows[i].slow_call };

		assert_ok(sem_init(&theft.stolen, 0, 0));
		for (int j = 0; j < rows[i].width; j++) {
			int action = dgr_graph_add(graph, NULL, block_or_unblock, NULL);

			if (rows[i].chain)
				assert_ok(dgr_graph_require(graph, action, rows[i].chain - 1));
		}
		for (int j = 0; j < rows[i].quick_runs; j++)
			assert_ok(finish_run(start_run(*state, graph, NULL)));
		nap(DGR_MS); /* in which the workers park */
		assert_ok(finish_run(start_once(*state, graph, OPTS(run, .data = &theft))));
		assert_ok(sem_destroy(&theft.stolen));
		if (theft.stolen_ns - theft.blocked_ns > (int64_t)(10 * DGR_US))
			fail_msg("%s: stolen after %lld ns", rows[i].name,
				 (long long)(theft.stolen_ns - theft.blocked_ns));
	}
}

struct spell {
	struct dgr_executor *executor;
	struct dgr_counters counters;
	int64_t start_ns;
};

static int64_t begin_spell(struct dgr_task *task, void *arg)
{
	struct spell *spell = arg;

	(void)task;
	spell->start_ns = virtual_ns;
	return dgr_executor_counters(spell->executor, &spell->counters);
}

/* From a worker's last callback until it parks. */
static int64_t time_spin(struct dgr_executor *executor)
{
	struct spell spell = { .executor = executor, .counters.sz = sizeof(spell.counters) };

	block_workers(executor, 1);
	assert_ok(run_action(executor, begin_spell, &spell));
	pump_until(executor, counters_of(executor).parks > spell.counters.parks);
	int64_t spin_ns = virtual_ns - spell.start_ns;

	unblock_workers();
	return spin_ns;
}

/* The wake-up for the last run may arrive late, and make the worker begin its spin again. */
static void test_idle_worker_spins_briefly_unless_asked(void **state)
{
	assert_in_range(time_spin(*state), 20 * DGR_US, 50 * DGR_US);
	assert_in_range(time_spin(executor_with(state, OPTS(executor, .spin_ns = 500 * DGR_US))),
			500 * DGR_US, 1050 * DGR_US);
}

static int64_t begin_spell_on_data(struct dgr_task *task, int64_t size, void *spell)
{
	return size < 0 ? size : begin_spell(task, spell);
}

static int64_t await_data(struct dgr_task *task, void *spell)
{
	const struct link *link = dgr_task_data(task);

	dgr_task_then(task, begin_spell_on_data, spell);
	return dgr_task_receive(task, link->stream, 1);
}

/* The data is there already, so the worker is not idle between its coming and the callback. */
static void test_worker_that_has_received_parks_at_once(void **state)
{
	struct link link = link_new(*state, AF_UNIX, NULL);
	struct spell spell = { .executor = *state, .counters.sz = sizeof(spell.counters) };

	peer_say(&link, "x", 1);

	struct dgr_run *run =
		start_once(*state, graph_of(1, await_data, &spell), OPTS(run, .data = &link));

	assert_ok(dgr_run_wait(run));
	pump_until(*state, counters_of(*state).parks > spell.counters.parks);
	assert_in_range(virtual_ns - spell.start_ns, 0, 10 * DGR_US);
	dgr_run_free(run);
	link_free(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_2_AND_8_WORKERS(test_work_behind_a_slow_callback_is_stolen_in_10_us),
		WITH_1_2_AND_8_WORKERS(test_idle_worker_spins_briefly_unless_asked),
		WITH_ONE_WORKER(test_worker_that_has_received_parks_at_once),
	};

	is_test_thread = true;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
