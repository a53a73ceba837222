/* The rules for starting things, continuations, interruption, task memory and sleep. */
#include "support/test.h"
#include "support/transfer.h"

#include <stdalign.h>

enum kind { ENTRY, SLEEP, BLOCKING, CHILD, TOKEN, READ_ALL, WRITE_ALL, KINDS };

/* One of each thing that a task can wait for. Each would leave a trace if it were carried out. */
struct menu {
	enum kind first, second;
	int ends[2];
	char byte;
	atomic_int calls;
	struct dgr_graph *children;
	struct dgr_token token;
	atomic_int stage;
	int64_t completions[2];
};

static void menu_init(struct menu *menu)
{
	*menu = (struct menu){ .children = graph_of(1, succeed, &menu->calls) };
	assert_ok(dgr_graph_seal(menu->children));
	open_pair(menu->ends);
	assert_int_equal(write(menu->ends[1], "r", 1), 1);
}

/* Fails if anything on the menu was carried out. */
static void menu_fini(struct menu *menu)
{
	assert_int_equal(menu->calls, 0);
	assert_int_equal(menu->byte, 0);
	assert_false(is_readable(menu->ends[1]));
	assert_int_equal(dgr_token_complete(menu->token, 0), -ESTALE);
	close_pair(menu->ends);
	dgr_graph_free(menu->children);
}

static int64_t start(struct dgr_task *task, struct menu *menu, enum kind kind)
{
	switch (kind) {
	case ENTRY:
		io_uring_prep_write(dgr_task_sqe(task), menu->ends[0], "w", 1, -1);
		return DGR_PENDING;
	case SLEEP:
		return dgr_task_sleep(task, HOUR_NS);
	case BLOCKING:
		return dgr_task_blocking(task, succeed, &menu->calls);
	case CHILD:
		return dgr_task_child(task, menu->children, NULL);
	case TOKEN:
		menu->token = dgr_task_token(task);
		return DGR_PENDING;
	case READ_ALL:
		return dgr_task_read_all(task, menu->ends[0], &menu->byte, 1, -1, NULL);
	default:
		return dgr_task_write_all(task, menu->ends[0], "w", 1, -1, NULL);
	}
}

static int64_t start_two(struct dgr_task *task, void *arg)
{
	struct menu *menu = arg;

	start(task, menu, menu->first);
	return start(task, menu, menu->second);
}

static void test_starting_two_things_fails(void **state)
{
	struct menu menu;

	menu_init(&menu);
	for (menu.first = 0; menu.first < KINDS; menu.first++)
		for (menu.second = 0; menu.second < KINDS; menu.second++)
			assert_int_equal(run_action(*state, start_two, &menu), -EINVAL);
	menu_fini(&menu);
}

static int64_t start_nothing(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return DGR_PENDING;
}

static void test_pending_with_nothing_started_fails(void **state)
{
	assert_int_equal(run_action(*state, start_nothing, NULL), -EINVAL);
}

static int64_t start_and_return(struct dgr_task *task, void *arg)
{
	struct menu *menu = arg;

	int narrowed = (int)start(task, menu, menu->first);

	return (int64_t[]){ -EIO, 7, narrowed }[menu->second];
}

static void test_only_a_failure_drops_what_was_started(void **state)
{
	struct menu menu;

	menu_init(&menu);
	for (menu.first = 0; menu.first < KINDS; menu.first++) {
		for (menu.second = 0; menu.second < 3; menu.second++) {
			assert_int_equal(run_action(*state, start_and_return, &menu),
					 menu.second ? -EINVAL : -EIO);
			assert_ok(run_action(*state, ring_nop, NULL));
		}
	}
	menu_fini(&menu);
}

static int64_t try_again(struct dgr_task *task, int64_t result, void *arg)
{
	struct menu *menu = arg;

	menu->completions[menu->stage++ - 1] = result;
	if (menu->stage == 3)
		return result;
	dgr_task_then(task, try_again, menu);
	return start(task, menu, menu->first);
}

static int64_t sleep_then_try_again(struct dgr_task *task, void *arg)
{
	struct menu *menu = arg;

	dgr_task_then(task, try_again, menu);
	return sleep_an_hour(task, &menu->stage);
}

/* Interrupt a run of one action, by a cancel once @stage has moved or by the action's timeout. */
static int64_t run_interrupted(struct dgr_executor *executor, dgr_action_fn *fn, void *arg,
			       atomic_int *stage, int error)
{
	struct dgr_graph *graph = graph_of(1, fn, arg);

	assert_ok(dgr_action_set_timeout(graph, 0, error == -ETIMEDOUT ? DGR_MS : 0));
	struct dgr_run *run = start_run(executor, graph, NULL);

	dgr_graph_free(graph);
	pump_until(executor, *stage);
	if (error == -ECANCELED)
		dgr_run_cancel(run);
	return finish_action(run);
}

static const int interruptions[] = { -ECANCELED, -ETIMEDOUT };

static void test_interrupted_task_starts_nothing_more(void **state)
{
	struct menu menu;

	menu_init(&menu);
	for (size_t i = 0; i < ARRAY_SIZE(interruptions); i++) {
		for (menu.first = 0; menu.first < KINDS; menu.first++) {
			menu.stage = 0;
			assert_int_equal(run_interrupted(*state, sleep_then_try_again, &menu,
							 &menu.stage, interruptions[i]),
					 interruptions[i]);
			assert_int_equal(menu.completions[0], interruptions[i]);
			assert_int_equal(menu.completions[1], interruptions[i]);
		}
	}
	menu_fini(&menu);
}

