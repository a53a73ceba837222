/*
 * Runs the subject from a shared object. This program has no probes of its own.
 *
 *	loader OBJECT           load it at once
 *	loader OBJECT late      print the process id, and load it when a line comes
 *	loader OBJECT isolated  as in a container: with its own process ids, mounts and clock
 *	loader OBJECT headless  on another thread, once the main one has exited
 */
#include "subject.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns, in a new process, the id that it has outside. */
static int isolate(void)
{
	char outer_id[16] = "";
	FILE *offsets;
	int status;

	if (unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWTIME) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		err(EXIT_FAILURE, "unshare");
	offsets = fopen("/proc/self/timens_offsets", "w");
	if (!offsets || fputs("monotonic 86400 0\n", offsets) < 0 || fclose(offsets))
		err(EXIT_FAILURE, "timens_offsets");
	/* The files are the same, but the folder "inside" has them only for this process. */
	if (mount(".", "inside", NULL, MS_BIND, NULL))
		err(EXIT_FAILURE, "mount");
	if (fork())
		_exit(wait(&status) < 0 || status);
	if (readlink("/proc/self", outer_id, sizeof(outer_id) - 1) < 0)
		err(EXIT_FAILURE, "/proc/self");
	return atoi(outer_id);
}

static __typeof__(subject_main) *run;

static void *run_headless(void *unused)
{
	char program[1];

	(void)unused;
	while (readlink("/proc/self/exe", program, sizeof(program)) >= 0)
		usleep(100);
	_exit(run(getpid()));
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";
	int pid = strcmp(mode, "isolated") ? getpid() : isolate();
	pthread_t thread;
	void *object;

	if (!strcmp(mode, "late")) {
		dprintf(STDOUT_FILENO, "%d\n", pid);
		if (getchar() == EOF)
			return EXIT_SUCCESS;
	}
	object = dlopen(argv[1], RTLD_NOW);
	run = object ? dlsym(object, "subject_main") : NULL;
	if (!run)
		errx(EXIT_FAILURE, "%s", dlerror());
	if (!strcmp(mode, "headless") && !pthread_create(&thread, NULL, run_headless, NULL))
		syscall(SYS_exit, 0);
	/* No exit handlers: a sanitizer's would look for this process in the wrong /proc. */
	_exit(run(pid));
}
