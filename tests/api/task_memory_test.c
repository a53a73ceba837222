/* Memory for a task that lives long: giving it back, alignment, and subtasks without end. */
#include "support/test.h"

static int64_t free_foreign(struct dgr_task *task, void *memory)
{
	return dgr_task_free(task, memory) == -EINVAL ? 0 : -EBADE;
}

/* Sanitizers check that the lists stay whole, whichever allocation goes first. */
static int64_t allocate_and_free(struct dgr_task *task, void *arg)
{
	unsigned char *blocks[16];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		size_t alignment = (size_t)1 << i, size = 13 * i;

		blocks[i] = dgr_task_alloc_aligned(task, alignment, size);
		if (!blocks[i] || (uintptr_t)blocks[i] % alignment ||
		    (size && (blocks[i][0] || blocks[i][size - 1])))
			return -EBADE;
		memset(blocks[i], 0xff, size);
	}
	for (size_t i = (uintptr_t)arg; i < ARRAY_SIZE(blocks); i += 3)
		if (dgr_task_free(task, blocks[i]))
			return -EBADE;
	if (dgr_task_alloc_aligned(task, 0, 1) || dgr_task_alloc_aligned(task, 24, 1) ||
	    dgr_task_alloc_aligned(task, 4096, SIZE_MAX - 100) || dgr_task_free(task, NULL))
		return -EBADE;
	return dgr_task_spawn(task, free_foreign, dgr_task_alloc(task, 8), NULL);
}

static void test_memory_is_aligned_zeroed_and_owned(void **state)
{
	for (uintptr_t first = 0; first < 6; first++)
		assert_ok(run_action(*state, allocate_and_free, (void *)(first % 3)));
}

/* Sanitizers hold freed memory back, and are slow. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(DGR_DEBUG)
#define CHECKED true
#else
#define CHECKED false
#endif

enum way { IN_BATCHES, IN_A_WINDOW, NEVER_JOINED };

#define AT_A_TIME 100

struct loop {
	enum way way;
	long spawned, total;
	atomic_long ended;
	struct dgr_channel *permits;
	char taken[AT_A_TIME];
	void *buffer;
	long early_kib, late_kib;
};

static long resident_kib(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128] = "";

	if (!file)
		return -1;

	const char *second = fgets(line, sizeof(line), file) ? strchr(line, ' ') : NULL;

	fclose(file);
	return second ? strtol(second, NULL, 10) * (getpagesize() / 1024) : -1;
}

static int64_t end_at_once(struct dgr_task *task, void *arg)
{
	struct loop *loop = arg;

	(void)task;
	loop->ended++;
	return loop->way == NEVER_JOINED ? dgr_channel_send(loop->permits, "", 0) : 0;
}

static int64_t spawn_more(struct dgr_task *task, int64_t result, void *arg)
{
	struct loop *loop = arg;
	long room = !loop->spawned || loop->way == IN_BATCHES ? AT_A_TIME
		    : loop->way == IN_A_WINDOW		      ? 1
							      : result;

	if (result < 0)
		return result;
	if (loop->spawned >= loop->total / 10 && !loop->early_kib)
		loop->early_kib = resident_kib();
	if (loop->spawned == loop->total)
		return loop->late_kib = resident_kib();
	if (room == AT_A_TIME) {
		dgr_task_free(task, loop->buffer);
		loop->buffer = dgr_task_alloc(task, 1000);
	}
	for (; room && loop->spawned < loop->total; room--, loop->spawned++)
		if (dgr_task_spawn(task, end_at_once, loop,
				   loop->way == IN_A_WINDOW ? OPTS(spawn, .flags = DGR_SPAWN_KEEP)
							    : NULL))
			return -EBADE;
	dgr_task_then(task, spawn_more, loop);
	if (loop->way == NEVER_JOINED)
		return dgr_task_channel_receive(task, loop->permits, loop->taken, AT_A_TIME);
	return loop->way == IN_BATCHES ? dgr_task_join(task) : dgr_task_join_next(task, NULL);
}

static int64_t begin_loop(struct dgr_task *task, void *loop)
{
	return spawn_more(task, 0, loop);
}

static void test_ten_million_subtasks_take_flat_memory(void **state)
{
	if (CHECKED)
		skip();
	for (enum way way = IN_BATCHES; way <= NEVER_JOINED; way++) {
		struct loop loop = { .way = way, .total = way == IN_BATCHES ? 10000000 : 2000000 };

		assert_ok(dgr_channel_new(*state, 1, AT_A_TIME, &loop.permits));
		assert_true(run_action(*state, begin_loop, &loop) > 0);
		assert_int_equal(loop.ended, loop.total);
		assert_in_range(loop.late_kib, 1, loop.early_kib + 1024);
		dgr_channel_free(loop.permits);
	}
}

/* The program is missing, so that each start is quick. */
static int64_t restart(struct dgr_task *task, int64_t result, void *arg)
{
	static char variable[100000];
	struct loop *loop = arg;

	if (result != -ENOENT)
		return -EBADE;
	if (loop->spawned == loop->total / 10)
		loop->early_kib = resident_kib();
	if (loop->spawned++ == loop->total)
		return loop->late_kib = resident_kib();
	memset(variable, '=', sizeof(variable) - 1);
	dgr_task_then(task, restart, loop);
	return dgr_task_process(task, OPTS(process, .argv = (const char *[]){ "/no/such", NULL },
					   .env = (const char *[]){ variable, NULL }));
}

static int64_t supervise(struct dgr_task *task, void *loop)
{
	return restart(task, -ENOENT, loop);
}

static void test_restarting_a_process_takes_flat_memory(void **state)
{
	struct loop loop = { .total = 100 };

	if (CHECKED)
		skip();
	assert_true(run_action(*state, supervise, &loop) > 0);
	assert_in_range(loop.late_kib, 1, loop.early_kib + 1024);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_memory_is_aligned_zeroed_and_owned),
		WITH_ONE_WORKER(test_restarting_a_process_takes_flat_memory),
		WITH_TWO_WORKERS(test_ten_million_subtasks_take_flat_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
