/* The subject's main loop, and the scenes that are more than a planted delay. */
#include "scene.h"

#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

struct dgr_executor *executor;
struct dgr_run *second_run;
atomic_int ran, failed, planted;
int pipes[2][2];

void give_up(const char *what)
{
	fprintf(stderr, "subject: cannot %s\n", what);
	_exit(EXIT_FAILURE);
}

static void with_journal(struct dgr_graph *graph)
{
	dgr_action_set_journaled(graph, 0, "1", 1);
}

static struct dgr_graph *named_graph(const char *name)
{
	struct dgr_graph *graph;

	must(!dgr_graph_new(&graph) && !dgr_graph_set_name(graph, name), "make a graph");
	return graph;
}

static struct dgr_graph *graph_of_one(struct scene *scene, const char *name, dgr_action_fn *fn)
{
	struct dgr_graph *graph = named_graph(scene->name);

	dgr_graph_add(graph, name, fn, scene);
	if (scene->shape)
		scene->shape(graph);
	must(!dgr_graph_seal(graph), "seal a graph");
	return graph;
}

static void finish(struct dgr_run *run)
{
	must(!dgr_run_wait(run), "finish a run");
	dgr_run_free(run);
}

static void run_once(struct dgr_graph *graph, uintptr_t tag, struct dgr_journal *journal)
{
	struct dgr_run_opts opts = {
		.sz = sizeof(opts), .data = (void *)tag, .tag = tag, .journal = journal
	};
	struct dgr_run *run;

	must(!dgr_graph_seal(graph) && !dgr_run_start(executor, graph, &opts, &run), "start a run");
	finish(run);
}

static void play_rounds(struct scene *scene)
{
	while (planted < ROUNDS) {
		run_once(scene->culprit_first ? scene->culprits : scene->victims, 0, NULL);
		if (scene->culprit)
			finish(second_run);
	}
}

static void play_journal(struct scene *scene)
{
	struct dgr_journal *journal;

	must(!dgr_journal_open("journal", NULL, &journal), "open a journal");
	while (planted < ROUNDS)
		run_once(scene->victims, 0, journal);
	dgr_journal_free(journal);
}

static void play_ladder(struct scene *scene)
{
	for (uintptr_t tag = 1; tag <= RUNGS; tag++)
		run_once(scene->victims, tag, NULL);
}

static void play_crowd(struct scene *scene)
{
	struct dgr_graph *graph = named_graph(scene->name);

	for (int i = 0; i < CROWD; i++)
		dgr_graph_add(graph, NULL, count, NULL);
	run_once(graph, 0, NULL);
	dgr_graph_free(graph);
}

static void play_names(struct scene *scene)
{
	static const char *const names[] = ODD_NAMES;
	struct dgr_graph *graph = named_graph(scene->name);
	char name[1024];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		dgr_graph_add(graph, names[i], count, NULL);
	for (int i = 0; i < 2; i++) {
		snprintf(name, sizeof(name), "%01000d", i);
		dgr_graph_add(graph, name, count, NULL);
	}
	run_once(graph, 0, NULL);
	dgr_graph_free(graph);
}

static int64_t nop(struct dgr_task *task, void *scene)
{
	io_uring_prep_nop(dgr_task_sqe(task));
	dgr_task_then(task, count_completion, scene);
	return DGR_PENDING;
}

static int64_t fail(struct dgr_task *task, void *scene)
{
	failed++;
	count(task, scene);
	return -EIO;
}

/* Every run has a graph of its own, and several workers take them on at once. */
static void play_storm(struct scene *scene)
{
	static dgr_action_fn *const callbacks[] = { count, nop, fail, count };
	static struct dgr_run *runs[STORM_RUNS];
	struct dgr_executor_opts opts = { .sz = sizeof(opts), .workers = 3 };
	struct dgr_executor *several;

	must(!dgr_executor_new(&opts, &several), "make an executor");
	for (int i = 0; i < STORM_RUNS; i++) {
		struct dgr_graph *graph = named_graph(scene->name);

		for (size_t action = 0; action < ARRAY_SIZE(callbacks); action++)
			dgr_graph_add(graph, "victim", callbacks[action], NULL);
		dgr_graph_require(graph, 1, 0);
		dgr_graph_require(graph, 3, 2);
		must(!dgr_graph_seal(graph) && !dgr_run_start(several, graph, NULL, &runs[i]),
		     "start a run");
		dgr_graph_free(graph);
	}
	for (int i = 0; i < STORM_RUNS; i++) {
		dgr_run_wait(runs[i]);
		dgr_run_free(runs[i]);
	}
	dgr_executor_free(several);
}

/* The child inherits the probes' sites as the kernel has rewritten them. */
static void play_fork(struct scene *scene)
{
	int status;

	play_storm(scene);
	if (!fork()) {
		/* TSan lets no such child start a thread. */
		struct dgr_executor_opts opts = { .sz = sizeof(opts),
						  .flags = DGR_EXECUTOR_EMBEDDED };

		must(!dgr_executor_new(&opts, &executor), "make an executor");
		run_once(graph_of_one(scene, "victim", nop), 0, NULL);
		_exit(EXIT_SUCCESS);
	}
	must(wait(&status) > 0 && !status, "run a graph in a child");
}

