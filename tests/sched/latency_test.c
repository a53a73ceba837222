/*
 * A worker looks up after every callback, and urgent work goes first.
 *
 * One worker has a backlog of slow callbacks. The first of them brings about an event, on which a
 * small run ends. The tests count the slow callbacks that begin in between.
 */
#include "support/transfer.h"
#include "support/workers.h"

#include <poll.h>

#define EMPTY_ACTIONS 2000
#define SLOW_ACTIONS 100
#define TIMER_NS (3 * DGR_MS)

enum backlog { AFTER_A_CHAIN, AFTER_SIBLINGS, AFTER_SLEEPS, BACKLOGS };

/*
 * A run that is not urgent takes two turns: to hear the news, and to act on it. On a busy machine
 * the backlog has one turn before each; or three, if it has both woken and released work.
 */
static const int ordinary_delay[BACKLOGS] = { 2, 2, 6 };

struct scene {
	struct dgr_executor *executor;
	void *(*event)(void *scene);
	uint64_t flags;
	struct dgr_graph *graph;
	struct dgr_run *run;
	struct dgr_token token;
	int ends[2];
	atomic_int waits, ended;
	atomic_int slow_calls, delay;
};

static int64_t be_slow(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	(void)task;
	if (scene->ended)
		return 0;
	if (scene->slow_calls++)
		scene->delay++;
	else
		on_another_thread(scene->event, scene);
	spin_for(SLOW_NS);
	return 0;
}

static int64_t outlast_sleeps(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	nap(2 * DGR_MS);
	return 0;
}

static struct dgr_graph *backlog_of(enum backlog backlog, struct scene *scene)
{
	struct dgr_graph *graph =
		backlog == AFTER_SLEEPS	   ? graph_of(SLOW_ACTIONS, sleep_briefly, NULL)
		: backlog == AFTER_A_CHAIN ? chain_of(EMPTY_ACTIONS, succeed, NULL)
					   : graph_of(EMPTY_ACTIONS, succeed, NULL);

	if (backlog == AFTER_SLEEPS)
		assert_true(dgr_graph_add(graph, NULL, outlast_sleeps, NULL) > 0);
	for (int i = 0; i < SLOW_ACTIONS; i++) {
		int action = dgr_graph_add(graph, NULL, be_slow, scene);

		if (backlog != AFTER_SIBLINGS)
			assert_ok(dgr_graph_require(graph, action,
						    backlog == AFTER_SLEEPS ? i : action - 1));
	}
	assert_ok(dgr_graph_seal(graph));
	return graph;
}

static void note_end(struct dgr_run *run, int status, void *scene)
{
	(void)run, (void)status;
	((struct scene *)scene)->ended++;
}

static int64_t await_token(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	scene->token = dgr_task_token(task);
	scene->waits++;
	return DGR_PENDING;
}

static int64_t await_socket(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;

	io_uring_prep_poll_add(dgr_task_sqe(task), scene->ends[0], POLLIN);
	scene->waits++;
	return DGR_PENDING;
}

static int64_t await_timer(struct dgr_task *task, void *scene)
{
	((struct scene *)scene)->waits++;
	return dgr_task_sleep(task, TIMER_NS);
}

static void *start_small_run(void *arg)
{
	struct scene *scene = arg;

	dgr_run_start(scene->executor, scene->graph,
		      OPTS(run, .data = scene, .flags = scene->flags, .done = note_end),
		      &scene->run);
	return NULL;
}

static void *complete_token(void *scene)
{
	dgr_token_complete(((struct scene *)scene)->token, 0);
	return NULL;
}

static void *signal_run(void *scene)
{
	dgr_run_signal(((struct scene *)scene)->run, "go");
	return NULL;
}

static void *cancel_run(void *scene)
{
	dgr_run_cancel(((struct scene *)scene)->run);
	return NULL;
}

static void *write_byte(void *scene)
{
	return write(((struct scene *)scene)->ends[1], "x", 1) == 1 ? NULL : scene;
}

static void *outlast_timer(void *scene)
{
	(void)scene;
	nap(3 * TIMER_NS);
	return NULL;
}

struct row {
	const char *name;
	dgr_action_fn *wait; /* the small run's action, if that has begun before the event */
	void *(*event)(void *scene);
	int status;
	uint64_t run_timeout_ns, action_timeout_ns;
};

static void check_row(struct dgr_executor *executor, const struct row *row, enum backlog backlog,
		      uint64_t flags)
{
	struct scene scene = { .executor = executor, .event = row->event, .flags = flags };
	struct dgr_graph *graph = backlog_of(backlog, &scene);

	open_pair(scene.ends);
	scene.graph = graph_of(1, row->wait ?: succeed, row->wait ? &scene : NULL);
	assert_ok(dgr_action_set_timeout(scene.graph, 0, row->action_timeout_ns));
	if (row->event == signal_run) {
		assert_ok(dgr_graph_set_external(scene.graph, "go"));
		assert_ok(dgr_graph_want(scene.graph, 0, "go"));
	}
	assert_ok(dgr_graph_seal(scene.graph));
	if (row->event != start_small_run)
		scene.run = start_run(executor, scene.graph,
				      OPTS(run, .data = &scene, .flags = flags, .done = note_end,
					   .timeout_ns = row->run_timeout_ns));
	pump_until(executor, !row->wait || scene.waits || scene.ended);
	assert_ok(finish_run(start_once(executor, graph, NULL)));
	assert_int_equal(finish_run(scene.run), row->status);
	dgr_graph_free(scene.graph);
	close_pair(scene.ends);
	if (scene.delay > (flags & DGR_RUN_URGENT ? 0 : ordinary_delay[backlog]))
		fail_msg("%s waited for %d slow callbacks of backlog %d", row->name, scene.delay,
			 backlog);
}

