/* See job.h. */
#include "support/job.h"

#include "support/test.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void count_lines(struct dgr_task *task, enum dgr_stream stream, const char *bytes,
			size_t size, void *arg)
{
	struct job *job = arg;

	(void)task;
	for (size_t i = 0; stream == DGR_STDOUT && i < size; i++)
		if (bytes[i] == '\n')
			job->lines++;
}

void job_init(struct job *job, const char *script)
{
	*job = (struct job){
		.opts = *OPTS(process, .argv = job->shell, .output = count_lines, .output_arg = job,
			      .capture_stdout = &job->out_capture,
			      .capture_stderr = &job->err_capture, .exit = &job->exit,
			      .error = &job->error),
		.shell = { "/bin/sh", "-c", script },
		.out_capture = { .buffer = job->out, .capacity = JOB_OUTPUT_SIZE - 1 },
		.err_capture = { .buffer = job->err, .capacity = JOB_OUTPUT_SIZE - 1 },
	};
}

int64_t run_job(struct dgr_task *task, void *job)
{
	return dgr_task_process(task, &((struct job *)job)->opts);
}

int job_await_pid(struct job *job, struct dgr_executor *executor)
{
	pid_t pid = 0;
	int pidfd;

	pump_until(executor, job->lines > 0);
	/* Reads no further than the line: more may be arriving. */
	for (const char *digit = job->out; *digit != '\n'; digit++)
		pid = pid * 10 + (*digit - '0');
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	assert_true(pidfd >= 0);
	return pidfd;
}

bool has_exited(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) == 1;
}

void await_exit(int pidfd)
{
	while (!has_exited(pidfd))
		nap(DGR_MS);
	close(pidfd);
}

bool has_children(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}
