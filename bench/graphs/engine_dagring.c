/* dagring as an engine, through the public API: with default options, or with some in use. */
#include "engine.h"

#define POOL "pool"

/* Far longer than any run takes, so that no timeout fires. */
static const uint64_t ample_ns = 10 * DGR_SECOND;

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

static void host_with_pool(int threads, void (*user)(void))
{
	executor = bench_executor(threads);
	must(dgr_executor_add_pool(executor, POOL, 8));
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

static void *build_with(const struct graph_job *job, int (*decorate)(struct dgr_graph *, int))
{
	struct dgr_graph *graph = graph_from_job(job, job->body ? call_body : do_nothing);

	built_body = job->body;
	for (int node = 0; decorate && node < job->dag->nodes; node++)
		must(decorate(graph, node));
	must(dgr_graph_seal(graph));
	return graph;
}

static int add_timeout_and_retries(struct dgr_graph *graph, int node)
{
	struct dgr_retry_opts retry = { .sz = sizeof(retry), .attempts = 3, .delay_ns = DGR_MS };

	must(dgr_action_set_timeout(graph, node, ample_ns / 2));
	return dgr_action_set_retry(graph, node, &retry);
}

static int add_pool(struct dgr_graph *graph, int node)
{
	return dgr_action_add_pool(graph, node, POOL);
}

static void *build(const struct graph_job *job)
{
	return build_with(job, NULL);
}

static void *build_guarded(const struct graph_job *job)
{
	return build_with(job, add_timeout_and_retries);
}

static void *build_pooled(const struct graph_job *job)
{
	return build_with(job, add_pool);
}

static void run(void *graph)
{
	bench_run(executor, graph, NULL);
}

static void run_with_deadline(void *graph)
{
	bench_run(executor, graph,
		  &(struct dgr_run_opts){ .sz = sizeof(struct dgr_run_opts),
					  .timeout_ns = ample_ns });
}

static void run_timed(void *graph)
{
	bench_run(executor, graph,
		  &(struct dgr_run_opts){ .sz = sizeof(struct dgr_run_opts),
					  .flags = DGR_RUN_TIMED });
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
const struct engine dagring_deadline_engine = { host, build_guarded, run_with_deadline, drop };
const struct engine dagring_pooled_engine = { host_with_pool, build_pooled, run, drop };
const struct engine dagring_timed_engine = { host, build, run_timed, drop };
