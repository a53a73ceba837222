/* Graphs in a form that belongs to no contender, and the check that one was run in order. */
#ifndef BENCH_DAG_H
#define BENCH_DAG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Node i's neighbours are ids[first[i]] up to ids[first[i + 1]]. */
struct edges {
	int *first;
	int *ids;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a name is being declared */
#define for_each_edge(edge, edges, node)                                                           \
	for (const int *edge = (edges).ids + (edges).first[node],                                  \
		       *edge##_end = (edges).ids + (edges).first[(node) + 1];                      \
	     edge < edge##_end; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct dag {
	char name[256];
	int nodes, edges;
	struct edges parents, children;
	int *order;	   /* parents before children; NULL if there is a cycle */
	char **names;	   /* NULL if generated */
	uint64_t *cost_us; /* 0 where unknown */
};

/* SHAPE_LOOSE has no edges. SHAPE_STAGES is separate chains, of STAGES consecutive nodes each. */
enum { STAGES = 4 };

enum shape {
	SHAPE_CHAIN,
	SHAPE_TREE,
	SHAPE_WAVEFRONT,
	SHAPE_FAN,
	SHAPE_LAYERED,
	SHAPE_STENCIL,
	SHAPE_LOOSE,
	SHAPE_STAGES
};

struct dag *dag_generate(enum shape shape, int nodes);
void dag_free(struct dag *dag);

/* For whoever makes a graph: get room, fill in its parents and edge count, then finish it. */
struct dag *dag_new(int nodes, int max_edges);
void dag_finish(struct dag *dag);

/* Read every .dag file of a folder, or fail with the file, the line and the cause. */
void dag_load_folder(const char *path);
/* The graphs that were read, in order of name; NULL past the last. */
const struct dag *dag_loaded(int index);

/* Whether each of the nodes has the one before as a parent, and the first has the last. */
bool dag_is_cycle(const struct dag *dag, const int *nodes, int count);

/* The order check, one at a time in a process. Any thread may enter and leave. */
void order_begin(const struct dag *dag);
void order_enter(int node);
void order_leave(int node);
/* Fail unless every node ran once, after its parents; then be ready for another run. */
void order_verify(void);

#endif
