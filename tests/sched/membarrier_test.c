/* A host may forbid membarrier(2) at any moment, so the library must never call it. */
#include "support/seccomp.h"
#include "support/workers.h"

struct meeting {
	int workers;
	atomic_int arrived;
};

static int64_t attend(struct dgr_task *task, void *arg)
{
	struct meeting *meeting = arg;

	(void)task;
	meet(&meeting->arrived, meeting->workers);
	return 0;
}

static int meet_under_filter(void *arg)
{
	struct meeting *meeting = arg;
	struct dgr_executor *executor = NULL;

	filter_system_calls((const int[]){ SYS_membarrier }, 1, SECCOMP_RET_KILL_PROCESS,
			    SECCOMP_RET_ALLOW);
	assert_ok(dgr_executor_new(OPTS(executor, .workers = meeting->workers), &executor));
	assert_ok(finish_run(
		start_once(executor, graph_of(meeting->workers, attend, meeting), NULL)));
	dgr_executor_free(executor);
	return 0;
}

static void test_work_is_stolen_without_membarrier(void **state)
{
	static const int workers[] = { 1, 2, 8 };

	(void)state;
#ifndef __GLIBC__
	skip_because("musl calls membarrier itself, as it starts the first thread");
#endif
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		assert_ok(in_child(meet_under_filter, &(struct meeting){ .workers = workers[i] }));
}

int main(void)
{
	const struct CMUnitTest tests[] = { GUARDED(test_work_is_stolen_without_membarrier) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