static int64_t close_end(struct dgr_task *task, int64_t result, void *arg)
{
	struct menu *menu = arg;

	menu->completions[0] = result;
	io_uring_prep_close(dgr_task_sqe(task), menu->ends[0]);
	return DGR_PENDING;
}

static int64_t sleep_then_close(struct dgr_task *task, void *arg)
{
	struct menu *menu = arg;

	dgr_task_then(task, close_end, menu);
	return sleep_an_hour(task, &menu->stage);
}

static void test_interrupted_task_can_still_close(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(interruptions); i++) {
		struct menu menu = { 0 };

		open_pair(menu.ends);
		run_interrupted(*state, sleep_then_close, &menu, &menu.stage, interruptions[i]);
		assert_int_equal(menu.completions[0], interruptions[i]);
		assert_int_equal(read(menu.ends[1], &menu.byte, 1), 0);
		assert_ok(close(menu.ends[1]));
	}
}

static int64_t recover(struct dgr_task *task, int64_t result, void *arg)
{
	if (result != -EBADF || arg != &interruptions || dgr_task_data(task) == arg)
		return -EPROTO;
	return ring_nop(task, NULL); /* and this continuation is not called again */
}

static int64_t read_nowhere(struct dgr_task *task, void *arg)
{
	io_uring_prep_read(dgr_task_sqe(task), -1, arg, 1, -1);
	dgr_task_then(task, recover, (void *)&interruptions);
	return DGR_PENDING;
}

static void test_continuation_gets_one_completion_and_its_own_argument(void **state)
{
	char byte;

	assert_ok(run_action(*state, read_nowhere, &byte));
}

static const size_t block_sizes[] = { 1, 24, 0, 4096, 3, 1 << 20 };

static int64_t check_blocks(struct dgr_task *task, int64_t result, void *arg)
{
	unsigned char **blocks = arg;

	(void)task;
	for (size_t i = 0; i < ARRAY_SIZE(block_sizes); i++)
		for (size_t j = 0; j < block_sizes[i]; j++)
			if (blocks[i][j] != i + 1)
				return -EPROTO;
	return result;
}

static int64_t fill_blocks(struct dgr_task *task, void *arg)
{
	unsigned char **blocks = dgr_task_alloc(task, ARRAY_SIZE(block_sizes) * sizeof(*blocks));

	if (!blocks || dgr_task_alloc(task, SIZE_MAX))
		return -ENOMEM;
	for (size_t i = 0; i < ARRAY_SIZE(block_sizes); i++) {
		blocks[i] = dgr_task_alloc(task, block_sizes[i]);
		if (!blocks[i] || (uintptr_t)blocks[i] % alignof(max_align_t))
			return -EFAULT;
		for (size_t j = 0; j < block_sizes[i]; j++)
			if (blocks[i][j])
				return -EILSEQ;
		memset(blocks[i], (int)i + 1, block_sizes[i]);
	}
	if (dgr_task_action(task) % 2)
		return 0; /* the leak checker sees whether this way out frees them too */
	dgr_task_then(task, check_blocks, blocks);
	return ring_nop(task, arg);
}

static void test_task_memory_is_zeroed_aligned_and_lasts(void **state)
{
	struct dgr_graph *graph = graph_of(4, fill_blocks, NULL);

	for (int again = 0; again < 2; again++)
		assert_ok(finish_run(start_run(*state, graph, NULL)));
	dgr_graph_free(graph);
}

static int64_t check_deadline(struct dgr_task *task, int64_t result, void *deadline_ns)
{
	(void)task;
	return monotonic_ns() >= *(uint64_t *)deadline_ns ? result : -EPROTO;
}

static int64_t sleep_by_id(struct dgr_task *task, void *deadlines_ns)
{
	int id = dgr_task_action(task);
	uint64_t duration_ns = 10 * DGR_US * (id * 7919 % 1000);
	uint64_t *deadline_ns = (uint64_t *)deadlines_ns + id;

	*deadline_ns = monotonic_ns() + duration_ns;
	dgr_task_then(task, check_deadline, deadline_ns);
	return dgr_task_sleep(task, duration_ns);
}

static void test_no_sleep_ends_early(void **state)
{
	static uint64_t deadlines_ns[1000];
	struct dgr_graph *graph = graph_of(ARRAY_SIZE(deadlines_ns), sleep_by_id, deadlines_ns);

	assert_ok(finish_run(start_run(*state, graph, NULL)));
	dgr_graph_free(graph);
}

static int64_t sleep_forever(struct dgr_task *task, void *stage)
{
	succeed(task, stage);
	return dgr_task_sleep(task, DGR_FOREVER);
}

static void test_endless_sleep_does_not_wrap(void **state)
{
	atomic_int stage = 0;

	assert_int_equal(run_interrupted(*state, sleep_forever, &stage, &stage, -ETIMEDOUT),
			 -ETIMEDOUT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_starting_two_things_fails),
		IN_EACH_MODE(test_pending_with_nothing_started_fails),
		IN_EACH_MODE(test_only_a_failure_drops_what_was_started),
		IN_EACH_MODE(test_interrupted_task_starts_nothing_more),
		IN_EACH_MODE(test_interrupted_task_can_still_close),
		IN_EACH_MODE(test_continuation_gets_one_completion_and_its_own_argument),
		IN_EACH_MODE(test_task_memory_is_zeroed_aligned_and_lasts),
		IN_EACH_MODE(test_no_sleep_ends_early),
		IN_EACH_MODE(test_endless_sleep_does_not_wrap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
