/* What a process may share with its host: descriptors, the terminal, and pipes that outlive it. */
#include "support/job.h"
#include "support/seccomp.h"
#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#define GROUP "$(cut -d' ' -f5 /proc/$$/stat)"
#define SESSION "$(cut -d' ' -f6 /proc/$$/stat)"
#define FOREGROUND "$(cut -d' ' -f8 /proc/$$/stat)"

static void assert_reads(int fd, const char *want)
{
	char got[16] = "";

	assert_int_equal(read(fd, got, sizeof(got) - 1), strlen(want));
	assert_string_equal(got, want);
}

static void test_only_listed_descriptors_are_inherited(void **state)
{
	struct job job;
	int ends[2];

	assert_ok(pipe2(ends, O_CLOEXEC));
	for (int fd = 200; fd < 204; fd++)
		assert_int_equal(dup3(ends[1], fd, fd == 200 ? O_CLOEXEC : 0), fd);
	job_init(&job, "cd /proc/$$/fd; echo 2??; echo hi >200");
	job.opts.inherit = (const int[]){ 202, 200 };
	job.opts.inherit_count = 2;
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "200 202\n");
	assert_reads(ends[0], "hi\n");
	for (int fd = 200; fd < 204; fd++)
		close(fd);
	close(ends[0]);
	close(ends[1]);
}

static int inherit_without(void *count)
{
	static const int calls[] = { SYS_close_range, SYS_getdents64 };
	struct dgr_executor *executor;
	struct job job;

	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 256, 256 }));
	for (int fd = 100; fd < 256; fd++)
		assert_int_equal(dup2(STDERR_FILENO, fd), fd);
	filter_system_calls(calls, *(size_t *)count, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	assert_ok(dgr_executor_new(OPTS(executor, .workers = 1), &executor));
	job_init(&job, "for n in $(seq 3 255); do [ ! -h /proc/$$/fd/$n ] || echo $n; done");
	job.opts.inherit = (const int[]){ 202, 200 };
	job.opts.inherit_count = 2;
	assert_ok(run_action(executor, run_job, &job));
	dgr_executor_free(executor);
	return strcmp(job.out, "200\n202\n") != 0;
}

static void test_the_rest_are_closed_without_close_range_or_proc(void **state)
{
	(void)state;
	for (size_t count = 1; count <= 2; count++)
		assert_ok(in_child(inherit_without, &count));
}

static void test_input_is_inherited(void **state)
{
	int ends[2], input = dup(STDIN_FILENO);
	struct job job;

	assert_ok(pipe(ends));
	assert_int_equal(write(ends[1], "word", 4), 4);
	close(ends[1]);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	job_init(&job, "cat");
	job.opts.inherit = (const int[]){ STDIN_FILENO };
	job.opts.inherit_count = 1;
	assert_ok(run_action(*state, run_job, &job));
	dup2(input, STDIN_FILENO);
	close(input);
	assert_string_equal(job.out, "word");
}

static void test_conflicting_options(void **state)
{
	struct job job;

	job_init(&job, "true");
	job.opts.flags = DGR_PROCESS_NO_TERMINAL | DGR_PROCESS_FOREGROUND;
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
	job.opts.flags = 0;
	job.opts.inherit_count = 1;
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
}

static int on_a_terminal(void *name)
{
	static const struct {
		uint64_t flags;
		const char *script;
	} cases[] = {
		{ 0, "true </dev/tty && test " FOREGROUND " != $$" },
		{ DGR_PROCESS_NO_TERMINAL, "! true </dev/tty && test " SESSION GROUP " = $$$$" },
		{ DGR_PROCESS_FOREGROUND, "test " FOREGROUND " = $$" },
	};
	struct dgr_executor *executor;
	struct job job;

	assert_true(setsid() > 0);
	assert_ok(ioctl(open(name, O_RDWR), TIOCSCTTY, 0));
	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		job_init(&job, cases[i].script);
		job.opts.flags = cases[i].flags;
		assert_ok(run_action(executor, run_job, &job));
	}
	dgr_executor_free(executor);
	return 0;
}

static void test_the_terminal_is_given_or_withheld(void **state)
{
	int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);

	(void)state;
	if (terminal < 0)
		skip();
	assert_ok(unlockpt(terminal));
	assert_ok(in_child(on_a_terminal, ptsname(terminal)));
	close(terminal);
}

static void note_pid(struct dgr_task *task, enum dgr_stream stream, const char *bytes, size_t size,
		     void *arg)
{
	struct job *job = arg;

	(void)task, (void)stream, (void)bytes, (void)size;
	job->lines = *job->opts.pid;
	if (job->lines > 0)
		kill(job->lines, SIGKILL);
}

static void test_the_id_is_known_while_it_runs(void **state)
{
	struct job job;
	int pid = -1;

	job_init(&job, "echo $$; exec sleep 3600");
	job.opts.pid = &pid;
	job.opts.output = note_pid;
	assert_int_equal(run_action(*state, run_job, &job), DGR_PROCESS_FAILED);
	assert_int_equal(job.lines, strtol(job.out, NULL, 10));
	assert_int_equal(pid, 0);
}

static void test_lingering_ends_when_the_output_closes(void **state)
{
	struct job job;
	int leftover[2];

	job_init(&job, "{ while kill -0 $$ 2>&-; do sleep 0.01; done; echo late; } &");
	job.opts.linger_ns = DGR_FOREVER;
	job.opts.leftover = leftover;
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "late\n");
	assert_int_equal(leftover[0], -1);
	assert_int_equal(leftover[1], -1);
}

static void test_a_held_pipe_is_handed_over(void **state)
{
	struct job job;
	int leftover[2], go[2];

	assert_ok(pipe2(go, O_CLOEXEC));
	assert_int_equal(dup3(go[0], 200, O_CLOEXEC), 200);
	job_init(&job, "{ read line </dev/fd/200; echo $line; } 2>&- &");
	job.opts.inherit = (const int[]){ 200 };
	job.opts.inherit_count = 1;
	job.opts.capture_stderr = NULL;
	job.opts.output = NULL;
	job.opts.linger_ns = DGR_MS;
	job.opts.leftover = leftover;
	assert_ok(run_action(*state, run_job, &job));
	assert_int_equal(leftover[1], -1);
	assert_ok(fcntl(leftover[0], F_SETFL, 0));
	assert_int_equal(write(go[1], "alive\n", 6), 6);
	assert_reads(leftover[0], "alive\n");
	close(leftover[0]);
	close(go[0]);
	close(go[1]);
	close(200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_only_listed_descriptors_are_inherited),
		cmocka_unit_test(test_the_rest_are_closed_without_close_range_or_proc),
		EMBEDDED(test_input_is_inherited),
		EMBEDDED(test_conflicting_options),
		cmocka_unit_test(test_the_terminal_is_given_or_withheld),
		IN_EACH_MODE(test_the_id_is_known_while_it_runs),
		IN_EACH_MODE(test_lingering_ends_when_the_output_closes),
		IN_EACH_MODE(test_a_held_pipe_is_handed_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
