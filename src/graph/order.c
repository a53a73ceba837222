/* Topological order, and the cycle that prevents one. Nothing here recurses. */
#include "graph/graph.h"
#include <stdio.h>

/* A sentence names this many nodes of a cycle, and then its length. */
#define CYCLE_NODES_SHOWN 64

/*
 * Kahn's algorithm. Returns how many nodes it put in @order. Those in or after a cycle are left
 * out, and have a count above 0 in @waiting.
 *
 * A branch on whether a node is ready would be unpredictable. So each is written to the next slot,
 * which it keeps only if it is ready, and @order needs one spare slot.
 */
static uint32_t sort(const struct dgr_graph *graph, uint32_t *order, uint32_t *waiting)
{
	uint32_t count = 0;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		/* An external signal is in the pending count, but comes along no edge. */
		waiting[node] =
			(graph->pending[node] & PENDING_COUNT) - graph_is_external(graph, node);
		order[count] = node;
		count += !waiting[node];
	}
	for (uint32_t i = 0; i < count; i++) {
		for_each_edge(edge, graph, order[i]) {
			order[count] = edge_to(*edge);
			count += !--waiting[edge_to(*edge)];
		}
	}
	return count;
}

/* Room for an order with one spare slot, and for a count per node behind that. */
static uint32_t *new_order(const struct dgr_graph *graph, uint32_t **waiting)
{
	uint32_t *order = malloc((2 * (size_t)graph->node_count + 1) * sizeof(*order));

	*waiting = order ? order + graph->node_count + 1 : NULL;
	return order;
}

int graph_order(const struct dgr_graph *graph, uint32_t **out)
{
	uint32_t *waiting, *order = new_order(graph, &waiting);

	if (!order)
		return -ENOMEM;
	if (sort(graph, order, waiting) < graph->node_count) {
		free(order);
		return -ELOOP;
	}
	*out = shrink(order, (graph->node_count + 1) * sizeof(*order));
	return 0;
}

static void print_node(const struct dgr_graph *graph, uint32_t node, FILE *file)
{
	uint32_t barrier = graph_first_barrier(graph);
	struct label_room room;

	if (node >= barrier)
		fprintf(file, "(end of wave %u)", graph->wave_numbers.items[node - barrier]);
	else if (node >= graph_actions(graph))
		fprintf(file, "(event %s)", graph_event_name(graph, node));
	else
		fputs(graph_label(graph, node, &room), file);
}

/* Refuse the graph for the cycle through @start. @next has the successor of each of its nodes. */
static int describe_cycle(struct dgr_graph *graph, const uint32_t *next, uint32_t start)
{
	char *path = NULL;
	size_t size, length = 0;
	uint32_t node = start;
	FILE *file = open_memstream(&path, &size);

	if (!file)
		return -ENOMEM;
	do {
		if (node < graph_actions(graph))
			*array_push(&graph->cycle) = (int)node;
		if (length++ < CYCLE_NODES_SHOWN) {
			print_node(graph, node, file);
			fputs(" -> ", file);
		}
		node = next[node];
	} while (node != start);
	if (length > CYCLE_NODES_SHOWN)
		fprintf(file, "(%zu more) -> ", length - CYCLE_NODES_SHOWN);
	print_node(graph, start, file);

	int err = fclose(file) || !path
			  ? -ENOMEM
			  : graph_refuse(graph, -ELOOP,
					 "dependency cycle, each waiting for the one before: %s",
					 path);

	free(path);
	return err;
}

int graph_find_cycle(struct dgr_graph *graph)
{
	uint32_t *waiting, *before = new_order(graph, &waiting);
	uint32_t node = 0, length = 0;

	if (!before)
		return -ENOMEM;
	sort(graph, before, waiting);

	/* Every node left waiting waits for another such node, so following those finds a cycle. */
	for (uint32_t from = 0; from < graph->node_count; from++) {
		if (!waiting[from])
			continue;
		node = from;
		for_each_edge(edge, graph, from)
			before[edge_to(*edge)] = from;
	}
	for (; waiting[node]; node = before[node])
		waiting[node] = 0;

	uint32_t *next = waiting, start = node, first = node;

	do {
		next[before[node]] = node;
		node = before[node];
		first = MIN(first, node);
		length++;
	} while (node != start);

	int err =
		array_reserve(&graph->cycle, length) ? describe_cycle(graph, next, first) : -ENOMEM;

	free(before);
	return err;
}
