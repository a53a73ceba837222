/* dagring as an engine, through the public API and with default options. */
#include "engine.h"

static struct dgr_executor *executor;
static struct dgr_graph *built;
static body_fn *built_body;

struct dgr_graph *graph_from_dag(const struct dag *dag, dgr_action_fn *fn)
{
	struct dgr_graph *graph;
	int failed = 0;

	must(dgr_graph_new(&graph));
	for (int node = 0; node < dag->nodes; node++)
		failed |= dgr_graph_add(graph, NULL, fn, ARG_OF(node));
	for (int node = 0; node < dag->nodes; node++)
		for_each_edge(parent, dag->parents, node)
			failed |= dgr_graph_require(graph, node, *parent);
	if (failed < 0)
		bench_fail("dagring refused an action or an edge");
	return graph;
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

static void build(const struct dag *dag, body_fn *body)
{
	built_body = body;
	built = graph_from_dag(dag, body ? call_body : do_nothing);
	must(dgr_graph_seal(built));
}

static void run(void)
{
	bench_run(executor, built, NULL);
}

static void drop(void)
{
	dgr_graph_free(built);
}

const struct engine dagring_engine = { host, build, run, drop };
const struct engine dagring_spinning_engine = { host_spinning, build, run, drop };
