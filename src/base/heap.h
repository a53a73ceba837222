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
	heap_before_fn *before;
};

void heap_add(struct heap *heap, struct heap_node *node);
void heap_remove(struct heap *heap, struct heap_node *node);

#endif
