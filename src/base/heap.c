/*
 * A pairing heap: adding takes constant time, and removing amortized logarithmic time.
 *
 * Nodes that arrive in order, as timeouts of one length do, hang each from the one before. Removing
 * any of such a chain takes constant time, and touches only its neighbours.
 */
#include "base/heap.h"
#include <stddef.h>

static void adopt(struct heap_node *upper, struct heap_node *lower)
{
	lower->prev = upper;
	lower->next = upper->child;
	if (lower->next)
		lower->next->prev = lower;
	upper->child = lower;
}

/* Join two trees. The root that comes back has stale sibling links. */
static struct heap_node *meld(const struct heap *heap, struct heap_node *a, struct heap_node *b)
{
	if (!a || !b)
		return a ? a : b;

	struct heap_node *upper = heap->before(b, a) ? b : a;

	adopt(upper, upper == a ? b : a);
	return upper;
}

/* Pair siblings from the left, then fold the pairs from the right: this bounds the cost. */
static struct heap_node *meld_siblings(const struct heap *heap, struct heap_node *node)
{
	struct heap_node *pairs = NULL, *root = NULL;

	while (node) {
		struct heap_node *rest = node->next ? node->next->next : NULL;
		struct heap_node *pair = meld(heap, node, node->next);

		pair->next = pairs;
		pairs = pair;
		node = rest;
	}
	while (pairs) {
		struct heap_node *rest = pairs->next;

		root = meld(heap, root, pairs);
		pairs = rest;
	}
	return root;
}

void heap_add_near(struct heap *heap, struct heap_node *node, struct heap_node *near)
{
	node->child = NULL;
	if (near && !heap->before(node, near))
		adopt(near, node);
	else
		heap->top = meld(heap, heap->top, node);
	heap->newest = node;
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
	struct heap_node *heir = meld_siblings(heap, node->child);

	if (node == heap->newest)
		heap->newest = NULL;
	if (node == heap->top) {
		heap->top = heir;
		return;
	}
	/* The heir, the root of the node's melded children, takes its place among its siblings. */
	if (heir) {
		heir->prev = node->prev;
		heir->next = node->next;
	}
	if (node->next)
		node->next->prev = heir ? heir : node->prev;
	*(node->prev->child == node ? &node->prev->child : &node->prev->next) =
		heir ? heir : node->next;
}
