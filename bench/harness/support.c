/* Small services for rows: checked calls, memory readings, other programs, executors. */
#include "bench.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* jemalloc's; absent from a sanitizer's build. */
int mallctl(const char *name, void *old, size_t *old_size, void *fresh, size_t size) OPTIONAL;

int bench_must(int64_t result, const char *call)
{
	if (result < 0)
		bench_fail("%s: %s", call, dgr_strerror(result));
	return (int)result;
}

void *bench_alloc(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory)
		bench_fail("out of memory");
	return memory;
}

FILE *bench_create(const char *path)
{
	FILE *file = fopen(path, "we");

	if (!file)
		bench_fail("cannot write %s: %s", path, strerror(errno));
	return file;
}

void bench_close(FILE *file)
{
	bool failed = ferror(file);

	if (fclose(file) != 0 || failed)
		bench_fail("cannot write a file: %s", strerror(errno));
}

double proc_bytes(const char *path, const char *field)
{
	FILE *file = fopen(path, "re");
	size_t length = strlen(field);
	double bytes = NAN;
	char line[256];

	if (!file)
		return NAN;
	while (fgets(line, sizeof(line), file))
		if (strncmp(line, field, length) == 0 && line[length] == ':')
			bytes = 1024 * strtod(line + length + 1, NULL);
	fclose(file);
	return bytes;
}

double resident_bytes(void)
{
	if (mallctl) {
		mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
		mallctl("arena.4096.purge", NULL, NULL, NULL, 0); /* 4096 means all arenas */
	} else {
		malloc_trim(0);
	}
	double bytes = proc_bytes("/proc/self/smaps_rollup", "Anonymous");

	if (isnan(bytes))
		bench_fail("cannot read /proc/self/smaps_rollup");
	return bytes;
}

uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)(*state >> 33);
}

const char *sibling_program(const char *name)
{
	static char path[PATH_MAX + NAME_MAX];
	char *slash = realpath("/proc/self/exe", path) ? strrchr(path, '/') : NULL;

	if (!slash)
		bench_fail("cannot read /proc/self/exe");
	snprintf(slash + 1, NAME_MAX, "%s", name);
	return path;
}

pid_t program_start(const char *const argv[], int output)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	if (output < 0)
		posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	else
		posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	int err = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (err == ENOENT)
		trial_missing("%s was not found", argv[0]);
	if (err)
		bench_fail("cannot start %s: %s", argv[0], strerror(err));
	return pid;
}

void program_finish(pid_t pid, const char *name)
{
	int status;

	must_sys(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status))
		bench_fail("%s: %s", name, strsignal(WTERMSIG(status)));
	if (status != 0)
		bench_fail("%s: exit status %d", name, WEXITSTATUS(status));
}

void program_run(const char *const argv[])
{
	program_finish(program_start(argv, -1), argv[0]);
}

struct dgr_executor *bench_executor_spinning(int workers, uint64_t spin_ns)
{
	struct dgr_error error = { "" };
	struct dgr_executor_opts opts = { .sz = sizeof(opts),
					  .workers = (uint32_t)workers,
					  .flags = workers ? 0 : DGR_EXECUTOR_EMBEDDED,
					  .spin_ns = spin_ns,
					  .error = &error };
	struct dgr_executor *executor;

	if (dgr_executor_new(&opts, &executor) < 0)
		bench_fail("%s", error.text);
	return executor;
}

struct dgr_executor *bench_executor(int workers)
{
	return bench_executor_spinning(workers, 0);
}

void bench_run(struct dgr_executor *executor, const struct dgr_graph *graph,
	       const struct dgr_run_opts *opts)
{
	struct dgr_run *run;

	must(dgr_run_start(executor, graph, opts, &run));
	must(dgr_run_wait(run));
	dgr_run_free(run);
}
