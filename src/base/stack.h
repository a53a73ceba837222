/*
 * An intrusive lock-free stack. Any thread pushes one node, and a taker takes them all, so no link
 * is ever read while another thread may reuse it.
 *
 * A push releases the node to the acquire in stack_take(). It is also sequentially consistent, like
 * stack_is_empty(), so that either a consumer that is about to sleep or the pusher sees the other.
 *
 * The taker may close an empty stack. Pushes then fail until it is opened again.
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

#define STACK_CLOSED ((struct stack_node *)1)

/* Returns false if the stack is closed. */
static inline bool stack_push(struct stack *stack, struct stack_node *node)
{
	struct stack_node *newest = load(&stack->newest, relaxed);

	do {
		if (unlikely(newest == STACK_CLOSED))
			return false;
		node->next = newest;
	} while (!compare_exchange(&stack->newest, &newest, node, seq_cst, relaxed));
	return true;
}

/* Returns false if it is not empty. Relaxed, as in stack_open(): a caller's lock orders them. */
static inline bool stack_close(struct stack *stack)
{
	struct stack_node *empty = NULL;

	return compare_exchange(&stack->newest, &empty, STACK_CLOSED, relaxed, relaxed);
}

static inline void stack_open(struct stack *stack)
{
	store(&stack->newest, NULL, relaxed);
}

static inline bool stack_is_empty(const struct stack *stack)
{
	return !load(&stack->newest, seq_cst);
}

/* Every node of an open stack, oldest first. */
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
