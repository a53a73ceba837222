/* Generating graphs, and deriving children and an order from parents. Generation is repeatable. */
#include "dag.h"
#include "bench.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_PARENTS = 3, STENCIL_WIDTH = 8 };

static const char *const shape_names[] = { "chain",   "tree",	 "wavefront", "fan",
					   "layered", "stencil", "loose",     "stages" };

struct dag *dag_new(int nodes, int max_edges)
{
	struct dag *dag = bench_alloc(1, sizeof(*dag));

	dag->nodes = nodes;
	dag->parents.first = bench_alloc((size_t)nodes + 1, sizeof(int));
	dag->parents.ids = bench_alloc((size_t)max_edges, sizeof(int));
	dag->cost_us = bench_alloc((size_t)nodes, sizeof(uint64_t));
	return dag;
}

void dag_free(struct dag *dag)
{
	for (int node = 0; dag->names && node < dag->nodes; node++)
		free(dag->names[node]);
	free(dag->names);
	free(dag->parents.first);
	free(dag->parents.ids);
	free(dag->children.first);
	free(dag->children.ids);
	free(dag->order);
	free(dag->cost_us);
	free(dag);
}

static void find_children(struct dag *dag)
{
	/* Counts go two places up, so that filling in leaves each start where it belongs. */
	int *first = bench_alloc((size_t)dag->nodes + 2, sizeof(int));
	int *ids = bench_alloc((size_t)dag->edges, sizeof(int));

	for (int edge = 0; edge < dag->edges; edge++)
		first[dag->parents.ids[edge] + 2]++;
	for (int node = 0; node < dag->nodes; node++)
		first[node + 2] += first[node + 1];
	for (int node = 0; node < dag->nodes; node++)
		for_each_edge(parent, dag->parents, node)
			ids[first[*parent + 1]++] = node;
	dag->children = (struct edges){ first, ids };
}

static void find_order(struct dag *dag)
{
	int *waiting = bench_alloc((size_t)dag->nodes, sizeof(int));
	int *order = bench_alloc((size_t)dag->nodes, sizeof(int));
	int count = 0;

	for (int node = 0; node < dag->nodes; node++) {
		waiting[node] = dag->parents.first[node + 1] - dag->parents.first[node];
		if (waiting[node] == 0)
			order[count++] = node;
	}
	for (int done = 0; done < count; done++)
		for_each_edge(child, dag->children, order[done])
			if (--waiting[*child] == 0)
				order[count++] = *child;
	free(waiting);
	if (count == dag->nodes)
		dag->order = order;
	else
		free(order);
}

void dag_finish(struct dag *dag)
{
	dag->parents.first[dag->nodes] = dag->edges;
	find_children(dag);
	find_order(dag);
}

static void add_parent_if(bool wanted, struct dag *dag, int parent)
{
	if (wanted)
		dag->parents.ids[dag->edges++] = parent;
}

/* Three different nodes of the layer before. */
static void add_random_parents(struct dag *dag, int node, int width, uint64_t *seed)
{
	int layer_before = (node / width - 1) * width;
	int picks[MAX_PARENTS];

	for (int i = 0; i < MAX_PARENTS && layer_before >= 0;) {
		picks[i] = layer_before + (int)(next_random(seed) % (uint32_t)width);
		if ((i < 1 || picks[i] != picks[0]) && (i < 2 || picks[i] != picks[1]))
			add_parent_if(true, dag, picks[i++]);
	}
}

static void add_parents(struct dag *dag, enum shape shape, int node, uint64_t *seed)
{
	int side = (int)fmax(sqrt(dag->nodes), MAX_PARENTS), last = dag->nodes - 1;
	int column = node % STENCIL_WIDTH, above = node - STENCIL_WIDTH;

	switch (shape) {
	case SHAPE_CHAIN:
		add_parent_if(node > 0, dag, node - 1);
		break;
	case SHAPE_TREE:
		add_parent_if(node > 0, dag, (node - 1) / 2);
		break;
	case SHAPE_WAVEFRONT:
		add_parent_if(node >= side, dag, node - side);
		add_parent_if(node % side > 0, dag, node - 1);
		break;
	case SHAPE_FAN:
		add_parent_if(node > 0 && node < last, dag, 0);
		for (int middle = 1; node == last && middle < last; middle++)
			add_parent_if(true, dag, middle);
		break;
	case SHAPE_LAYERED:
		add_random_parents(dag, node, side, seed);
		break;
	case SHAPE_STENCIL:
		add_parent_if(above >= 0 && column > 0, dag, above - 1);
		add_parent_if(above >= 0, dag, above);
		add_parent_if(above >= 0 && column < STENCIL_WIDTH - 1, dag, above + 1);
		break;
	case SHAPE_STAGES:
		add_parent_if(node % STAGES > 0, dag, node - 1);
		break;
	case SHAPE_LOOSE:
		break;
	}
}

struct dag *dag_generate(enum shape shape, int nodes)
{
	struct dag *dag = dag_new(nodes, MAX_PARENTS * nodes);
	uint64_t seed = 1;

	snprintf(dag->name, sizeof(dag->name), "%s-%d", shape_names[shape], nodes);
	for (int node = 0; node < nodes; node++) {
		dag->parents.first[node] = dag->edges;
		add_parents(dag, shape, node, &seed);
	}
	dag_finish(dag);
	return dag;
}

bool dag_is_cycle(const struct dag *dag, const int *nodes, int count)
{
	for (int i = 0; i < count; i++) {
		bool linked = false;

		if (nodes[i] < 0 || nodes[i] >= dag->nodes)
			return false;
		for_each_edge(parent, dag->parents, nodes[i])
			linked |= *parent == nodes[(i + count - 1) % count];
		if (!linked)
			return false;
	}
	return count > 0;
}
