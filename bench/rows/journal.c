/* The journal: group commit beside a sync for each action, and opening a long journal again. */
#include "graphs/engine.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOURNAL "journal"

enum { WIDTH = 10000, RECORD_SIZE = 64 };

static struct dgr_executor *executor;
static bool checking, failing;

static int64_t act(struct dgr_task *task, void *arg)
{
	(void)task;
	if (checking) {
		order_enter(NODE_OF(arg));
		order_leave(NODE_OF(arg));
	}
	return 0;
}

static int64_t conclude(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return failing ? -EIO : 0;
}

/* A fan of journaled actions, and a last one that can fail and so leave the journal unfinished. */
static struct dgr_graph *journaled_graph(const struct dag *dag)
{
	struct dgr_graph *graph;

	make_node_names(dag->nodes);
	must(dgr_graph_new(&graph));
	for (int node = 0; node < dag->nodes; node++) {
		must(dgr_graph_add(graph, node_name(node), act, ARG_OF(node)));
		must(dgr_action_set_journaled(graph, node, &node, sizeof(node)));
		for_each_edge(parent, dag->parents, node)
			must(dgr_graph_require(graph, node, *parent));
	}
	must(dgr_graph_add(graph, "conclude", conclude, NULL));
	must(dgr_graph_require(graph, dag->nodes, dag->nodes - 1));
	must(dgr_graph_seal(graph));
	return graph;
}

static struct dgr_journal *open_journal(void)
{
	struct dgr_error error = { "" };
	struct dgr_journal_opts opts = { .sz = sizeof(opts), .error = &error };
	struct dgr_journal *journal;

	if (dgr_journal_open(JOURNAL, &opts, &journal) < 0)
		bench_fail("%s", error.text);
	return journal;
}

static void run_journaled(const struct dgr_graph *graph, struct dgr_journal *journal)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts), .journal = journal };
	struct dgr_run *run;

	must(dgr_run_start(executor, graph, &opts, &run));
	if (dgr_run_wait(run) != (failing ? DGR_FAILED : 0))
		bench_fail("the run's status is unexpected: %s", dgr_strerror(dgr_run_wait(run)));
	dgr_run_free(run);
}

/* Leave an unfinished journal in which every action of the fan has succeeded, once. */
static struct dgr_graph *run_first(int actions)
{
	struct dag *dag = dag_generate(SHAPE_FAN, actions);
	struct dgr_graph *graph = journaled_graph(dag);
	struct dgr_journal *journal = open_journal();

	executor = bench_executor(2);
	order_begin(dag);
	checking = failing = true;
	run_journaled(graph, journal);
	/* The check fails if this run repeats an action that it should restore. */
	run_journaled(graph, journal);
	order_verify();
	checking = false;
	dgr_journal_free(journal);
	return graph;
}

static void write_journal(const struct contender *self, const void *work)
{
	struct dgr_graph *graph = run_first(self->n);
	struct dgr_journal *journal = open_journal();

	(void)work;
	/* A success closes the journal, so each run after this one starts afresh. */
	failing = false;
	run_journaled(graph, journal);
	while (trial_next(self->n))
		run_journaled(graph, journal);
	dgr_journal_free(journal);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

static void sync_each(const struct contender *self, const void *work)
{
	static const char record[RECORD_SIZE];
	int fd = open(JOURNAL, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	(void)self, (void)work;
	must_sys(fd);
	while (trial_next(1)) {
		must_sys(write(fd, record, sizeof(record)));
		must_sys(fdatasync(fd));
	}
	close(fd);
}

static void reopen_journal(const struct contender *self, const void *work)
{
	struct stat status;

	(void)work;
	dgr_graph_free(run_first(self->n));
	dgr_executor_free(executor);
	must_sys(stat(JOURNAL, &status));
	trial_note("a file of %.1f MB", (double)status.st_size / 1e6);
	while (trial_next(self->n)) {
		struct dgr_journal *journal = open_journal();

		if (!dgr_journal_unfinished(journal))
			bench_fail("the journal has lost its run");
		dgr_journal_free(journal);
	}
}

BENCH_ROW(journal, 140, "Journaled actions on a wide graph, and opening a long journal")
{
	static const struct contender writers[] = {
		{ "dagring", ROLE_DAGRING, write_journal, WIDTH },
		{ "fdatasync-each", ROLE_BASELINE, sync_each },
		{ 0 },
	};
	static const struct contender reader = { "dagring", ROLE_DAGRING, reopen_journal, 100000 };

	bench_case(&(struct bench_case){ "write", "action", writers, NULL, PACE_LONG });
	bench_scaling(&(struct bench_case){ "write-growth", "action", writers }, NULL);
	bench_scaling(&(struct bench_case){ "reopen", "action", &reader, NULL, PACE_SLOW }, NULL);
}
