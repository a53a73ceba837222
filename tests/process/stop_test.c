/* Ending a process and its group: by cancel, timeout, abort and the host's death. */
#include "process/spawn.h"
#include "support/job.h"
#include "support/test.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Prints a line for each SIGTERM, and goes on. */
#define STUBBORN "trap 'echo term' TERM; echo $$; while :; do sleep 0.01; done"
/* The leader obeys SIGTERM. The member, whose id is printed, does not. */
#define STUBBORN_MEMBER "sh -c 'trap \"\" TERM; echo $$; exec sleep 3600' & wait"

struct running {
	struct job job;
	struct dgr_run *run;
	int pidfd; /* of the process whose id was printed */
};

static void start(struct running *running, struct dgr_executor *executor, const char *script,
		  uint64_t grace_ns)
{
	job_init(&running->job, script);
	running->job.opts.grace_ns = grace_ns;
	running->run = start_action(executor, run_job, &running->job);
	running->pidfd = job_await_pid(&running->job, executor);
}

static void assert_canceled_by(struct running *running, int signal)
{
	assert_int_equal(finish_action(running->run), -ECANCELED);
	assert_int_equal(running->job.exit.signal, signal);
	assert_false(has_children());
	await_exit(running->pidfd);
}

static void test_cancel_ends_the_group(void **state)
{
	static const struct {
		const char *script;
		uint64_t grace_ns;
		int signal;
	} cases[] = {
		{ "echo $$; exec sleep 3600", HOUR_NS, SIGTERM },
		{ "trap 'exit 0' TERM; echo $$; while :; do sleep 0.01; done", HOUR_NS, 0 },
		{ "trap '' TERM; echo $$; exec sleep 3600", 10 * DGR_MS, SIGKILL },
		{ STUBBORN_MEMBER, 200 * DGR_MS, SIGTERM },
	};
	struct running running;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start(&running, *state, cases[i].script, cases[i].grace_ns);
		dgr_run_cancel(running.run);
		assert_canceled_by(&running, cases[i].signal);
	}
}

static void test_a_stopped_process_hears_of_the_cancel(void **state)
{
	struct running running;
	siginfo_t info;

	start(&running, *state, "trap 'exit 1' TERM; echo $$; kill -STOP $$", HOUR_NS);
	assert_ok(waitid(BY_PIDFD, running.pidfd, &info, WSTOPPED));
	dgr_run_cancel(running.run);
	assert_canceled_by(&running, 0);
}

/* Returns once the leader is gone. This process adopts orphans until the caller undoes that. */
static void adopt_a_canceled_member(struct running *running, struct dgr_executor *executor)
{
	siginfo_t info;

	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 1));
	start(running, executor, STUBBORN_MEMBER, HOUR_NS);
	dgr_run_cancel(running->run);
	pump_until(executor, waitid(BY_PIDFD, running->pidfd, &info, WEXITED | WNOHANG) == 0);
}

static void test_a_member_has_its_grace(void **state)
{
	struct running running;
	siginfo_t info;

	adopt_a_canceled_member(&running, *state);
	for (int i = 0; i < 20; i++)
		pump(*state);
	assert_int_equal(dgr_run_poll(running.run), -EINPROGRESS);

	assert_ok(syscall(SYS_pidfd_send_signal, running.pidfd, SIGUSR1, NULL, 0));
	assert_ok(waitid(BY_PIDFD, running.pidfd, &info, WEXITED));
	assert_int_equal(info.si_status, SIGUSR1);
	assert_canceled_by(&running, SIGTERM);
	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 0));
}

/* The test stands for an init that adopts orphans and is slow to reap them. */
static void test_a_zombie_needs_no_grace(void **state)
{
	struct running running;
	siginfo_t info;

	adopt_a_canceled_member(&running, *state);
	assert_ok(syscall(SYS_pidfd_send_signal, running.pidfd, SIGUSR1, NULL, 0));
	assert_int_equal(dgr_run_wait(running.run), -ECANCELED);
	assert_ok(waitid(BY_PIDFD, running.pidfd, &info, WEXITED));
	assert_canceled_by(&running, SIGTERM);
	assert_ok(prctl(PR_SET_CHILD_SUBREAPER, 0));
}

