/* Turning events, waves and batches into nodes and links like any other. */
#include "graph/graph.h"

static int lower_events(struct dgr_graph *graph)
{
	if (!array_reserve(&graph->links, graph->event_links.count))
		return -ENOMEM;
	for (size_t i = 0; i < graph->event_links.count; i++) {
		struct link link = graph->event_links.items[i];

		*(edge_kind(link.edge) == EDGE_WANT ? &link.from : &link.edge) +=
			graph_actions(graph);
		graph_push_link(graph, link);
	}
	return 0;
}

/* No action from this id on is in a wave. */
static uint32_t end_of_waves(const struct dgr_graph *graph)
{
	return graph->batch_size ? graph_actions(graph) : (uint32_t)graph->wave_of.count;
}

static int collect_wave_numbers(struct dgr_graph *graph)
{
	size_t distinct = 0;

	graph->wave_numbers.count = 0;
	for (uint32_t action = 0, last = 0; action < end_of_waves(graph); action++) {
		uint32_t wave = graph_wave(graph, action);

		if (!wave || wave == last)
			continue;
		if (!array_reserve(&graph->wave_numbers, 1))
			return -ENOMEM;
		*array_push(&graph->wave_numbers) = wave - 1;
		last = wave;
	}

	uint32_t *numbers = graph->wave_numbers.items;

	qsort(numbers, graph->wave_numbers.count, sizeof(*numbers), compare_uint32);
	for (size_t i = 0; i < graph->wave_numbers.count; i++)
		if (!distinct || numbers[i] != numbers[distinct - 1])
			numbers[distinct++] = numbers[i];
	graph->wave_numbers.count = distinct;
	return 0;
}

/* No wave is empty, so waiting for the wave just below is waiting for all those below. */
static int lower_waves(struct dgr_graph *graph)
{
	if (!array_reserve(&graph->links, 2 * (size_t)end_of_waves(graph)))
		return -ENOMEM;

	const uint32_t *numbers = graph->wave_numbers.items;
	uint32_t barriers = (uint32_t)graph->wave_numbers.count - 1;

	for (uint32_t action = 0; action < end_of_waves(graph); action++) {
		if (!graph_wave(graph, action))
			continue;

		uint32_t wave = graph_wave(graph, action) - 1;
		const uint32_t *found =
			bsearch(&wave, numbers, barriers + 1, sizeof(wave), compare_uint32);
		uint32_t above = graph_first_barrier(graph) + (uint32_t)(found - numbers);

		if (found > numbers)
			graph_push_link(graph,
					(struct link){ above - 1, edge_make(EDGE_AFTER, action) });
		if (found < numbers + barriers)
			graph_push_link(graph,
					(struct link){ action, edge_make(EDGE_AFTER, above) });
	}
	return 0;
}

int graph_lower(struct dgr_graph *graph)
{
	bool has_waves = end_of_waves(graph) > 0;

	if (has_waves && collect_wave_numbers(graph))
		return -ENOMEM;
	graph->node_count = graph_first_barrier(graph) +
			    (has_waves ? (uint32_t)graph->wave_numbers.count - 1 : 0);
	if (!graph_reserve_nodes(graph, graph->node_count - graph_actions(graph)))
		return -ENOMEM;
	for (uint32_t node = graph_actions(graph); node < graph->node_count; node++) {
		graph->nodes.items[node] = (struct node){ 0 };
		graph->spans[node] = (union span){ 0 };
	}
	return lower_events(graph) || (has_waves && lower_waves(graph)) ? -ENOMEM : 0;
}
