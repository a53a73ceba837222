/* Many runs of one small graph at once, started and awaited by several threads. */
#include "graphs/engine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 4, ACTIONS = 16, RUNS_PER_PASS = 20000 };

struct request {
	struct dgr_run *run;
	atomic_uint ended; /* a bit for each action, in the pass that checks */
};

static struct dgr_executor *executor;
static struct dgr_graph *graph;
static struct dag *dag;
static int window; /* how many runs each thread keeps going */
static bool checking;

static int64_t act(struct dgr_task *task, void *arg)
{
	if (!checking)
		return 0;
	struct request *request = dgr_task_data(task);
	unsigned own = 1U << NODE_OF(arg), before = atomic_fetch_or(&request->ended, own);

	for_each_edge(parent, dag->parents, NODE_OF(arg))
		if (!(before >> *parent & 1) || (before & own))
			bench_fail("action %d ran twice or too early", NODE_OF(arg));
	return 0;
}

static void finish(struct request *request)
{
	must(dgr_run_wait(request->run));
	dgr_run_free(request->run);
	if (checking && atomic_exchange(&request->ended, 0) != (1U << ACTIONS) - 1)
		bench_fail("an action did not run");
}

static void *make_requests(void *unused)
{
	struct request *requests = bench_alloc((size_t)window, sizeof(*requests));

	for (int i = 0; i < RUNS_PER_PASS / THREADS + window; i++) {
		struct request *request = &requests[i % window];
		struct dgr_run_opts opts = { .sz = sizeof(opts), .data = request };

		if (i >= window)
			finish(request);
		if (i < RUNS_PER_PASS / THREADS)
			must(dgr_run_start(executor, graph, &opts, &request->run));
	}
	free(requests);
	return unused;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		must(-pthread_create(&threads[i], NULL, make_requests, NULL));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void contend(const struct contender *self, const void *work)
{
	(void)work;
	window = self->n / THREADS;
	executor = bench_executor(2);
	dag = dag_generate(SHAPE_WAVEFRONT, ACTIONS);
	graph = graph_from_dag(dag, act);
	must(dgr_graph_seal(graph));
	checking = true;
	run_threads();
	checking = false;
	while (trial_next(RUNS_PER_PASS))
		run_threads();
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

BENCH_ROW(concurrent, 220, "So many 16-action runs at once, from four threads on two workers")
{
	struct contender contender = { "dagring", ROLE_DAGRING, contend, THREADS };

	bench_scaling(&(struct bench_case){ "few", "run", &contender }, NULL);
	contender.n = 1000;
	bench_scaling(&(struct bench_case){ "many", "run", &contender }, NULL);
}
