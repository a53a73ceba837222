/* A pairing heap: adding takes constant time, and removing amortized logarithmic time. */
#include "base/heap.h"
#include <stddef.h>

/* Join two trees. The root that comes back has stale sibling links. */
static struct heap_node *meld(const struct heap *heap, struct heap_node *a, struct heap_node *b)
{
	if (!a || !b)
		return a ? a : b;

	struct heap_node *upper = heap->before(b, a) ? b : a;
	struct heap_node *lower = upper == a ? b : a;

	lower->prev = upper;
	lower->next = upper->child;
	if (lower->next)
		lower->next->prev = lower;
	upper->child = lower;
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

void heap_add(struct heap *heap, struct heap_node *node)
{
	node->child = NULL;
	heap->top = meld(heap, heap->top, node);
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
	if (node == heap->top) {
		heap->top = NULL;
	} else {
		*(node->prev->child == node ? &node->prev->child : &node->prev->next) = node->next;
		if (node->next)
			node->next->prev = node->prev;
	}
	heap->top = meld(heap, heap->top, meld_siblings(heap, node->child));
}
