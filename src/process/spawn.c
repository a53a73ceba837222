/*
 * Starting, signalling and reaping a child process.
 *
 * Until it executes its program the child shares the host's memory, as with vfork(), so the cost
 * does not grow with the host. posix_spawn() does the same, but cannot say which step failed,
 * search the child's own PATH, or arm the lifeline before the program runs.
 *
 * The lifeline is a pipe that carries nothing. The host holds both ends, and each is set to send
 * SIGKILL to the child's group when the other closes. So however the host dies, the kernel kills
 * the group. The pipe also names the group by identity, where a number might have been reused.
 */
#include "process/spawn.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KERNEL_SIGSET_SIZE (_NSIG / 8)
#define CHILD_STACK_SIZE (32 * 1024)

/*
 * For code that runs in the child. It borrows the state of a suspended thread and never returns,
 * so it hides from sanitizers, and enters the kernel by syscall(), which nobody wraps.
 */
#ifdef __clang__
#define IN_CHILD __attribute__((disable_sanitizer_instrumentation, no_sanitize("address")))
#else
#define IN_CHILD __attribute__((no_sanitize("address", "thread")))
#endif

/* clone() by its other name: ThreadSanitizer takes the usual one for a fork. */
int __clone(int (*fn)(void *), void *stack, int flags, void *arg, ...);

/* What the child is told, and what it answers if it fails. */
struct launch {
	const struct command *command;
	const char *const *env;
	const char *search_path;
	const int *lifeline;
	int output[OUTPUT_STREAMS]; /* the ends to write to */
	enum dgr_spawn_step step;
	int error;
};

IN_CHILD static bool lead_group(const struct launch *launch)
{
	const int *lifeline = launch->lifeline;
	long group = -syscall(SYS_getpid);

	return (launch->command->new_session ? syscall(SYS_setsid) : syscall(SYS_setpgid, 0, 0)) >=
		       0 &&
	       syscall(SYS_fcntl, lifeline[0], F_SETOWN, group) == 0 &&
	       syscall(SYS_fcntl, lifeline[1], F_SETOWN, group) == 0;
}

/* The lowest inherited descriptor from @from on, or UINT_MAX. */
IN_CHILD static unsigned int next_inherited(const struct command *command, unsigned int from)
{
	unsigned int next = UINT_MAX;

	for (size_t i = 0; i < command->inherit_count; i++)
		if ((unsigned int)command->inherit[i] >= from &&
		    (unsigned int)command->inherit[i] < next)
			next = (unsigned int)command->inherit[i];
	return next;
}

/* Makes @fd a copy of @source, or else /dev/null. Every lower descriptor must be open. */
IN_CHILD static bool place_standard(const struct command *command, unsigned int fd, long source)
{
	if (next_inherited(command, fd) == fd)
		return syscall(SYS_fcntl, fd, F_SETFD, 0) == 0;
	if (source >= 0)
		return syscall(SYS_dup3, source, fd, 0) >= 0;
	syscall(SYS_close, fd);
	return syscall(SYS_openat, AT_FDCWD, _PATH_DEVNULL, O_RDWR) == fd;
}

/* The limit on descriptors can be a billion, so those that are open are looked up. */
IN_CHILD static bool close_listed(unsigned int first, unsigned int last)
{
	_Alignas(struct dirent) char entries[2048];
	long size, list = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_CLOEXEC);

	if (list < 0)
		return false;
	while ((size = syscall(SYS_getdents64, list, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((struct dirent *)&entries[at])->d_reclen) {
			const char *digit = entries + at + offsetof(struct dirent, d_name);
			long fd = 0;

			while (*digit >= '0' && *digit <= '9')
				fd = 10 * fd + *digit++ - '0';
			if (fd >= first && fd <= last && fd != list)
				syscall(SYS_close, fd);
		}
	}
	syscall(SYS_close, list);
	return !size;
}

/* A seccomp profile may forbid close_range(), and /proc may not be mounted. */
IN_CHILD static bool close_between(unsigned int first, unsigned int last)
{
	struct rlimit limit;

	if (!syscall(SYS_close_range, first, last, 0) || close_listed(first, last))
		return true;
	if (syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit))
		return false;
	for (rlim_t fd = first; fd <= last && fd < limit.rlim_max; fd++)
		syscall(SYS_close, fd);
	return true;
}

IN_CHILD static bool close_the_rest(const struct command *command)
{
	for (unsigned int from = STDERR_FILENO + 1, kept;; from = kept + 1) {
		kept = next_inherited(command, from);
		if (kept > from && !close_between(from, kept - 1))
			return false;
		if (kept == UINT_MAX)
			return true;
		if (syscall(SYS_fcntl, kept, F_SETFD, 0) < 0)
			return false;
	}
}