static void check_rows(struct dgr_executor *executor, const struct row *rows, size_t count,
		       uint64_t flags)
{
	block_workers(executor, 1);
	for (size_t i = 0; i < count; i++)
		for (enum backlog backlog = 0; backlog < BACKLOGS; backlog++)
			check_row(executor, &rows[i], backlog, flags);
}

static const struct row mail[] = {
	{ .name = "a new run", .event = start_small_run },
	{ .name = "a signal", .event = signal_run },
	{ .name = "a token", .wait = await_token, .event = complete_token },
};

static const struct row stops[] = {
	{ .name = "a cancel", .wait = await_token, .event = cancel_run, .status = -ECANCELED },
};

static const struct row timers[] = {
	{ .name = "a sleep", .wait = await_timer, .event = outlast_timer },
	{ "a run's timeout", await_token, outlast_timer, -ETIMEDOUT, TIMER_NS, 0 },
	{ "an action's timeout", await_token, outlast_timer, DGR_FAILED, 0, TIMER_NS },
};

static const struct row completions[] = {
	{ .name = "a completion", .wait = await_socket, .event = write_byte },
};

static void test_mail_waits_for_no_batch(void **state)
{
	check_rows(*state, mail, ARRAY_SIZE(mail), 0);
}

static void test_stop_waits_for_no_batch(void **state)
{
	check_rows(*state, stops, ARRAY_SIZE(stops), 0);
}

static void test_timer_waits_for_no_batch(void **state)
{
	check_rows(*state, timers, ARRAY_SIZE(timers), 0);
}

static void test_completion_waits_for_no_batch(void **state)
{
	check_rows(*state, completions, ARRAY_SIZE(completions), 0);
}

static void test_urgent_run_goes_first_in_the_queues(void **state)
{
	check_rows(*state, mail, ARRAY_SIZE(mail), DGR_RUN_URGENT);
}

static void test_urgent_run_goes_first_after_a_wait(void **state)
{
	check_rows(*state, stops, ARRAY_SIZE(stops), DGR_RUN_URGENT);
	check_rows(*state, timers, ARRAY_SIZE(timers), DGR_RUN_URGENT);
	check_rows(*state, completions, ARRAY_SIZE(completions), DGR_RUN_URGENT);
}

static int64_t free_slot(struct dgr_task *task, int64_t result, void *scene)
{
	(void)task;
	((struct scene *)scene)->delay = 0;
	return result;
}

static int64_t hold_slot(struct dgr_task *task, void *scene)
{
	dgr_task_then(task, free_slot, scene);
	return await_token(task, scene);
}

static struct dgr_graph *pooled_graph_of(int actions, dgr_action_fn *fn, void *arg)
{
	struct dgr_graph *graph = graph_of(actions, fn, arg);

	for (int i = 0; i < actions; i++)
		assert_ok(dgr_action_add_pool(graph, i, "one"));
	return graph;
}

/* The slot's holder is not urgent, and older runs wait for it too. */
static void test_urgent_run_goes_first_when_a_slot_frees(void **state)
{
	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	block_workers(*state, 1);
	for (enum backlog backlog = 0; backlog < BACKLOGS; backlog++) {
		struct scene scene = { .event = complete_token };
		struct dgr_run *holder =
			start_once(*state, pooled_graph_of(1, hold_slot, &scene), NULL);

		wait_for_count(&scene.waits, 1);
		struct dgr_run *older =
			start_once(*state, pooled_graph_of(5, be_slow, &scene), NULL);
		struct dgr_run *urgent = start_once(
			*state, pooled_graph_of(1, succeed, NULL),
			OPTS(run, .data = &scene, .flags = DGR_RUN_URGENT, .done = note_end));

		assert_ok(finish_run(start_once(*state, backlog_of(backlog, &scene), NULL)));
		assert_ok(finish_run(holder));
		assert_ok(finish_run(older));
		assert_ok(finish_run(urgent));
		assert_int_equal(scene.delay, 0);
	}
}

/* An action that has been given the slot, and is yet to start, stands in the urgent run's way. */
static void test_slot_is_not_held_through_a_backlog(void **state)
{
	struct scene scene = { *state, start_small_run, .flags = DGR_RUN_URGENT };
	struct dgr_graph *graph = graph_of(SLOW_ACTIONS, be_slow, &scene);

	assert_ok(dgr_executor_add_pool(*state, "one", 1));
	assert_ok(dgr_action_add_pool(graph, dgr_graph_add(graph, NULL, succeed, NULL), "one"));
	scene.graph = pooled_graph_of(1, succeed, NULL);
	assert_ok(dgr_graph_seal(scene.graph));
	block_workers(*state, 1);
	assert_ok(finish_run(start_once(*state, graph, NULL)));
	assert_ok(finish_run(scene.run));
	dgr_graph_free(scene.graph);
	assert_in_range(scene.delay, 0, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_1_2_AND_8_WORKERS(test_mail_waits_for_no_batch),
		WITH_1_2_AND_8_WORKERS(test_stop_waits_for_no_batch),
		WITH_1_2_AND_8_WORKERS(test_timer_waits_for_no_batch),
		WITH_1_2_AND_8_WORKERS(test_completion_waits_for_no_batch),
		WITH_1_2_AND_8_WORKERS(test_urgent_run_goes_first_in_the_queues),
		WITH_1_2_AND_8_WORKERS(test_urgent_run_goes_first_after_a_wait),
		WITH_1_2_AND_8_WORKERS(test_urgent_run_goes_first_when_a_slot_frees),
		WITH_1_2_AND_8_WORKERS(test_slot_is_not_held_through_a_backlog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
