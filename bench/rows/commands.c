/* Trivial commands, four at once: by dagring's library and command, make, ninja and a bare loop. */
#include "graphs/engine.h"

#include <math.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMMANDS = 2000, CHECKED_COMMANDS = 50 };

#define JOBS 4
#define JOBS_FLAG "-j4"
#define POOL "jobs"

/* Each command is the program with a name of its own as the one argument. */
static struct {
	const char *program;
	int count;
} batch;

/* A tool has a file that lists the batch, or else runs it from this process. */
struct tool {
	const char *file, *opening, *entry; /* an entry's format takes the name, then the program */
	const char *argv[6];
	void (*run)(void);
};

static void spawn_in_loop(void)
{
	for (int i = 0; i < batch.count + JOBS; i++) {
		int status = 0;
		pid_t pid;

		if (i >= JOBS)
			must_sys(wait(&status));
		if (status != 0)
			bench_fail("a command failed");
		if (i >= batch.count)
			continue;
		const char *argv[] = { batch.program, node_name(i), NULL };

		must(-posix_spawn(&pid, argv[0], NULL, NULL, (char *const *)argv, environ));
	}
}

static int64_t start_command(struct dgr_task *task, void *arg)
{
	const char *argv[] = { batch.program, node_name(NODE_OF(arg)), NULL };

	return dgr_task_process(
		task,
		&(struct dgr_process_opts){ .sz = sizeof(struct dgr_process_opts), .argv = argv });
}

static void spawn_by_library(void)
{
	struct dgr_executor *executor = bench_executor(dgr_usable_cpus());
	struct dgr_graph *graph;

	must(dgr_executor_add_pool(executor, POOL, JOBS));
	must(dgr_graph_new(&graph));
	for (int i = 0; i < batch.count; i++) {
		must(dgr_graph_add(graph, node_name(i), start_command, ARG_OF(i)));
		must(dgr_action_add_pool(graph, i, POOL));
	}
	must(dgr_graph_seal(graph));
	bench_run(executor, graph, NULL);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

static void set_batch(const struct tool *tool, const char *program, int count)
{
	batch.program = program;
	batch.count = count;
	if (!tool->file)
		return;
	FILE *file = bench_create(tool->file);

	fputs(tool->opening, file);
	for (int i = 0; i < count; i++)
		fprintf(file, tool->entry, node_name(i), program);
	bench_close(file);
}

static void run_batch(const struct tool *tool)
{
	unlink(".ninja_log"); /* or ninja would read a longer one each time */
	if (tool->run)
		tool->run();
	else
		program_run(tool->argv);
}

static void contend(const struct contender *self, const void *work)
{
	struct tool tool = *(const struct tool *)self->with;

	(void)work;
	if (!tool.argv[0])
		tool.argv[0] = sibling_program("dagring");
	make_node_names(self->n);

	/* mkdir fails if it is run twice, and rmdir() if it was not run. */
	set_batch(&tool, "/bin/mkdir", CHECKED_COMMANDS);
	run_batch(&tool);
	for (int i = 0; i < CHECKED_COMMANDS; i++)
		must_sys(rmdir(node_name(i)));

	set_batch(&tool, "/bin/true", self->n);
	while (trial_next(self->n))
		run_batch(&tool);
}

static const struct tool library = { .run = spawn_by_library };
static const struct tool loop = { .run = spawn_in_loop };
static const struct tool command = { "plan.yaml",
				     "actions:\n",
				     "  %1$s: {run: [%2$s, %1$s]}\n",
				     { NULL, "run", JOBS_FLAG, "plan.yaml" } };
/* make starts so plain a recipe without a shell. ninja always uses one. */
static const struct tool make = {
	"Makefile", "", "all: %1$s\n%1$s:\n\t%2$s %1$s\n", { "make", "-rRs", JOBS_FLAG, "all" }
};
static const struct tool ninja = { "build.ninja",
				   "rule run\n  command = exec $program $out\n",
				   "build %1$s: run\n  program = %2$s\n",
				   { "ninja", JOBS_FLAG } };

BENCH_ROW(commands, 90, "Trivial commands, 4 at once")
{
	static const struct contender contenders[] = {
		{ "dagring/command", ROLE_DAGRING, contend, COMMANDS, &command },
		{ "dagring/library", ROLE_DAGRING, contend, COMMANDS, &library },
		{ "make", ROLE_PEER, contend, COMMANDS, &make },
		{ "ninja", ROLE_PEER, contend, COMMANDS, &ninja },
		{ "posix_spawn", ROLE_LIMIT, contend, COMMANDS, &loop },
		{ 0 },
	};
	static const struct contender scaled = { "dagring", ROLE_DAGRING, contend, 100, &library };

	if (bench_case(&(struct bench_case){ "2000", "command", contenders, NULL, PACE_SLOW })) {
		double fastest = fmin(best_figure(ROLE_PEER, METRIC_TIME),
				      best_figure(ROLE_LIMIT, METRIC_TIME));

		for (int i = 0; i < 2; i++)
			target_at_most(figure(contenders[i].name, METRIC_TIME) / fastest, 1.1,
				       "%s's time over the fastest other's", contenders[i].name);
	}
	bench_scaling(&(struct bench_case){ "processes", "command", &scaled, NULL, PACE_SLOW },
		      NULL);
}
