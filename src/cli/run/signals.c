/* No handlers: the signals are blocked, and read in turn with everything else. */
#include "cli/run/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define DUPLICATE_WINDOW_NS 20000000

static void add_unless_ignored(sigset_t *set, int number)
{
	struct sigaction action;

	if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
		sigaddset(set, number);
}

static sigset_t set_of(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	return set;
}

static sigset_t stop_signals(void)
{
	sigset_t set = set_of(SIGINT);

	sigaddset(&set, SIGTERM);
	/* Under nohup, a hangup stays ignored. */
	add_unless_ignored(&set, SIGHUP);
	add_unless_ignored(&set, SIGTSTP);
	return set;
}

int signals_open(void)
{
	sigset_t set = stop_signals(), background_write = set_of(SIGTTOU);

	/* If whoever started us ignores SIGCHLD, the commands' exit codes would be lost. */
	signal(SIGCHLD, SIG_DFL);
	/* Failed writes are errors to handle, while commands are running. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* This one stays blocked to the end: asking for the status must never kill. */
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* We must be able to take the terminal back from an interactive command. */
	sigprocmask(SIG_BLOCK, &background_write, NULL);

	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

int signals_next(int fd)
{
	struct signalfd_siginfo info;

	return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

/*
 * timeout(1) signals its child and then their group, and a closing terminal and its shell each send
 * a hangup. That is one request, and must not count as the second, which would skip the cleanups.
 */
void signals_drop_duplicates(int number)
{
	sigset_t set = set_of(number);

	nanosleep(&(struct timespec){ .tv_nsec = DUPLICATE_WINDOW_NS }, NULL);
	sigtimedwait(&set, NULL, &(struct timespec){ 0 });
}

static void deliver(int number)
{
	sigset_t set = set_of(number), usual;

	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, &usual);
	sigprocmask(SIG_SETMASK, &usual, NULL);
}

void signals_stop_self(void)
{
	deliver(SIGTSTP);
}

void signals_die_of(int number)
{
	signal(number, SIG_DFL);
	deliver(number);
}

int signals_close(int fd)
{
	sigset_t set = stop_signals();
	int late = 0;

	for (int number; (number = signals_next(fd));) {
		if (number == SIGTSTP)
			signals_stop_self();
		else if (number != SIGUSR1)
			late = late ?: number;
	}
	close(fd);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	return late;
}
