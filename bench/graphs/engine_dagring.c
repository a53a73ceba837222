/* dagring as an engine, through the public API and with default options. */
#include "engine.h"

static struct dgr_executor *executor;
static body_fn *built_body;

static struct dgr_graph *graph_from_job(const struct graph_job *job, dgr_action_fn *fn)
{
	const struct dag *dag = job->dag;
	struct dgr_graph *graph;
	int failed = 0;

	must(dgr_graph_new(&graph));
	for (int node = 0; node < dag->nodes; node++)
		failed |= dgr_graph_add(graph, job->names ? job->names[node] : NULL, fn,
					ARG_OF(job->first_node + node));
	for (int node = 0; node < dag->nodes; node++)
		for_each_edge(parent, dag->parents, node)
			failed |= dgr_graph_require(graph, node, *parent);
	if (failed < 0)
		bench_fail("dagring refused an action or an edge");
	return graph;
}

struct dgr_graph *graph_from_dag(const struct dag *dag, dgr_action_fn *fn)
{
	return graph_from_job(&(struct graph_job){ dag }, fn);
}

static void host(int threads, void (*user)(void))
{
	executor = bench_executor(threads);
	user();
	dgr_executor_free(executor);
}

static void host_spinning(int threads, void (*user)(void))
{
	executor = bench_executor_spinning(threads, DGR_FOREVER);
	user();
	dgr_executor_free(executor);
}

static int64_t do_nothing(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return 0;
}

static int64_t call_body(struct dgr_task *task, void *arg)
{
	(void)task;
	built_body(NODE_OF(arg));
	return 0;
}

static struct dgr_graph *build_open(const struct graph_job *job)
{
	built_body = job->body;
	return graph_from_job(job, job->body ? call_body : do_nothing);
}

static void *build(const struct graph_job *job)
{
	struct dgr_graph *graph = build_open(job);

	must(dgr_graph_seal(graph));
	return graph;
}

static void run(void *graph)
{
	bench_run(executor, graph, NULL);
}

static void drop(void *graph)
{
	dgr_graph_free(graph);
}

static void post(struct dgr_run *ended, int status, void *done)
{
	(void)ended;
	must(status);
	sem_post(done);
}

static void submit(void *graph, sem_t *done, bool urgent)
{
	struct dgr_run_opts opts = {
		.sz = sizeof(opts), .data = done, .flags = urgent ? DGR_RUN_URGENT : 0, .done = post
	};

	must(dgr_run_start(executor, graph, &opts, NULL));
}

const struct engine dagring_engine = { host, build, run, drop, submit };
const struct engine dagring_spinning_engine = { host_spinning, build, run, drop, submit };
