/* What a process is given, and how its end or its failure to start is told. */
#include "support/job.h"
#include "support/test.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void test_ends(void **state)
{
	static const struct {
		const char *script;
		int64_t result;
		int code, signal;
		const char *text;
	} cases[] = {
		{ "true", 0, 0, 0, "" },
		{ "exit 7", DGR_PROCESS_FAILED, 7, 0, "exit code 7" },
		{ "exit 255", DGR_PROCESS_FAILED, 255, 0, "exit code 255" },
		{ "kill -USR1 $$", DGR_PROCESS_FAILED, -1, SIGUSR1, "killed by SIGUSR1" },
		{ "kill -40 $$", DGR_PROCESS_FAILED, -1, 40, "killed by signal 40" },
	};
	struct job job;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		job_init(&job, cases[i].script);
		assert_int_equal(run_action(*state, run_job, &job), cases[i].result);
		assert_int_equal(job.exit.code, cases[i].code);
		assert_int_equal(job.exit.signal, cases[i].signal);
		assert_int_equal(job.exit.failed_step, DGR_SPAWN_NONE);
		assert_string_equal(job.error.text, cases[i].text);
		assert_false(has_children());
	}
}

static void write_script(const char *folder, const char *name, const char *text, mode_t mode)
{
	int dir = open(folder, O_DIRECTORY);
	int file = openat(dir, name, O_WRONLY | O_CREAT, mode);

	assert_int_equal(write(file, text, strlen(text)), strlen(text));
	close(file);
	close(dir);
}

static void test_a_program_that_is_still_open_for_writing(void **state)
{
	enum { CLOSED, CANCELED, LEFT_OPEN };
	char *folder = temp_folder_new(), path[256];
	struct job job;

	write_script(folder, "tool", "#!/bin/sh\n", 0700);
	snprintf(path, sizeof(path), "%s/tool", folder);
	job_init(&job, "");
	job.opts.argv = LIST(path);
	for (int row = CLOSED; row <= LEFT_OPEN; row++) {
		int writer = open(path, O_WRONLY | O_CLOEXEC);
		struct dgr_run *run = start_action(*state, run_job, &job);

		for (int i = 0; i < 10; i++)
			assert_ok(run_action(*state, sleep_briefly, NULL));
		if (row == CLOSED)
			assert_ok(close(writer));
		if (row == CANCELED)
			dgr_run_cancel(run);
		assert_int_equal(finish_action(run), ((int[]){ 0, -ECANCELED, -ETXTBSY })[row]);
		assert_int_equal(job.exit.failed_step,
				 row == LEFT_OPEN ? DGR_SPAWN_PROGRAM : DGR_SPAWN_NONE);
		if (row != CLOSED)
			assert_ok(close(writer));
	}
	temp_folder_free(folder);
}

static void test_finding_the_program(void **state)
{
	static const struct {
		const char *program, *path;
		int64_t result;
	} cases[] = {
		{ "./tool é", "PATH=/absent", 0 },     { "tool é", "PATH=/absent:/dev/null:.", 0 },
		{ "tool é", "PATH=/absent:", 0 },      { "tool é", "PATH=/bin", -ENOENT },
		{ "tool é", NULL, -ENOENT },	       { "true", NULL, 0 },
		{ "true", "PATH=/absent", -ENOENT },   { "true", "PATH=.:/bin", 0 },
		{ "true", "PATH=.:/absent", -EACCES }, { "./true", NULL, -EACCES },
		{ "./text", NULL, -ENOEXEC },
	};
	char *folder = temp_folder_new();
	struct job job;

	write_script(folder, "tool é", "#!/bin/sh\n", 0755);
	write_script(folder, "true", "#!/bin/sh\nexit 1\n", 0644);
	write_script(folder, "text", "exit 0\n", 0755);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		job_init(&job, NULL);
		job.opts.argv = LIST(cases[i].program);
		job.opts.env = LIST(cases[i].path);
		job.opts.dir = folder;
		assert_int_equal(run_action(*state, run_job, &job), cases[i].result);
		assert_int_equal(job.exit.failed_step,
				 cases[i].result ? DGR_SPAWN_PROGRAM : DGR_SPAWN_NONE);
		assert_false(has_children());
	}
	assert_string_equal(job.error.text, "cannot run './text': Exec format error");
	temp_folder_free(folder);
}

static void test_missing_directory(void **state)
{
	struct job job;

	job_init(&job, "true");
	job.opts.dir = "/absent";
	assert_int_equal(run_action(*state, run_job, &job), -ENOENT);
	assert_int_equal(job.exit.failed_step, DGR_SPAWN_DIRECTORY);
	assert_int_equal(job.exit.code, -1);
	assert_string_equal(job.error.text,
			    "cannot enter directory '/absent': No such file or directory");
	assert_false(has_children());
}

