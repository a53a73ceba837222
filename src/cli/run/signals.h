/* The signals that stop, suspend or ask about a run, as a descriptor for the event loop. */
#ifndef CLI_RUN_SIGNALS_H
#define CLI_RUN_SIGNALS_H

/* Returns the descriptor, or a negative errno. */
int signals_open(void);

/* The next signal's number, or 0 if there is none. */
int signals_next(int fd);

/* Drops the copies of a signal that was just read. */
void signals_drop_duplicates(int number);

/* Stops this program as SIGTSTP does, and returns when it goes on. */
void signals_stop_self(void);

/* Ends this program by a signal, so that a shell's script or loop that ran it ends too. */
void signals_die_of(int number);

/* Closes the descriptor, and returns the signal that was still waiting, or 0. From here on the
 * signals end the program, as they do by default. */
int signals_close(int fd);

#endif
