/* Sealing: check a graph and lay it out for running. A graph pays only for the steps it needs. */
#include "graph/graph.h"

/* Sort the links by the node that they leave, keeping their order, and count what each awaits. */
static int lay_out_edges(struct dgr_graph *graph)
{
	const struct link *links = graph->links.items;
	union span *spans = graph->spans;
	uint32_t edge_count = (uint32_t)graph->links.count, node_count = graph->node_count;
	uint32_t *edges = malloc(((size_t)edge_count + node_count + 1) * sizeof(*edges));

	if (!edges)
		return -ENOMEM;

	uint32_t *pending = edges + edge_count, roots = 0, most_out = 0;

	for (uint32_t node = 0, first = 0; node < node_count; node++) {
		uint32_t in = spans[node].in, out = spans[node].out;

		pending[node] = in;
		roots += in == 0;
		most_out = MAX(most_out, out);
		spans[node].first = spans[node].end = first;
		first += out;
	}
	graph->root_count = roots;
	graph->forks = roots > 1 || most_out > 1;
	for (uint32_t i = 0; i < edge_count; i++)
		edges[spans[links[i].from].end++] = links[i].edge;
	graph->edges = edges;
	graph->pending = pending;
	graph->edge_count = edge_count;
	return 0;
}

/* Sort the edges of each action that may emit, so that dgr_task_emit() can do a binary search. */
static int sort_optional_events(struct dgr_graph *graph)
{
	for (uint32_t action = 0; graph->has_optional_events && action < graph_actions(graph);
	     action++)
		if (graph_traits(graph, action)->may_emit)
			qsort(graph->edges + graph->spans[action].first,
			      graph->spans[action].end - graph->spans[action].first,
			      sizeof(*graph->edges), compare_uint32);
	return 0;
}

static int check_events(struct dgr_graph *graph)
{
	for (size_t i = 0; i < graph->externals.count; i++)
		graph->pending[graph_event_node(graph, graph->externals.items[i])]++;
	for (uint32_t event = 0; event < names_count(&graph->events); event++) {
		uint32_t node = graph_event_node(graph, event);

		if (graph->pending[node])
			continue;
		for_each_edge(edge, graph, node) {
			const char *wanter = dgr_action_name(graph, (int)edge_to(*edge));

			return graph_refuse(
				graph, -ENOENT, "%s wants the event \"%s\", which nobody emits",
				wanter ? wanter : "an action", names_get(&graph->events, event));
		}
	}
	return 0;
}

static int check_journaled_names(struct dgr_graph *graph)
{
	struct names seen = { 0 };
	int err = 0;

	for (uint32_t action = 0; action < graph->traits_of.count && !err; action++) {
		if (!graph_traits(graph, action)->journaled)
			continue;

		const char *name = dgr_action_name(graph, (int)action);
		uint32_t count = names_count(&seen);

		if (names_add(&seen, name) < 0)
			err = -ENOMEM;
		else if (names_count(&seen) == count)
			err = graph_refuse(graph, -EEXIST, "two journaled actions are named \"%s\"",
					   name);
	}
	names_fini(&seen);
	return err;
}

/*
 * Flag the actions that have on-change or on-failure clauses. The latter are failure handlers, and
 * so is whatever requires a handler.
 */
static void mark_clauses(struct dgr_graph *graph, const uint32_t *order)
{
	for (uint32_t i = 0; i < graph->node_count; i++) {
		const union span *span = &graph->spans[order[i]];
		bool handler = graph->pending[order[i]] & PENDING_CLEANUP;

		for (uint32_t *edge = graph->edges + span->first; edge < graph->edges + span->end;
		     edge++) {
			uint32_t to = edge_to(*edge);

			if (edge_kind(*edge) == EDGE_ON_CHANGE) {
				graph->pending[to] |= PENDING_NO_CHANGE;
			} else if (edge_kind(*edge) == EDGE_ON_FAILURE) {
				graph->pending[to] |= PENDING_NO_FAILURE | PENDING_CLEANUP;
			} else if (edge_kind(*edge) == EDGE_REQUIRE && handler) {
				graph->pending[to] |= PENDING_CLEANUP;
				*edge = edge_make(EDGE_FOLLOW, to);
			}
		}
	}
}

/* This must follow mark_clauses(), which takes any action with PENDING_CLEANUP for a handler. */
static void mark_traits(struct dgr_graph *graph)
{
	if (graph->goal != NO_NODE)
		graph->pending[graph->goal] |= PENDING_SLOW;
	for (uint32_t action = 0; action < graph->traits_of.count; action++) {
		const struct traits *traits = graph_traits(graph, action);

		if (traits->cleanup)
			graph->pending[action] |= PENDING_CLEANUP;
		if (traits->resume_only || traits->may_emit ||
		    (traits->timeout_ns && traits->timeout_ns < PRECISE_TIMEOUT_NS))
			graph->pending[action] |= PENDING_SLOW;
		if (traits->timeout_ns)
			graph->has_timeouts = true;
	}
}

static int compare_uses(const void *left, const void *right)
{
	const struct pool_use *a = left, *b = right;

	return COMPARE(a->action, b->action) ?: COMPARE(a->pool, b->pool);
}

