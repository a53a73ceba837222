/* An intrusive pairing heap. It never allocates, so adding to it cannot fail. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdbool.h>

struct heap_node {
	struct heap_node *child, *next;
	struct heap_node *prev; /* the elder sibling, or else the parent */
};

typedef bool heap_before_fn(const struct heap_node *a, const struct heap_node *b);

struct heap {
	struct heap_node *top;
	struct heap_node *newest; /* the last to be added, while it is still there */
	heap_before_fn *before;
};

/*
 * @near is NULL, or a node in the heap that is likely to come just before @node. If @node does not
 * come before it, @node becomes its child, which saves sorting them later.
 */
void heap_add_near(struct heap *heap, struct heap_node *node, struct heap_node *near);
void heap_remove(struct heap *heap, struct heap_node *node);

static inline void heap_add(struct heap *heap, struct heap_node *node)
{
	heap_add_near(heap, node, heap->newest);
}

#endif
