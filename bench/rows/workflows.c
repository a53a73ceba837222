/*
 * Workflows as sleeps in a pool, beside the schedule that longest-path-first list scheduling gives
 * on paper. Costs are scaled so that this schedule takes a fixed time.
 */
#include "graphs/engine.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#define POOL "pool"

static const double scheduled_ns = 0.6 * DGR_SECOND;
static const double checked_ns = 0.03 * DGR_SECOND;

struct workflow {
	const struct dag *dag;
	int slots;
	double makespan_us; /* on paper, before scaling */
};

static struct workflow workflow;
static double ns_per_cost_us;
static atomic_int sleeping;
static bool checking;

struct plan_node {
	double path_us, end_us;
	int waiting; /* for so many parents; below zero, one of the next */
};

enum { STARTED = -1, ENDED = -2 };

static int longest_ready(const struct plan_node *nodes, int count)
{
	int best = -1;

	for (int node = 0; node < count; node++)
		if (nodes[node].waiting == 0 &&
		    (best < 0 || nodes[node].path_us > nodes[best].path_us))
			best = node;
	return best;
}

static int first_to_end(const struct plan_node *nodes, int count)
{
	int best = -1;

	for (int node = 0; node < count; node++)
		if (nodes[node].waiting == STARTED &&
		    (best < 0 || nodes[node].end_us < nodes[best].end_us))
			best = node;
	return best;
}

/* Quadratic, and plain enough to be believed. */
static double list_schedule_us(const struct dag *dag, int slots)
{
	struct plan_node *nodes = bench_alloc((size_t)dag->nodes, sizeof(*nodes));
	double time_us = 0;
	int node;

	for (int i = dag->nodes - 1; i >= 0; i--) {
		node = dag->order[i];
		for_each_edge(child, dag->children, node)
			nodes[node].path_us = fmax(nodes[node].path_us, nodes[*child].path_us);
		nodes[node].path_us += (double)dag->cost_us[node];
		nodes[node].waiting = dag->parents.first[node + 1] - dag->parents.first[node];
	}
	for (;; slots++) {
		for (; slots > 0 && (node = longest_ready(nodes, dag->nodes)) >= 0; slots--) {
			nodes[node].waiting = STARTED;
			nodes[node].end_us = time_us + (double)dag->cost_us[node];
		}
		node = first_to_end(nodes, dag->nodes);
		if (node < 0)
			break;
		time_us = nodes[node].end_us;
		nodes[node].waiting = ENDED;
		for_each_edge(child, dag->children, node)
			nodes[*child].waiting--;
	}
	free(nodes);
	return time_us;
}

static int64_t check_waking(struct dgr_task *task, int64_t result, void *arg)
{
	(void)task;
	order_leave(NODE_OF(arg));
	atomic_fetch_sub(&sleeping, 1);
	return result;
}

static int64_t sleep_for_cost(struct dgr_task *task, void *arg)
{
	double duration_ns = (double)workflow.dag->cost_us[NODE_OF(arg)] * ns_per_cost_us;

	if (checking) {
		order_enter(NODE_OF(arg));
		if (atomic_fetch_add(&sleeping, 1) >= workflow.slots)
			bench_fail("the pool let too many actions run");
		dgr_task_then(task, check_waking, arg);
	}
	return dgr_task_sleep(task, (uint64_t)duration_ns);
}

static void run_workflow(const struct contender *self, const void *work)
{
	const struct dag *dag = work;
	struct dgr_executor *executor = bench_executor(self->n);
	struct dgr_graph *graph = graph_from_dag(dag, sleep_for_cost);

	must(dgr_executor_add_pool(executor, POOL, (uint32_t)workflow.slots));
	for (int node = 0; node < dag->nodes; node++) {
		must(dgr_action_add_pool(graph, node, POOL));
		/* A cost of 0 would mean that it is unknown. */
		must(dgr_action_set_cost(graph, node, dag->cost_us[node] * DGR_US + 1));
	}
	must(dgr_graph_seal(graph));

	order_begin(dag);
	checking = true;
	ns_per_cost_us = checked_ns / workflow.makespan_us;
	bench_run(executor, graph, NULL);
	order_verify();

	checking = false;
	ns_per_cost_us = scheduled_ns / workflow.makespan_us;
	while (trial_next(1))
		bench_run(executor, graph, NULL);
	dgr_graph_free(graph);
	dgr_executor_free(executor);
}

static void on_paper(const struct contender *self, const void *work)
{
	(void)self, (void)work;
	trial_record(METRIC_TIME, scheduled_ns);
	trial_note("computed: %.4g s at full scale", workflow.makespan_us / 1e6);
}

static void workflow_cases(const struct dag *dag)
{
	static const struct contender contenders[] = {
		{ "dagring", ROLE_DAGRING, run_workflow, 2 },
		{ "list-schedule", ROLE_LIMIT, on_paper },
		{ 0 },
	};
	static const int pools[] = { 8, 48 };
	char name[sizeof(dag->name) + 16];

	for (size_t i = 0; i < COUNT_OF(pools); i++) {
		workflow = (struct workflow){ dag, pools[i], list_schedule_us(dag, pools[i]) };
		snprintf(name, sizeof(name), "%s-pool%d", dag->name, pools[i]);
		if (bench_case(&(struct bench_case){ name, "run", contenders, dag, PACE_SLOW }))
			target_at_most(figure("dagring", METRIC_TIME) / scheduled_ns, 1.05,
				       "time over the list schedule's");
	}
}

static bool is_workflow(const struct dag *dag)
{
	/* In a larger graph the scaled sleeps would be too short to time. */
	for (int node = 0; dag->order && dag->nodes <= LARGE_GRAPH && node < dag->nodes; node++)
		if (dag->cost_us[node])
			return true;
	return false;
}

BENCH_ROW(workflows, 100, "Workflows as scaled sleeps, in a pool of 8 and of 48")
{
	struct dag *generated = dag_generate(SHAPE_TREE, 1000);
	uint64_t seed = 1;

	for (int node = 0; node < generated->nodes; node++)
		generated->cost_us[node] = 1000000ULL << next_random(&seed) % 7;
	workflow_cases(generated);
	dag_free(generated);
	for (int i = 0; dag_loaded(i); i++)
		if (is_workflow(dag_loaded(i)))
			workflow_cases(dag_loaded(i));
}