static int64_t poll_pipe(struct dgr_task *task, void *scene)
{
	io_uring_prep_poll_add(dgr_task_sqe(task), pipes[0][0], POLLIN);
	dgr_task_then(task, count_completion, scene);
	return DGR_PENDING;
}

/* One byte completes every victim at once, and they are more than the ring has room for. */
static void play_flood(struct scene *scene)
{
	struct dgr_counters counters = { .sz = sizeof(counters) };
	struct dgr_graph *graph = named_graph(scene->name);
	struct dgr_run *run;

	for (int i = 0; i < CROWD; i++)
		dgr_graph_add(graph, "victim", poll_pipe, NULL);
	must(!dgr_graph_seal(graph) && !dgr_run_start(executor, graph, NULL, &run), "start a run");
	while (!dgr_executor_counters(executor, &counters) && counters.in_flight < CROWD)
		usleep(100);
	must(write(pipes[0][1], "", 1) == 1, "write to a pipe");
	finish(run);
	dgr_graph_free(graph);
}

/* Holds the worker, and with it the run, until the next line comes. */
static int64_t await_line(struct dgr_task *task, void *scene)
{
	char line[8];

	(void)task, (void)scene;
	puts("0 0");
	must(fgets(line, sizeof(line), stdin), "read a line");
	return 0;
}

/* The first action answers for the scene. The victims run after the next line. */
static void play_midway(struct scene *scene)
{
	struct dgr_graph *graph = named_graph(scene->name);

	dgr_graph_add(graph, "first", await_line, NULL);
	for (int i = 0; i < ROUNDS; i++)
		dgr_graph_add(graph, "victim", block, NULL);
	dgr_graph_require(graph, ROUNDS, 0);
	run_once(graph, 0, NULL);
	dgr_graph_free(graph);
}

static int64_t sleep_for_ever(struct dgr_task *task, void *scene)
{
	(void)scene;
	return dgr_task_sleep(task, DGR_FOREVER);
}

static int64_t doze(struct dgr_task *task, void *scene)
{
	(void)scene;
	return dgr_task_sleep(task, 1);
}

/* The goal is reached while the loser waits, which cancels that. */
static void play_hedge(struct scene *scene)
{
	struct dgr_graph *graph = named_graph(scene->name);

	dgr_graph_add(graph, "a-loser-with-a-long-name", sleep_for_ever, NULL);
	dgr_graph_set_goal(graph, dgr_graph_add(graph, "winner", doze, NULL));
	run_once(graph, 0, NULL);
	dgr_graph_free(graph);
}

/* Only the first time is slow. */
static void play_rung(struct scene *scene)
{
	static uintptr_t tag = 200;

	run_once(scene->victims, tag, NULL);
	tag = 0;
}

static struct scene scenes[] = {
	{ "hedge", .play = play_hedge },
	{ "journal", .victim = count, .shape = with_journal, .play = play_journal },
	{ "flood", .play = play_flood },
	{ "ladder", .victim = sleep_by_tag, .play = play_ladder },
	{ "spike", .victim = sleep_by_tag, .play = play_rung },
	{ "crowd", .play = play_crowd },
	{ "names", .play = play_names },
	{ "storm", .play = play_storm },
	{ "fork", .play = play_fork },
	{ "midway", .play = play_midway },
	{ 0 },
};

static void seal_graphs(struct scene *scene)
{
	for (; scene->name; scene++) {
		scene->victims = graph_of_one(scene, "victim", scene->victim);
		scene->culprits = graph_of_one(scene, "culprit", scene->culprit);
	}
}

static void set_up(void)
{
	int cpu = sched_getcpu();
	struct dgr_executor_opts opts = { .sz = sizeof(opts), .cpus = &cpu, .cpu_count = 1 };

	must(!pipe(pipes[0]) && !pipe(pipes[1]), "make pipes");
	must(!dgr_executor_new(&opts, &executor) && !dgr_executor_add_pool(executor, "single", 1),
	     "make an executor");
	seal_graphs(plants);
	seal_graphs(scenes);
}

static struct scene *find_scene(struct scene *scene, const char *name)
{
	while (scene->name && strcmp(scene->name, name) != 0)
		scene++;
	return scene->name ? scene : NULL;
}

int subject_main(int pid)
{
	char line[64];

	setlinebuf(stdout);
	set_up();
	printf("%d\n", pid);
	while (fgets(line, sizeof(line), stdin)) {
		struct scene *scene;

		line[strcspn(line, "\n")] = '\0';
		scene = find_scene(plants, line) ?: find_scene(hangs, line) ?: find_scene(scenes, line);
		must(scene, "find the scene");
		ran = failed = planted = 0;
		(scene->play ?: play_rounds)(scene);
		printf("%d %d\n", ran, failed);
	}
	dgr_executor_free(executor);
	return EXIT_SUCCESS;
}

int main(void)
{
	return subject_main(getpid());
}