static void test_abort_kills_at_once(void **state)
{
	struct running running;

	start(&running, *state, STUBBORN_MEMBER, HOUR_NS);
	dgr_run_abort(running.run);
	assert_canceled_by(&running, SIGKILL);
}

static void test_abort_cuts_the_grace_short(void **state)
{
	struct running running;

	start(&running, *state, STUBBORN, HOUR_NS);
	dgr_run_cancel(running.run);
	pump_until(*state, running.job.lines == 2);
	dgr_run_cancel(running.run);
	for (int i = 0; i < 20; i++)
		pump(*state);
	dgr_run_abort(running.run);
	assert_canceled_by(&running, SIGKILL);
	assert_int_equal(running.job.lines, 2);
}

static int64_t count_and_run(struct dgr_task *task, void *job)
{
	++*(atomic_int *)dgr_task_data(task);
	return run_job(task, job);
}

static void test_each_attempt_times_out(void **state)
{
	struct dgr_graph *graph;
	atomic_int attempts = 0;
	struct job job;

	job_init(&job, "exec sleep 3600");
	graph = graph_of(1, count_and_run, &job);
	assert_ok(dgr_action_set_timeout(graph, 0, 10 * DGR_MS));
	assert_ok(dgr_action_set_retry(graph, 0, OPTS(retry, .attempts = 3)));
	assert_int_equal(finish_action(start_run(*state, graph, OPTS(run, .data = &attempts))),
			 -ETIMEDOUT);
	assert_int_equal(attempts, 3);
	assert_false(has_children());
	dgr_graph_free(graph);
}

static void test_cancel_races_the_start(void **state)
{
	struct job job;

	job_init(&job, "exec sleep 3600");
	job.opts.grace_ns = HOUR_NS;
	for (int i = 0; i < 100; i++) {
		struct dgr_run *run = start_action(*state, run_job, &job);

		dgr_executor_step(*state, 0); /* refused unless it is embedded */
		nap(DGR_US * 5 * i);
		dgr_run_cancel(run);
		assert_int_equal(finish_run(run), -ECANCELED);
		assert_false(has_children());
	}
}

static int host_a_group(void *arg)
{
	struct dgr_executor *executor;
	struct running running;

	assert_ok(dgr_executor_new(OPTS(executor, .workers = 1), &executor));
	start(&running, executor, STUBBORN_MEMBER, HOUR_NS);
	dprintf(*(int *)arg, "%s", running.job.out);
	return raise(SIGKILL);
}

static void test_a_group_dies_with_its_host(void **state)
{
	char text[32] = "";
	int ends[2], pidfd;

	(void)state;
	assert_ok(pipe(ends));
	assert_int_equal(in_child(host_a_group, &ends[1]), 128 + SIGKILL);
	assert_true(read(ends[0], text, sizeof(text) - 1) > 0);
	pidfd = (int)syscall(SYS_pidfd_open, strtol(text, NULL, 10), 0);
	if (pidfd >= 0)
		await_exit(pidfd);
	else
		assert_int_equal(errno, ESRCH);
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_cancel_ends_the_group),
		WITH_ONE_WORKER(test_a_stopped_process_hears_of_the_cancel),
		IN_EACH_MODE(test_a_member_has_its_grace),
		IN_EACH_MODE(test_a_zombie_needs_no_grace),
		IN_EACH_MODE(test_abort_kills_at_once),
		IN_EACH_MODE(test_abort_cuts_the_grace_short),
		IN_EACH_MODE(test_each_attempt_times_out),
		IN_EACH_MODE(test_cancel_races_the_start),
		GUARDED(test_a_group_dies_with_its_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
