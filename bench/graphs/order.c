/*
 * Checking that each node ran once, and began only after its parents had ended.
 *
 * The accesses are relaxed on purpose: the contender must supply the ordering.
 */
#include "bench.h"
#include "dag.h"

#include <stdatomic.h>
#include <stdlib.h>

enum progress { NOT_BEGUN, BEGUN, ENDED };

static const struct dag *checked;
static atomic_uchar *progress;

void order_begin(const struct dag *dag)
{
	free(progress);
	progress = bench_alloc((size_t)dag->nodes, sizeof(*progress));
	checked = dag;
}

static enum progress advance(int node, enum progress to)
{
	return atomic_exchange_explicit(&progress[node], (unsigned char)to, memory_order_relaxed);
}

void order_enter(int node)
{
	if (advance(node, BEGUN) != NOT_BEGUN)
		bench_fail("action %d ran twice", node);
	for_each_edge(parent, checked->parents, node)
		if (atomic_load_explicit(&progress[*parent], memory_order_relaxed) != ENDED)
			bench_fail("action %d began before its prerequisite %d had ended", node,
				   *parent);
}

void order_leave(int node)
{
	advance(node, ENDED);
}

void order_verify(void)
{
	for (int node = 0; node < checked->nodes; node++)
		if (advance(node, NOT_BEGUN) != ENDED)
			bench_fail("action %d did not run to its end", node);
}
