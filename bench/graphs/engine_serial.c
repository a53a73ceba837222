/*
 * The limit for graphs: a plain loop with a counter for each node and a stack of ready ones. It
 * borrows the dag's edges, so building costs it next to nothing. The limit for a hand-off is that
 * loop on another thread, with both threads spinning on one flag.
 */
#include "engine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const struct dag *built;
static body_fn *built_body;
static int *parent_counts, *waiting, *ready;
static int roots;

static void host(int threads, void (*user)(void))
{
	(void)threads;
	user();
}

static void do_nothing(int node)
{
	(void)node;
}

/* There is one graph at a time, in the globals, so it needs no handle. */
static void *build(const struct graph_job *job)
{
	const struct dag *dag = job->dag;
	size_t nodes = (size_t)dag->nodes;

	built = dag;
	built_body = job->body ? job->body : do_nothing;
	parent_counts = bench_alloc(3 * nodes, sizeof(int));
	waiting = parent_counts + nodes;
	ready = waiting + nodes;
	roots = 0;
	for (int node = 0; node < dag->nodes; node++) {
		parent_counts[node] = dag->parents.first[node + 1] - dag->parents.first[node];
		roots += parent_counts[node] == 0;
	}
	return NULL;
}

static void run(void *graph)
{
	const struct edges children = built->children;
	int *counts = waiting, *stack = ready;
	int depth = roots;

	(void)graph;
	memcpy(counts, parent_counts, (size_t)built->nodes * sizeof(int));
	memcpy(stack, built->order, (size_t)roots * sizeof(int)); /* the order opens with them */
	while (depth > 0) {
		int node = stack[--depth];

		built_body(node);
		for_each_edge(child, children, node)
			if (--counts[*child] == 0)
				stack[depth++] = *child;
	}
}

static void drop(void *graph)
{
	(void)graph;
	free(parent_counts);
}

enum { CALLERS, HELPERS, OVER };

static _Alignas(64) atomic_int turn;

static void *run_when_asked(void *unused)
{
	for (int seen; (seen = turn) != OVER;) {
		if (seen == HELPERS) {
			run(NULL);
			turn = CALLERS;
		}
	}
	return unused;
}

static void host_beside_spinner(int threads, void (*user)(void))
{
	pthread_t helper;

	must(-pthread_create(&helper, NULL, run_when_asked, NULL));
	host(threads, user);
	turn = OVER;
	pthread_join(helper, NULL);
}

static void hand_off(void *graph)
{
	(void)graph;
	turn = HELPERS;
	while (turn == HELPERS)
		continue;
}

const struct engine serial_engine = { host, build, run, drop };
const struct engine flag_engine = { host_beside_spinner, build, hand_off, drop };
