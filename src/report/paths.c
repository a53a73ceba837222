/* What a report learns by following edges, each once: root causes, and the critical path. */
#include "report/report.h"

bool edge_blocks(const struct dgr_run *run, uint32_t from, uint32_t edge)
{
	enum dgr_state state = node_state(run, from);

	return edge_kind(edge) != EDGE_AFTER && edge_kind(edge) != EDGE_ON_FAILURE &&
	       (state == DGR_STATE_FAILED ? !graph_traits(run->graph, from)->allow_failure
					  : state == DGR_STATE_BLOCKED) &&
	       node_state(run, edge_to(edge)) == DGR_STATE_BLOCKED;
}

/* A blocked action's cause is the first failure, in order of declaration, that blocked it. */
int report_find_causes(struct dgr_report *report, const struct scope *scope)
{
	const struct dgr_graph *graph = scope->run->graph;
	uint32_t *stack = malloc((graph->node_count + 1) * sizeof(*stack));
	bool *claimed = calloc(graph->node_count + 1, sizeof(*claimed));
	int err = stack && claimed ? 0 : -ENOMEM;

	for (uint32_t failure = 0; !err && failure < graph_actions(graph); failure++) {
		uint32_t depth = node_state(scope->run, failure) == DGR_STATE_FAILED;

		for (stack[0] = failure; depth;) {
			uint32_t node = stack[--depth];

			if (node != failure && node < graph_actions(graph))
				report->entries[scope->entries[node]].cause =
					scope->entries[failure];
			for_each_edge(edge, graph, node) {
				if (claimed[edge_to(*edge)] ||
				    !edge_blocks(scope->run, node, *edge))
					continue;
				claimed[edge_to(*edge)] = true;
				stack[depth++] = edge_to(*edge);
			}
		}
	}
	free(claimed);
	free(stack);
	return err;
}

/* The longest chain that leads to a node. */
struct chain {
	uint64_t length_ns;
	uint32_t before; /* the node before, plus one; or 0 */
};

/* A signalled event waited only for its first emitter, which the run keeps as its result. */
static bool was_awaited(const struct dgr_run *run, uint32_t from, uint32_t edge)
{
	if (edge_kind(edge) != EDGE_EMIT && edge_kind(edge) != EDGE_MAY_EMIT)
		return true;
	if (node_state(run, edge_to(edge)) != DGR_STATE_SUCCEEDED)
		return true;
	/* An orphan may still be writing that result, so take any emitter that succeeded. */
	if (run->status == DGR_ORPHANED)
		return node_state(run, from) == DGR_STATE_SUCCEEDED;
	return run->results[edge_to(edge)] == from;
}

/* The entry of a top-level node, if that is an action and it started; else NULL. */
static const struct dgr_entry *started_entry(const struct dgr_report *report, uint32_t node)
{
	const struct scope *top = report->scopes;

	if (node >= graph_actions(top->run->graph))
		return NULL;

	const struct dgr_entry *entry = &report->entries[top->entries[node]];

	return entry->record.start_ns ? entry : NULL;
}

/* Returns the last node of the longest chain, plus one; or 0. */
static uint32_t measure_chains(const struct dgr_report *report, struct chain *chains)
{
	const struct dgr_run *run = report->scopes->run;
	struct chain longest = { 0 };

	for (uint32_t i = 0; i < run->graph->node_count; i++) {
		uint32_t node = node_at(run->graph->order, i);
		const struct dgr_entry *entry = started_entry(report, node);
		struct chain through = { chains[node].length_ns, node + 1 };

		if (entry)
			through.length_ns += entry_duration(report, entry);
		if (through.length_ns >= longest.length_ns)
			longest = through;
		for_each_edge(edge, run->graph, node) {
			if (through.length_ns >= chains[edge_to(*edge)].length_ns &&
			    was_awaited(run, node, *edge))
				chains[edge_to(*edge)] = through;
		}
	}
	return longest.before;
}

static int list_chain(struct dgr_report *report, const struct chain *chains, uint32_t last)
{
	size_t count = 0;

	for (uint32_t at = last; at; at = chains[at - 1].before)
		count += started_entry(report, at - 1) != NULL;
	if (!array_reserve(&report->critical_path, count))
		return -ENOMEM;
	report->critical_path.count = count;
	for (uint32_t at = last; at; at = chains[at - 1].before)
		if (started_entry(report, at - 1))
			report->critical_path.items[--count] = report->scopes->entries[at - 1];
	return 0;
}

int report_find_critical_path(struct dgr_report *report)
{
	const struct dgr_graph *graph = report->scopes->run->graph;
	struct chain *chains = calloc(graph->node_count + 1, sizeof(*chains));
	int err = chains ? list_chain(report, chains, measure_chains(report, chains)) : -ENOMEM;

	free(chains);
	return err;
}
