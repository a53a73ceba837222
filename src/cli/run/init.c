/* A separate process reaps orphans, since waitpid(-1) would also take the commands' statuses. */
#include "cli/run/init.h"

#include "cli/run/options.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void reap_until_exit(pid_t worker, const sigset_t *all)
{
	for (;;) {
		siginfo_t info;
		int number = sigwaitinfo(all, &info), status;

		/* What is typed at the terminal has reached the whole group already. */
		if (number > 0 && number != SIGCHLD &&
		    (info.si_code != SI_KERNEL || number == SIGHUP) && info.si_pid != worker)
			kill(worker, number);
		for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
			if (pid == worker)
				_exit(WIFEXITED(status) ? WEXITSTATUS(status)
							: EXIT_SIGNALED + WTERMSIG(status));
	}
}

void init_fork_if_pid1(void)
{
	sigset_t all, usual;

	if (getpid() != 1)
		return;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);
	signal(SIGCHLD, SIG_DFL);

	pid_t worker = fork();

	if (worker > 0)
		reap_until_exit(worker, &all);
	sigprocmask(SIG_SETMASK, &usual, NULL);
}
