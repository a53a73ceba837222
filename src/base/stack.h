/*
 * An intrusive lock-free stack. Any thread pushes one node, and a taker takes them all, so no link
 * is ever read while another thread may reuse it.
 *
 * A push releases the node to the acquire in stack_take(). It is also sequentially consistent, like
 * stack_is_empty(), so that either a consumer that is about to sleep or the pusher sees the other.
 */
#ifndef BASE_STACK_H
#define BASE_STACK_H

#include "base/util.h"

struct stack_node {
	struct stack_node *next;
};

struct stack {
	_Atomic(struct stack_node *) newest;
};

static inline void stack_push(struct stack *stack, struct stack_node *node)
{
	struct stack_node *newest = load(&stack->newest, relaxed);

	do
		node->next = newest;
	while (!compare_exchange(&stack->newest, &newest, node, seq_cst, relaxed));
}

static inline bool stack_is_empty(const struct stack *stack)
{
	return !load(&stack->newest, seq_cst);
}

/* Every node, oldest first. */
static inline struct stack_node *stack_take(struct stack *stack)
{
	struct stack_node *oldest = NULL;

	if (stack_is_empty(stack))
		return NULL;
	for (struct stack_node *node = exchange(&stack->newest, NULL, acquire), *older; node;
	     node = older) {
		older = node->next;
		node->next = oldest;
		oldest = node;
	}
	return oldest;
}

#endif
