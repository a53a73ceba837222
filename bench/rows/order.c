/* No timing: each graph that was read runs in a checked order, or is refused with a real cycle. */
#include "graphs/engine.h"

static void note_order(const struct engine *engine, const struct graph_job *job)
{
	(void)engine;
	trial_note("%d actions ran in order, over %d edges", job->dag->nodes, job->dag->edges);
}

static void check_refusal(const struct contender *self, const void *work)
{
	const struct dag *dag = work;
	struct dgr_graph *graph = graph_from_dag(dag, NULL);
	const int *cycle;
	char path[256] = "";
	size_t length = 0;

	(void)self;
	if (dgr_graph_seal(graph) != -ELOOP)
		bench_fail("a graph with a cycle was not refused");
	int count = must(dgr_graph_cycle(graph, &cycle));

	if (!dag_is_cycle(dag, cycle, count))
		bench_fail("the graph has no such cycle: %s", dgr_graph_error(graph));
	for (int i = 0; i < count && length < sizeof(path); i++)
		length += (size_t)snprintf(path + length, sizeof(path) - length, "%s -> ",
					   dag->names[cycle[i]]);
	trial_note("refused, and the cycle is real: %s%s", path,
		   length < sizeof(path) ? dag->names[cycle[0]] : "...");
	dgr_graph_free(graph);
}

BENCH_ROW(order, 5, "Each graph from --graphs runs in order, or is refused with its cycle")
{
	static const struct contender runners[] = {
		ENGINE("dagring/2", ROLE_DAGRING, dagring_engine, 2),
		ENGINE("dagring/embedded", ROLE_DAGRING, dagring_engine, 0),
		{ 0 },
	};
	static const struct contender refusers[] = { { "dagring", ROLE_DAGRING, check_refusal },
						     { 0 } };
	const struct dag *dag;

	/* Long enough that the workers share the actions. */
	set_busy_ns(DGR_US);
	for (int i = 0; (dag = dag_loaded(i)); i++) {
		struct graph_job job = { dag, busy_body, note_order };

		if (dag->order)
			bench_case(&(struct bench_case){ dag->name, NULL, runners, &job });
		else
			bench_case(&(struct bench_case){ dag->name, NULL, refusers, dag });
	}
}
