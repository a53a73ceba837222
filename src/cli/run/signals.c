/* No handlers: the signals are blocked, and read in turn with everything else. */
#include "cli/run/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define ECHO_NS 20000000

static sigset_t stop_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* Under nohup, a hangup stays ignored. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

int signals_open(void)
{
	sigset_t set = stop_signals();

	/* If whoever started us ignores SIGCHLD, the commands' exit codes would be lost. */
	signal(SIGCHLD, SIG_DFL);
	/* Failed writes are errors to handle, while commands are running. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &set, NULL);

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
void signals_absorb_echo(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	nanosleep(&(struct timespec){ .tv_nsec = ECHO_NS }, NULL);
	sigtimedwait(&set, NULL, &(struct timespec){ 0 });
}

int signals_close(int fd)
{
	sigset_t set = stop_signals();
	int late = signals_next(fd);

	while (signals_next(fd))
		;
	close(fd);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	return late;
}