/* SIGTTOU is still blocked, which lets a background group do this. */
IN_CHILD static bool take_terminal(void)
{
	long terminal = syscall(SYS_openat, AT_FDCWD, _PATH_TTY, O_RDWR | O_CLOEXEC);
	pid_t group = (pid_t)syscall(SYS_getpid);

	return terminal >= 0 && syscall(SYS_ioctl, terminal, TIOCSPGRP, &group) == 0;
}

IN_CHILD static bool place_descriptors(const struct launch *launch)
{
	const struct command *command = launch->command;
	long output[OUTPUT_STREAMS];

	/* Only the host may hold the lifeline. Closing it first makes room in a full table. */
	for (int i = 0; i < 2; i++)
		syscall(SYS_close, launch->lifeline[i]);
	/* In a host that has closed its own 0 to 2, a pipe may lie where another must go. */
	for (int i = 0; i < OUTPUT_STREAMS; i++) {
		output[i] = launch->output[i];
		if (output[i] < 0 || output[i] > STDERR_FILENO)
			continue;
		output[i] = syscall(SYS_fcntl, output[i], F_DUPFD, STDERR_FILENO + 1);
		if (output[i] < 0)
			return false;
	}
	return place_standard(command, STDIN_FILENO, -1) &&
	       place_standard(command, STDOUT_FILENO, output[0]) &&
	       place_standard(command, STDERR_FILENO,
			      command->merged ? STDOUT_FILENO : output[1]) &&
	       close_the_rest(command);
}

IN_CHILD static void reset_signals(void)
{
	/* To the kernel, all zeroes is SIG_DFL with no flags, the empty set, and no time. */
	static const uint64_t zeroes[8];
	static const uint64_t all[2] = { UINT64_MAX, UINT64_MAX };

	for (int signal = 1; signal < _NSIG; signal++)
		syscall(SYS_rt_sigaction, signal, zeroes, NULL, KERNEL_SIGSET_SIZE);
	/* Drop pending signals, which were sent to the host's group before we left it. After a
	 * Ctrl-Z, the shell would continue only that group, and we would stay stopped. */
	while (syscall(SYS_rt_sigtimedwait, all, NULL, zeroes, KERNEL_SIGSET_SIZE) > 0)
		continue;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeroes, NULL, KERNEL_SIGSET_SIZE);
}

/* Returns only on failure, with the errno that best explains it. */
IN_CHILD static int execute(const struct launch *launch)
{
	const char *const *argv = launch->command->argv;
	size_t name_size = strlen(argv[0]) + 1;
	const char *entry = launch->search_path;
	int error = ENOENT;
	char path[PATH_MAX];

	if (strchr(argv[0], '/')) {
		syscall(SYS_execve, argv[0], argv, launch->env);
		return errno;
	}
	do {
		size_t length = strcspn(entry, ":");

		if (length + 1 + name_size <= sizeof(path)) {
			memcpy(path, entry, length);
			path[length] = '/';
			/* An empty entry stands for the working directory. */
			memcpy(path + length + (length > 0), argv[0], name_size);
			syscall(SYS_execve, path, argv, launch->env);
			if (errno == EACCES)
				error = EACCES;
			else if (errno != ENOENT && errno != ENOTDIR)
				return errno;
		}
		entry += length;
	} while (*entry++);
	return error;
}

IN_CHILD static int child_main(void *arg)
{
	struct launch *launch = arg;
	const char *dir = launch->command->dir;

	if (!lead_group(launch) || !place_descriptors(launch) ||
	    (launch->command->foreground && !take_terminal())) {
		launch->error = errno;
	} else if (dir && syscall(SYS_chdir, dir) < 0) {
		launch->step = DGR_SPAWN_DIRECTORY;
		launch->error = errno;
	} else {
		reset_signals();
		launch->step = DGR_SPAWN_PROGRAM;
		launch->error = execute(launch);
	}
	return 127;
}

static const char *search_path_of(const char *const *env)
{
	static const char prefix[] = "PATH=";

	for (; env && *env; env++)
		if (strncmp(*env, prefix, strlen(prefix)) == 0)
			return *env + strlen(prefix);
	return _PATH_DEFPATH;
}

static int open_lifeline(int ends[2])
{
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	for (int i = 0; i < 2; i++)
		if (fcntl(ends[i], F_SETSIG, SIGKILL) < 0 || fcntl(ends[i], F_SETFL, O_ASYNC) < 0)
			return -errno;
	return 0;
}

