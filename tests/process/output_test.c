/* A process's output: told apart, bounded, prompt and whole. */
#include "support/job.h"
#include "support/test.h"

#include <signal.h>
#include <sys/syscall.h>

#define INTERLEAVED "echo a; echo b >&2; echo c; printf d >&2"

static void test_streams_are_told_apart(void **state)
{
	struct job job;

	job_init(&job, INTERLEAVED);
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "a\nc\n");
	assert_string_equal(job.err, "b\nd");
	assert_int_equal(job.lines, 2);
}

static void test_merged_streams_keep_their_order(void **state)
{
	struct job job;

	job_init(&job, INTERLEAVED);
	job.opts.flags = DGR_PROCESS_MERGE_OUTPUT;
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "a\nb\nc\nd");
	assert_int_equal(job.err_capture.total, 0);
}

static void test_an_unwanted_stream_is_discarded(void **state)
{
	struct job job;

	job_init(&job, "echo lost >&2 && readlink /proc/self/fd/2");
	job.opts.output = NULL;
	job.opts.capture_stderr = NULL;
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "/dev/null\n");
}

static void test_a_capture_is_bounded(void **state)
{
	struct job job;

	job_init(&job, "yes | head -c 1000000; yes | head -c 300000 >&2");
	job.out_capture.capacity = 5;
	/* The second run shows that a capture starts afresh. */
	for (int i = 1; i <= 2; i++) {
		assert_ok(run_action(*state, run_job, &job));
		assert_string_equal(job.out, "y\ny\ny");
		assert_int_equal(job.out_capture.size, 5);
		assert_int_equal(job.out_capture.total, 1000000);
		assert_int_equal(job.err_capture.total, 300000);
		assert_int_equal(job.lines, i * 500000);
	}
}

static void test_a_descendant_does_not_delay_the_end(void **state)
{
	struct job job;
	int descendant;

	job_init(&job, "sleep 3600 & echo $!; head -c 60000 /dev/zero >&2");
	assert_ok(run_action(*state, run_job, &job));
	assert_int_equal(job.err_capture.total, 60000);

	/* It was not interrupted, so what it left behind lives on. */
	descendant = job_await_pid(&job, *state);
	nap(20 * DGR_MS);
	assert_false(has_exited(descendant));
	assert_ok(syscall(SYS_pidfd_send_signal, descendant, SIGKILL, NULL, 0));
	await_exit(descendant);
}

static void test_an_endless_descendant_does_not_delay_the_end(void **state)
{
	struct job job;

	/* The closed pipe ends it. */
	job_init(&job, "yes >&2 & echo done");
	assert_ok(run_action(*state, run_job, &job));
	assert_string_equal(job.out, "done\n");
}

static void test_closing_the_output_is_not_the_end(void **state)
{
	struct job job;

	job_init(&job, "exec >&- 2>&-; sleep 0.05; exit 4");
	assert_int_equal(run_action(*state, run_job, &job), DGR_PROCESS_FAILED);
	assert_int_equal(job.exit.code, 4);
}

/* Each read of a pipe in packet mode gives one packet, however much more there is. */
static void test_a_short_read_is_not_the_last(void **state)
{
	struct job job;

	job_init(&job, "exec dd if=/dev/zero bs=512 count=12 oflag=direct");
	assert_ok(run_action(*state, run_job, &job));
	assert_int_equal(job.out_capture.total, 512 * 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_streams_are_told_apart),
		EMBEDDED(test_merged_streams_keep_their_order),
		EMBEDDED(test_an_unwanted_stream_is_discarded),
		IN_EACH_MODE(test_a_capture_is_bounded),
		IN_EACH_MODE(test_a_descendant_does_not_delay_the_end),
		IN_EACH_MODE(test_an_endless_descendant_does_not_delay_the_end),
		IN_EACH_MODE(test_closing_the_output_is_not_the_end),
		IN_EACH_MODE(test_a_short_read_is_not_the_last),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
