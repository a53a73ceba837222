/* Building, checking and timing a feature's graph. */
#include "feature.h"

#include <sys/prctl.h>

enum { POOL_SLOTS = 8 };

struct dgr_executor *feature_executor;
int feature_size;
bool feature_checking;

static double bytes_after_check;

int64_t feature_visit(struct dgr_task *task, void *arg)
{
	(void)task;
	if (feature_checking) {
		order_enter(NODE_OF(arg));
		order_leave(NODE_OF(arg));
	}
	return 0;
}

static struct dgr_graph *build(const struct feature *feature, const struct dag *dag)
{
	dgr_action_fn *action = feature->action ? feature->action : feature_visit;
	int (*link)(struct dgr_graph *, int, int) =
		feature->link ? feature->link : dgr_graph_require;
	struct dgr_graph *graph;

	must(dgr_graph_new(&graph));
	for (int node = 0; node < dag->nodes; node++) {
		must(dgr_graph_add(graph, feature->named ? node_name(node) : NULL, action,
				   ARG_OF(node)));
		if (feature->decorate)
			must(feature->decorate(graph, node));
	}
	for (int node = 0; node < dag->nodes; node++)
		for_each_edge(parent, dag->parents, node)
			must(link(graph, node, *parent));
	must(dgr_graph_seal(graph));
	return graph;
}

static void run_once(const struct feature *feature, const struct dgr_graph *graph)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts),
				     .flags = feature->flags,
				     .observer = feature->observer };
	struct dgr_run *run;

	must(dgr_run_start(feature_executor, graph, &opts, &run));
	if (feature->during)
		feature->during(run);
	int status = dgr_run_wait(run);

	if (status != feature->status)
		bench_fail("the run's status is unexpected: %s", dgr_strerror(status));
	if (feature->after)
		feature->after(graph, run);
	if (feature_checking)
		bytes_after_check = resident_bytes();
	dgr_run_free(run);
}

/* The first graph of a process, so also the one whose memory can be told. */
static struct dgr_graph *build_and_check(const struct feature *feature, const struct dag *dag,
					 double *bytes)
{
	order_begin(dag);
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	double before = resident_bytes();
	struct dgr_graph *graph = build(feature, dag);

	feature_checking = true;
	run_once(feature, graph);
	order_verify();
	feature_checking = false;
	prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
	*bytes = bytes_after_check - before;
	return graph;
}

static void contend(const struct contender *self, const void *work)
{
	const struct feature *feature = self->with;
	bool again = *(const bool *)work;
	struct dag *dag = dag_generate(feature->shape, self->n);
	double bytes;

	feature_size = self->n;
	feature_executor = bench_executor(feature->embedded ? 0 : 2);
	must(dgr_executor_add_pool(feature_executor, FEATURE_POOL, POOL_SLOTS));
	make_node_names(feature_size);
	struct dgr_graph *graph = build_and_check(feature, dag, &bytes);

	if (!again && feature_size >= LARGE_GRAPH / 10)
		trial_record(METRIC_MEMORY, bytes / feature_size);
	while (trial_next(feature_size)) {
		if (!again) {
			dgr_graph_free(graph);
			graph = build(feature, dag);
		}
		run_once(feature, graph);
	}
	dgr_graph_free(graph);
	dgr_executor_free(feature_executor);
	dag_free(dag);
}

/* The serial loop on the same graph, for what the larger one loses to the cache. */
static void contend_serially(const struct contender *self, const void *work)
{
	const struct feature *feature = self->with;
	struct dag *dag = dag_generate(feature->shape, self->n);
	struct graph_job job = { dag, NULL, *(const bool *)work ? measure_reruns : measure_builds };

	engine_contend(&(struct contender){ .with = &serial_engine }, &job);
	dag_free(dag);
}

void feature_cases(const struct feature *feature)
{
	struct contender contender = { "dagring", ROLE_DAGRING, contend,
				       feature->size ? feature->size : LARGE_GRAPH, feature };
	struct contender serial = { "serial", ROLE_LIMIT, contend_serially, .with = feature };
	char name[64];

	snprintf(name, sizeof(name), "%s-again", feature->name);
	bench_scaling(&(struct bench_case){ feature->name, "action", &contender, &(bool){ false } },
		      &serial);
	bench_scaling(&(struct bench_case){ name, "action", &contender, &(bool){ true } }, &serial);
}
