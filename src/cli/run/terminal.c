/*
 * Commands have process groups of their own, so the terminal's signals reach either us or the one
 * interactive command. Each side's are passed on to the other. SIGTTOU is blocked meanwhile.
 */
#include "cli/run/terminal.h"

#include "cli/base/number.h"
#include "cli/run/signals.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Bounds Ctrl-Z's wait for commands to be spawned: one may be waiting for descriptors. */
#define START_TIMEOUT_NS DGR_SECOND
#define START_POLL_MS 10

void terminal_init(struct terminal *terminal, struct console *console)
{
	*terminal =
		(struct terminal){ .fd = open("/dev/tty", O_RDWR | O_CLOEXEC), .console = console };
}

void terminal_fini(struct terminal *terminal)
{
	if (terminal->console && terminal->fd >= 0)
		close(terminal->fd);
}

static bool is_foreground(const struct terminal *terminal)
{
	return tcgetpgrp(terminal->fd) == getpgrp();
}

uint64_t terminal_lend(struct terminal *terminal, struct step *step)
{
	terminal->borrower = step;
	console_lend(terminal->console, step);
	terminal->lent = is_foreground(terminal) && tcgetattr(terminal->fd, &terminal->modes) == 0;
	return terminal->lent ? DGR_PROCESS_FOREGROUND : 0;
}

static void take_foreground(struct terminal *terminal)
{
	if (terminal->lent)
		tcsetpgrp(terminal->fd, getpgrp());
	terminal->lent = false;
}

bool terminal_take_back(struct terminal *terminal)
{
	int number = terminal->borrower->exit.signal;
	bool interrupted = terminal->lent && number == SIGINT;

	/* As a shell does: what was killed may have left the echo off. */
	if (terminal->lent && number)
		tcsetattr(terminal->fd, TCSANOW, &terminal->modes);
	take_foreground(terminal);
	terminal->borrower = NULL;
	if (interrupted)
		kill(0, SIGINT);
	return interrupted;
}

static void give_foreground(struct terminal *terminal)
{
	terminal->lent = is_foreground(terminal) &&
			 tcgetattr(terminal->fd, &terminal->modes) == 0 &&
			 tcsetpgrp(terminal->fd, terminal->borrower->pid) == 0;
}

void terminal_check(struct terminal *terminal)
{
	pid_t pid = terminal->borrower ? terminal->borrower->pid : 0;
	siginfo_t info = { 0 };

	if (!pid || terminal->fd < 0 || waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG) < 0 ||
	    !info.si_pid)
		return;
	/* It began while we were in the background, and we have been brought forward since. */
	if (info.si_status != SIGTSTP && is_foreground(terminal)) {
		give_foreground(terminal);
		kill(-pid, SIGCONT);
	} else {
		kill(0, SIGTSTP);
	}
}

/* Returns whether every command has a process by now. */
static bool signal_commands(const struct console *console, int number)
{
	bool all = true;

	for (const GList *link = console->running.head; link; link = link->next) {
		const struct activity *activity = link->data;

		if (activity->step->pid)
			kill(-activity->step->pid, number);
		all &= activity->step->pid || !activity->step->action->run;
	}
	return all;
}

void terminal_suspend(struct terminal *terminal, struct dgr_executor *executor)
{
	struct pollfd work = { .fd = dgr_executor_fd(executor), .events = POLLIN };
	uint64_t deadline_ns = now_ns() + START_TIMEOUT_NS;

	/* Their process groups are orphaned, so the kernel would discard SIGTSTP. */
	while (!signal_commands(terminal->console, SIGSTOP) && now_ns() < deadline_ns)
		if (poll(&work, 1, START_POLL_MS) > 0)
			dgr_executor_step(executor, 1);
	take_foreground(terminal);
	console_clear(terminal->console);
	signals_stop_self();
	if (terminal->borrower && terminal->borrower->pid)
		give_foreground(terminal);
	signal_commands(terminal->console, SIGCONT);
}
