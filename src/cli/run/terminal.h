/* Job control: lending the terminal to an interactive command, and suspending all commands. */
#ifndef CLI_RUN_TERMINAL_H
#define CLI_RUN_TERMINAL_H

#include "cli/show/console.h"

#include <termios.h>

struct terminal {
	int fd; /* of the controlling terminal, or -1 */
	struct console *console;
	struct step *borrower; /* the interactive command that is running, or NULL */
	bool lent;	       /* its group has been put in the foreground */
	struct termios modes;  /* from before that */
};

void terminal_init(struct terminal *terminal, struct console *console);
void terminal_fini(struct terminal *terminal);

/* For an interactive command that is about to start. Returns its flags for dgr_task_process(). */
uint64_t terminal_lend(struct terminal *terminal, struct step *step);

/* The command has ended. Returns whether Ctrl-C did that, which then comes to us as a signal. */
bool terminal_take_back(struct terminal *terminal);

/* Sees whether the terminal has stopped the interactive command. We then stop too. */
void terminal_check(struct terminal *terminal);

/* Stops the commands and this program, and returns when both go on. */
void terminal_suspend(struct terminal *terminal, struct dgr_executor *executor);

#endif
