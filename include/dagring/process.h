/*
 * Running a process as what a task waits for.
 *
 * The process leads a new process group. By default it gets /dev/null as input and descriptors 0 to
 * 2 only. It has default signal handling, and the CPUs that the executor was created with.
 *
 * Thread safety: as in dagring/task.h.
 */
#ifndef DAGRING_PROCESS_H
#define DAGRING_PROCESS_H

#include <dagring/base.h>

/* A completion: the process exited with a code other than 0, or a signal ended it. */
#define DGR_PROCESS_FAILED (-EREMOTEIO)

/* Send standard error into standard output's pipe, which keeps the order between the two. */
#define DGR_PROCESS_MERGE_OUTPUT (1U << 0)
/* Start a new session. A prompt on /dev/tty then fails, where it would stop the process. */
#define DGR_PROCESS_NO_TERMINAL (1U << 1)
/* Make its group the foreground of the host's terminal. The host must take that back. */
#define DGR_PROCESS_FOREGROUND (1U << 2)

enum dgr_stream { DGR_STDOUT = 1, DGR_STDERR = 2 };

/*
 * Receives output as it arrives, in pieces that need not be whole lines. It is called on the task's
 * worker, never after the completion, and may use the task as a callback does but starts nothing.
 * @bytes lasts until it returns.
 */
typedef void dgr_output_fn(struct dgr_task *task, enum dgr_stream stream, const char *bytes,
			   size_t size, void *arg);

/* Keeps the start of a stream. What does not fit is read and dropped. No NUL is added. */
struct dgr_capture {
	char *buffer;	 /* set by the caller */
	size_t capacity; /* likewise */
	size_t size;	 /* how much of the buffer was filled */
	uint64_t total;	 /* how much the process wrote */
};

/* The step at which a process could not be started. */
enum dgr_spawn_step {
	DGR_SPAWN_NONE,	     /* none failed */
	DGR_SPAWN_SETUP,     /* making the process and its descriptors */
	DGR_SPAWN_DIRECTORY, /* entering the directory */
	DGR_SPAWN_PROGRAM,   /* finding and executing the program */
};

/* How a process ended. */
struct dgr_exit {
	int code;   /* from 0 to 255, or -1 if it did not exit */
	int signal; /* the signal that ended it, or 0 */
	enum dgr_spawn_step failed_step;
};

struct dgr_process_opts {
	size_t sz;
	/* Ends with NULL. A program with no slash is sought in the PATH of @env, and a relative one
	 * from @dir. No shell is involved. */
	const char *const *argv;
	const char *const *env; /* every "NAME=value", then NULL. NULL: the host's */
	const char *dir;	/* NULL: the host's */
	uint64_t flags;		/* DGR_PROCESS_* */
	uint64_t grace_ns;	/* between SIGTERM and SIGKILL; 0: 2 s */
	/* A stream with neither a callback nor a capture goes to /dev/null. */
	dgr_output_fn *output;
	void *output_arg;
	/* These four may be NULL. They are reset by the call and written until the completion, so
	 * they must NEVER BE ON THE STACK: use the run's data or dgr_task_alloc(). */
	struct dgr_capture *capture_stdout;
	struct dgr_capture *capture_stderr;
	struct dgr_exit *exit;
	struct dgr_error *error; /* "exit code 7", say; "" after exit code 0 */
	/* Descriptors of the host that the process gets, under the same numbers. One from 0 to 2
	 * takes the place of /dev/null or a pipe. They must stay open until the completion. */
	const int *inherit;
	size_t inherit_count;
	/* After the exit, the longest wait for descendants to close the output. 0: none. */
	uint64_t linger_ns;
	/* These two may be NULL, and must not be on the stack either. */
	int *pid; /* the id of the process and its group while it runs, else 0 */
	/* Two places, for standard output and error. Each receives -1, or the non-blocking end of a
	 * pipe that a descendant may still write to, which the caller must read and close. */
	int *leftover;
};

/**
 * dgr_task_process() - Start a process, and wait until it exits.
 * @opts: copied, with its strings, so it may be on the stack.
 *
 * The wait ends when the process exits, or up to @opts->linger_ns later if a descendant holds its
 * output open. All that it wrote has been delivered by then. While descriptors or processes are
 * short, it waits for the executor's other processes to end. Its group is killed if the host dies.
 *
 * A cancel or a timeout sends the group one SIGTERM, then SIGKILL if any member outlasts the grace
 * period. An abort sends SIGKILL at once.
 *
 * The completion is one of these, and a continuation may judge it afresh by @opts->exit:
 *   0                       the exit code was 0
 *   DGR_PROCESS_FAILED      it was not, or a signal ended the process
 *   -ECANCELED, -ETIMEDOUT  it was interrupted, however it then ended
 *   -ECHILD                 the host reaped it first, or ignores SIGCHLD, so its status is lost
 *   other                   the error of the step that failed to start it
 *
 * Return: DGR_PENDING, or -EINVAL if there is no program in @opts->argv, or the options conflict.
 */
DGR_API int64_t dgr_task_process(struct dgr_task *task, const struct dgr_process_opts *opts);

#endif
