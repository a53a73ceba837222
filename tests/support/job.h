/* A job: a process to run as an action, with room for all that comes of it. */
#ifndef TESTS_SUPPORT_JOB_H
#define TESTS_SUPPORT_JOB_H

#include <dagring.h>
#include <stdatomic.h>
#include <sys/types.h>

#define JOB_OUTPUT_SIZE 4096

struct job {
	struct dgr_process_opts opts;
	const char *shell[4];
	char out[JOB_OUTPUT_SIZE]; /* both end with a NUL */
	char err[JOB_OUTPUT_SIZE];
	struct dgr_capture out_capture, err_capture;
	struct dgr_exit exit;
	struct dgr_error error;
	atomic_int lines; /* of standard output so far */
};

/* Prepare to run @script under /bin/sh. The test may then change the options. */
void job_init(struct job *job, const char *script);

/* The callback, with the job as its argument. */
int64_t run_job(struct dgr_task *task, void *job);

/* Wait for the job's first line, which is a process id, and return a pidfd for that. */
int job_await_pid(struct job *job, struct dgr_executor *executor);

bool has_exited(int pidfd);

/* Wait until the process has exited, then close @pidfd. */
void await_exit(int pidfd);

/* Whether this process has any child, alive or a zombie. */
bool has_children(void);

#endif
