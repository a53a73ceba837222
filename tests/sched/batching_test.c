/*
 * Only a slow callback makes a worker give up batching its entries, and not a slow reap before a
 * quick one. The clock is virtual. The linker makes a received buffer slow, and counts the flushes.
 */
#include "support/sockets.h"
#include "support/transfer.h"
#include "support/virtual_clock.h"
#include "support/workers.h"

#define TASKS 5000
#define CALLS 40000

static atomic_int calls, flushes;

void *__real_io_buffers_take(void *io, uint32_t flags);

void *__wrap_io_buffers_take(void *io, uint32_t flags)
{
	virtual_ns += DGR_SECOND;
	return __real_io_buffers_take(io, flags);
}

#define COUNTED(name)                                                                              \
	void __real_##name(void *io);                                                              \
	void __wrap_##name(void *io)                                                               \
	{                                                                                          \
		flushes++;                                                                         \
		__real_##name(io);                                                                 \
	}

COUNTED(ring_flush)
COUNTED(reactor_flush)

/* Every call but each task's first is of this function, so all may share batches. */
static int64_t loop(struct dgr_task *task, int64_t result, void *link)
{
	if (++calls == CALLS / 2 && send(((const struct link *)link)->peer, "y", 1, 0) != 1)
		return -errno;
	if (result || calls >= CALLS)
		return result;
	dgr_task_then(task, loop, link);
	return ring_nop(task, NULL);
}

static int64_t begin(struct dgr_task *task, void *link)
{
	return loop(task, 0, link);
}

static void test_a_slow_reap_does_not_end_batching(void **state)
{
	struct link link = link_new(*state, AF_UNIX, NULL);

	block_workers(*state, 1);
	peer_say(&link, "x", 1);
	link_expect(&link, "x", 1);
	calls = flushes = 0;
	assert_ok(finish_run(start_once(*state, graph_of(TASKS, begin, &link), NULL)));
	assert_in_range(flushes, 1, CALLS / 10);
	link_expect(&link, "y", 1);
	link_free(&link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_1_2_AND_8_WORKERS(test_a_slow_reap_does_not_end_batching),
	};

	is_test_thread = true;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