static int open_output(int *read_end, int *write_end)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	*read_end = ends[0];
	*write_end = ends[1];
	return fcntl(*read_end, F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

static void close_all(int *fds, int count)
{
	for (int i = 0; i < count; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
		fds[i] = -1;
	}
}

static int clone_and_execute(struct launch *launch, struct spawned *child)
{
	_Alignas(16) char stack[CHILD_STACK_SIZE];
	int pidfd = -1;
	sigset_t all, saved;
	siginfo_t info;

	/* No handler of the host's may run in the child, which shares its memory. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	child->pid = __clone(child_main, stack + sizeof(stack),
			     CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, launch, &pidfd);
	pthread_sigmask(SIG_SETMASK, &saved, NULL); /* which leaves errno alone */
	if (child->pid < 0)
		return -errno;
	child->pidfd = pidfd;
	if (launch->error)
		waitid(BY_PIDFD, (id_t)pidfd, &info, WEXITED);
	return -launch->error;
}

int spawn(const struct command *command, struct spawned *child, enum dgr_spawn_step *failed_step)
{
	const char *const *env = command->env ? command->env : (const char *const *)environ;
	struct launch launch = {
		.command = command,
		.env = env,
		.search_path = search_path_of(env),
		.lifeline = child->lifeline,
		.output = { -1, -1 },
		.step = DGR_SPAWN_SETUP,
	};
	int err;

	*child = (struct spawned){ .pidfd = -1, .output = { -1, -1 }, .lifeline = { -1, -1 } };
	err = open_lifeline(child->lifeline);
	for (int i = 0; i < OUTPUT_STREAMS; i++)
		if (!err && command->piped[i])
			err = open_output(&child->output[i], &launch.output[i]);
	if (!err)
		err = clone_and_execute(&launch, child);
	close_all(launch.output, OUTPUT_STREAMS);
	if (err)
		spawned_close(child);
	*failed_step = err ? launch.step : DGR_SPAWN_NONE;
	return err;
}

/* The lifeline's owner is the group, and reads as 0 once that is empty. */
bool spawned_has_members(const struct spawned *child)
{
	struct f_owner_ex owner;

	return fcntl(child->lifeline[0], F_GETOWN_EX, &owner) == 0 && owner.pid != 0;
}

/* Whether @pid is a zombie or is gone. False if that cannot be found out. */
static bool has_exited(pid_t pid)
{
	struct pollfd process = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };

	if (process.fd < 0)
		return errno == ESRCH;

	bool exited = poll(&process, 1, 0) == 1;

	close(process.fd);
	return exited;
}

/* Only /proc lists a group. It is not read again for as long as one member is known to live. */
bool spawned_has_only_zombies(struct spawned *child)
{
	if (child->survivor && getpgid(child->survivor) == child->pid &&
	    !has_exited(child->survivor))
		return false;

	DIR *processes = opendir("/proc");
	bool zombies = false;

	if (!processes)
		return false;
	child->survivor = 0;
	for (const struct dirent *entry; !child->survivor && (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || getpgid(pid) != child->pid)
			continue;
		if (has_exited(pid))
			zombies = true;
		else
			child->survivor = pid;
	}
	closedir(processes);
	return zombies && !child->survivor;
}

void spawned_signal(const struct spawned *child, int signal)
{
	/* A group's number cannot be reused while it has a member. */
	if (spawned_has_members(child))
		kill(-child->pid, signal);
	/* A leader that has moved to another group must not keep its task waiting. */
	if (signal == SIGKILL)
		syscall(SYS_pidfd_send_signal, child->pidfd, SIGKILL, NULL, 0);
}

/* The first version of Linux's struct pidfd_info, which older headers lack. */
struct exit_query {
	uint64_t mask;
	uint32_t unused[13];
	int32_t status;
};

#define EXIT_QUERY _IOWR(0xFF, 11, struct exit_query) /* PIDFD_GET_INFO */
#define EXIT_QUERY_STATUS (1U << 3)		      /* PIDFD_INFO_EXIT */

/* From Linux 6.15, a pidfd remembers the status of a child that somebody else has reaped. */
static int recall_exit(int pidfd, struct dgr_exit *exit)
{
	struct exit_query query = { .mask = EXIT_QUERY_STATUS };
	long failed = syscall(SYS_ioctl, pidfd, EXIT_QUERY, &query);

	/* A query that overlaps the other reaper can miss both the process and its status. */
	if (failed && syscall(SYS_ioctl, pidfd, EXIT_QUERY, &query))
		return -ECHILD;
	if (!(query.mask & EXIT_QUERY_STATUS))
		return -EAGAIN;
	if (WIFEXITED(query.status))
		exit->code = WEXITSTATUS(query.status);
	else
		exit->signal = WTERMSIG(query.status);
	return 0;
}

int spawned_reap(const struct spawned *child, struct dgr_exit *exit)
{
	siginfo_t info = { 0 };

	if (waitid(BY_PIDFD, (id_t)child->pidfd, &info, WEXITED | WNOHANG) < 0)
		return recall_exit(child->pidfd, exit);
	if (!info.si_pid)
		return -EAGAIN;
	if (info.si_code == CLD_EXITED)
		exit->code = info.si_status;
	else
		exit->signal = info.si_status;
	return 0;
}

void spawned_close(struct spawned *child)
{
	for (int i = 0; i < 2; i++)
		if (child->lifeline[i] >= 0)
			fcntl(child->lifeline[i], F_SETOWN, 0);
	close_all(child->lifeline, 2);
	close_all(child->output, OUTPUT_STREAMS);
	close_all(&child->pidfd, 1);
}