static void test_bad_options(void **state)
{
	struct job job;

	job_init(&job, "true");
	job.opts.flags = 1U << 20;
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
	job.opts.flags = 0;
	job.out_capture.buffer = NULL;
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
	job_init(&job, "true");
	job.opts.argv = NULL;
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
	job.opts.argv = LIST(NULL);
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
	job.opts.argv = LIST("");
	assert_int_equal(run_action(*state, run_job, &job), -EINVAL);
}

/* Spoils its strings before the process can have started. */
static int64_t run_from_the_stack(struct dgr_task *task, void *arg)
{
	char word[] = "a 'b' $c;", variable[] = "GIVEN=é=1", dir[] = "/dev";
	struct job *job = arg;
	struct dgr_process_opts opts = job->opts;
	int64_t result;

	opts.argv = LIST("sh", "-c", "echo \"$1|$2|$GIVEN|$INHERITED|$(pwd)\"", "sh", word, "");
	opts.env = LIST(variable);
	opts.dir = dir;
	result = dgr_task_process(task, &opts);
	explicit_bzero(word, sizeof(word));
	explicit_bzero(variable, sizeof(variable));
	explicit_bzero(dir, sizeof(dir));
	return result;
}

static void test_arguments_and_environment(void **state)
{
	struct job job;

	job_init(&job, NULL);
	assert_ok(run_action(*state, run_from_the_stack, &job));
	assert_string_equal(job.out, "a 'b' $c;||é=1||/dev\n");
	job_init(&job, "echo $INHERITED");
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "yes\n");
}

static const char *output_of(struct dgr_executor *executor, const char *const *argv)
{
	static struct job job;

	job_init(&job, NULL);
	job.opts.argv = argv;
	assert_ok(run_action(executor, run_job, &job));
	return job.out;
}

static void test_surroundings(void **state)
{
	int leaky = fcntl(STDERR_FILENO, F_DUPFD, 50);
	const char *status;
	long pid, group;
	char *rest;

	signal(SIGHUP, SIG_IGN);
	status = output_of(*state, LIST("cat", "/proc/self/status"));
	signal(SIGHUP, SIG_DFL);
	assert_non_null(strstr(status, "SigBlk:\t0000000000000000\n"));
	assert_non_null(strstr(status, "SigIgn:\t0000000000000000\n"));
	assert_int_equal(
		strtoull(strstr(status, "Cpus_allowed:") + strlen("Cpus_allowed:"), NULL, 16),
		thread_status(getpid(), "Cpus_allowed", 16));

	/* The fourth is the listing's own. */
	assert_string_equal(output_of(*state, LIST("ls", "/proc/self/fd")), "0\n1\n2\n3\n");
	close(leaky);
	assert_string_equal(output_of(*state, LIST("readlink", "/proc/self/fd/0")), "/dev/null\n");

	pid = strtol(output_of(*state, LIST("cut", "-d", " ", "-f", "1,5", "/proc/self/stat")),
		     &rest, 10);
	group = strtol(rest, NULL, 10);
	assert_int_equal(group, pid);
}

static void test_surroundings_of_a_pinned_worker(void **state)
{
	int cpu = sched_getcpu();

	executor_with(state, OPTS(executor, .cpus = &cpu, .cpu_count = 1));
	test_surroundings(state);
}

static int64_t accept_code_3(struct dgr_task *task, int64_t result, void *arg)
{
	struct job *job = arg;

	(void)task;
	return result == DGR_PROCESS_FAILED && job->exit.code == 3 ? 33 : result;
}

static int64_t run_leniently(struct dgr_task *task, void *job)
{
	dgr_task_then(task, accept_code_3, job);
	return run_job(task, job);
}

static void test_a_continuation_decides(void **state)
{
	struct job job;

	job_init(&job, "exit 3");
	assert_int_equal(run_action(*state, run_leniently, &job), 33);
}

static int64_t start_then_fail(struct dgr_task *task, void *job)
{
	run_job(task, job);
	return -EIO;
}

static void test_a_dropped_start_runs_nothing(void **state)
{
	struct job job;

	job_init(&job, "exec sleep 3600");
	assert_int_equal(run_action(*state, start_then_fail, &job), -EIO);
	assert_false(has_children());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TWO_WORKERS(test_a_program_that_is_still_open_for_writing),
		IN_EACH_MODE(test_ends),
		WITH_ONE_WORKER(test_finding_the_program),
		IN_EACH_MODE(test_missing_directory),
		EMBEDDED(test_bad_options),
		IN_EACH_MODE(test_arguments_and_environment),
		EMBEDDED(test_surroundings),
		WITH_ONE_WORKER(test_surroundings_of_a_pinned_worker),
		IN_EACH_MODE(test_a_continuation_decides),
		EMBEDDED(test_a_dropped_start_runs_nothing),
	};

	setenv("INHERITED", "yes", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
