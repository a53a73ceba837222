/* A poller: descriptors and a timer that another library chooses, and changes at any time. */
#include "support/test.h"

struct polling {
	struct dgr_poller *poller;
	struct pollfd events[4];
};

static int64_t poll_once(struct dgr_task *task, void *arg)
{
	struct polling *polling = arg;

	return dgr_task_poll(task, polling->poller, polling->events, ARRAY_SIZE(polling->events));
}

static struct dgr_run *start_polling(struct dgr_executor *executor, struct polling *polling)
{
	struct dgr_run *run = start_action(executor, poll_once, polling);

	pump_until(executor, counters_of(executor).in_flight);
	return run;
}

static void expect_event(struct dgr_run *run, const struct polling *polling, int fd, int events)
{
	assert_int_equal(finish_action(run), 1);
	assert_int_equal(polling->events[0].fd, fd);
	assert_int_equal(polling->events[0].revents, events);
}

static void test_descriptors_are_level_triggered_and_may_change_meanwhile(void **state)
{
	struct polling polling;
	int fds[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	assert_ok(dgr_poller_new(&polling.poller));
	assert_ok(dgr_poller_watch(polling.poller, fds[0], POLLIN));

	struct dgr_run *run = start_polling(*state, &polling);

	assert_ok(dgr_poller_watch(polling.poller, fds[0], POLLOUT));
	expect_event(run, &polling, fds[0], POLLOUT);
	assert_ok(dgr_poller_watch(polling.poller, fds[0], POLLIN));
	run = start_polling(*state, &polling);
	assert_int_equal(write(fds[1], "x", 1), 1);
	expect_event(run, &polling, fds[0], POLLIN);
	expect_event(start_action(*state, poll_once, &polling), &polling, fds[0], POLLIN);

	/* Once it is not watched, closing it really closes it. */
	assert_int_equal(read(fds[0], (char[1]){ 0 }, 1), 1);
	run = start_polling(*state, &polling);
	assert_ok(dgr_poller_watch(polling.poller, fds[0], 0));
	assert_ok(dgr_poller_watch(polling.poller, fds[0], 0));
	close(fds[0]);
	assert_ok(read(fds[1], (char[1]){ 0 }, 1));
	dgr_run_cancel(run);
	assert_int_equal(finish_action(run), -ECANCELED);
	close(fds[1]);
	dgr_poller_free(polling.poller);
}

static void test_the_timer_fires_once_and_may_be_stopped(void **state)
{
	struct polling polling;

	assert_ok(dgr_poller_new(&polling.poller));
	for (uint64_t delay_ns = 0; delay_ns <= DGR_MS; delay_ns += DGR_MS) {
		struct dgr_run *run = start_polling(*state, &polling);
		uint64_t start_ns = monotonic_ns();

		assert_ok(dgr_poller_set_timer(polling.poller, delay_ns));
		expect_event(run, &polling, -1, POLLIN);
		assert_true(monotonic_ns() - start_ns >= delay_ns);
	}
	assert_ok(dgr_poller_set_timer(polling.poller, 0));
	assert_ok(dgr_poller_set_timer(polling.poller, DGR_FOREVER));

	struct dgr_graph *graph = graph_of(1, poll_once, &polling);

	assert_ok(dgr_action_set_timeout(graph, 0, 2 * DGR_MS));
	assert_int_equal(finish_action(start_run(*state, graph, NULL)), -ETIMEDOUT);
	dgr_graph_free(graph);
	dgr_poller_free(polling.poller);
}

static void test_misuse_is_refused(void **state)
{
	struct polling polling = { 0 };

	assert_int_equal(run_action(*state, poll_once, &polling), -EINVAL);
	assert_int_equal(dgr_poller_new(NULL), -EINVAL);
	assert_int_equal(dgr_poller_set_timer(NULL, 0), -EINVAL);
	assert_ok(dgr_poller_new(&polling.poller));
	assert_int_equal(dgr_poller_watch(polling.poller, -1, POLLIN), -EBADF);
	assert_int_equal(dgr_poller_watch(polling.poller, 0, 1 << 30), -EINVAL);
	dgr_poller_free(polling.poller);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_descriptors_are_level_triggered_and_may_change_meanwhile),
		IN_EACH_MODE(test_the_timer_fires_once_and_may_be_stopped),
		EMBEDDED(test_misuse_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
