/* A child process as the kernel sees it: starting, signalling and reaping. It knows no tasks. */
#ifndef PROCESS_SPAWN_H
#define PROCESS_SPAWN_H

#include <dagring/process.h>
#include <sys/types.h>

#define BY_PIDFD ((idtype_t)3) /* P_PIDFD, which glibc 2.34 lacks */

#define OUTPUT_STREAMS 2 /* standard output, then standard error */

struct command {
	const char *const *argv;
	const char *const *env; /* or NULL */
	const char *dir;	/* or NULL */
	const int *inherit;
	size_t inherit_count;
	bool piped[OUTPUT_STREAMS];
	bool merged; /* standard error is a copy of standard output */
	bool new_session, foreground;
};

/* A descriptor that is not open is -1. */
struct spawned {
	pid_t pid;
	int pidfd;
	int output[OUTPUT_STREAMS]; /* non-blocking */
	int lifeline[2];
	pid_t survivor; /* the member of its group that was last seen alive, or 0 */
};

/*
 * Blocks until the program is executing.
 * On error @failed_step is set, and no process or descriptor is left.
 */
int spawn(const struct command *command, struct spawned *child, enum dgr_spawn_step *failed_step);

/* Whether the child's group has a member. The child itself is one until it is reaped. */
bool spawned_has_members(const struct spawned *child);

/* Whether the group's members are all zombies, which another process has yet to reap. */
bool spawned_has_only_zombies(struct spawned *child);

void spawned_signal(const struct spawned *child, int signal);

/* Returns 0 and fills in @exit, -EAGAIN to be asked again, or -ECHILD if the status is lost. */
int spawned_reap(const struct spawned *child, struct dgr_exit *exit);

/* Closes the descriptors. What is left of the group no longer dies with the host. */
void spawned_close(struct spawned *child);

#endif