static int lay_out_pools(struct dgr_graph *graph)
{
	struct pool_use *uses = graph->pool_uses.items;
	uint32_t count = 0;

	if (!graph->pool_uses.count)
		return 0;
	graph->pool_numbers = malloc(graph->pool_uses.count * sizeof(*graph->pool_numbers));
	if (!graph->pool_numbers)
		return -ENOMEM;
	qsort(uses, graph->pool_uses.count, sizeof(*uses), compare_uses);
	for (size_t i = 0; i < graph->pool_uses.count; i++) {
		struct traits *traits =
			&graph->traits.items[graph->traits_of.items[uses[i].action] - 1];

		if (i && !compare_uses(&uses[i - 1], &uses[i]))
			continue;
		if (!traits->pool_count++)
			traits->first_pool = count;
		graph->pool_numbers[count++] = uses[i].pool;
	}
	return 0;
}

/* The mean of the cost hints, or 0 if there are none. */
static uint64_t mean_cost(const struct dgr_graph *graph)
{
	uint64_t sum = 0, count = 0;

	for (size_t i = 0; i < graph->traits.count; i++) {
		sum = add_saturating(sum, graph->traits.items[i].cost_ns);
		count += graph->traits.items[i].cost_ns > 0;
	}
	return count ? sum / count : 0;
}

static int measure_tails(struct dgr_graph *graph, const uint32_t *order)
{
	graph->tails = calloc(graph->node_count + 1, sizeof(*graph->tails));
	if (!graph->tails)
		return -ENOMEM;
	for (uint32_t i = graph->node_count; i--;) {
		uint64_t *tail = &graph->tails[order[i]];

		for_each_edge(edge, graph, order[i]) {
			uint32_t to = edge_to(*edge);
			uint64_t path = add_saturating(graph_cost(graph, to), graph->tails[to]);

			*tail = MAX(*tail, path);
		}
	}
	return 0;
}

static int check_and_use_order(struct dgr_graph *graph)
{
	uint64_t mean = mean_cost(graph);
	bool ranked = mean || names_count(&graph->pools);
	uint32_t *order;

	/* Where every link leads to a later action, there can be no cycle. */
	if (!graph->unordered && !graph->has_clauses && !ranked &&
	    graph->node_count == graph_actions(graph))
		return 0;

	int err = graph_order(graph, &order);

	if (err)
		return err == -ELOOP ? graph_find_cycle(graph) : err;
	if (graph->has_clauses)
		mark_clauses(graph, order);
	graph->default_cost_ns = MAX(mean, 1);
	if (ranked)
		err = measure_tails(graph, order);
	graph->order = order;
	return err;
}

/* Until now, root_count has included the events that nobody emits. */
static int list_roots(struct dgr_graph *graph)
{
	uint32_t found = 0, most = graph->root_count;

	graph->roots = malloc((most + 1) * sizeof(*graph->roots));
	if (!graph->roots)
		return -ENOMEM;
	for (uint32_t action = 0; found < most && action < graph_actions(graph); action++)
		if (!(graph->pending[action] & PENDING_COUNT))
			graph->roots[found++] = action;
	graph->root_count = found;
	return 0;
}

static void drop_scaffolding(struct dgr_graph *graph)
{
	free(graph->links.items);
	free(graph->event_links.items);
	free(graph->pool_uses.items);
	graph->links.items = graph->event_links.items = NULL;
	graph->pool_uses.items = NULL;

	/* Growth may have left up to half unused. */
	if (graph->nodes.capacity > graph->node_count + 64) {
		graph->nodes.items =
			shrink(graph->nodes.items, graph->node_count * sizeof(struct node));
		graph->spans = shrink(graph->spans, graph->node_count * sizeof(union span));
	}
	/* Adding an action or link checks `sealed` only if its array is full: make it seem so. */
	graph->nodes.capacity = graph->links.capacity = 0;
}

/* Undo what a refused seal did, so that building can go on. */
static void reopen(struct dgr_graph *graph, size_t link_count)
{
	free(graph->edges);
	free(graph->order);
	free(graph->roots);
	free(graph->tails);
	graph->edges = graph->pending = graph->order = graph->roots = NULL;
	graph->tails = NULL;
	graph->links.count = link_count;
	if (graph->refusal != -ELOOP)
		graph->cycle.count = 0;
	for (uint32_t action = 0; action < graph_actions(graph); action++)
		graph->spans[action] = (union span){ 0 };
	for (size_t i = 0; i < link_count; i++)
		graph_count_link(graph, graph->links.items[i]);
}

int dgr_graph_seal(struct dgr_graph *graph)
{
	static int (*const steps[])(struct dgr_graph *) = {
		check_journaled_names, graph_lower,	    lay_out_edges, sort_optional_events,
		check_events,	       check_and_use_order, list_roots,	   lay_out_pools,
	};

	if (!graph || graph->sealed)
		return graph ? 0 : -EINVAL;

	size_t link_count = graph->links.count;

	free(graph->error);
	graph->error = NULL;
	graph->cycle.count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		graph->refusal = steps[i](graph);
		if (graph->refusal) {
			reopen(graph, link_count);
			return graph->refusal;
		}
	}
	mark_traits(graph);
	drop_scaffolding(graph);
	graph->sealed = true;
	return 0;
}

const char *dgr_graph_error(const struct dgr_graph *graph)
{
	if (!graph || !graph->refusal)
		return "";
	return graph->error ? graph->error : dgr_strerror(graph->refusal);
}

int dgr_graph_cycle(const struct dgr_graph *graph, const int **actions)
{
	if (!graph || !actions)
		return -EINVAL;
	*actions = graph->cycle.items;
	return (int)graph->cycle.count;
}
