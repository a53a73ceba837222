/* An intrusive, circular, doubly linked list. The head is a link like any other. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include <stdbool.h>

struct list {
	struct list *next, *prev;
};

/* The body may remove @link, but no other. */
#define list_for_each(link, head)                                                                  \
	for (struct list * (link) = (head)->next, *following = (link)->next; (link) != (head);     \
	     (link) = following, following = (link)->next)

static inline void list_init(struct list *head)
{
	head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
	return head->next == head;
}

static inline void list_append(struct list *head, struct list *link)
{
	link->next = head;
	link->prev = head->prev;
	head->prev->next = link;
	head->prev = link;
}

static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
}

static inline void list_move(struct list *head, struct list *link)
{
	list_remove(link);
	list_append(head, link);
}

#endif
