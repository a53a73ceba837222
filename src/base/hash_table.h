/*
 * An intrusive hash table with chaining. Zeroed, it is empty. Adding cannot fail: a table that has
 * no memory to grow only gets slower. The caller hashes its keys and compares them.
 */
#ifndef BASE_HASH_TABLE_H
#define BASE_HASH_TABLE_H

#include "base/util.h"

struct hash_node {
	struct hash_node *next;
	uint64_t hash;
};

struct hash_table {
	struct hash_node **buckets;
	struct hash_node *only; /* the one bucket, until there are `buckets` */
	size_t mask;		/* the number of buckets, less one */
	size_t count;
};

static inline struct hash_node **hash_bucket(struct hash_table *table, uint64_t hash)
{
	return table->buckets ? &table->buckets[hash & table->mask] : &table->only;
}

/* Loops over the nodes that have the hash @wanted. */
#define for_each_match(node, table, wanted)                                                        \
	for (struct hash_node * (node) = *hash_bucket(table, wanted); (node);                      \
	     (node) = (node)->next)                                                                \
		if ((node)->hash == (wanted))

typedef void hash_visit_fn(struct hash_node *node, void *arg);

/* Grow now, if that is needed to hold @count nodes in all. */
void hash_reserve(struct hash_table *table, size_t count);
/* The caller has set @node's hash. */
void hash_add(struct hash_table *table, struct hash_node *node);
void hash_remove(struct hash_table *table, struct hash_node *node);
/* @fn may free its node, if hash_fini() comes next. */
void hash_for_each(struct hash_table *table, hash_visit_fn *fn, void *arg);
void hash_fini(struct hash_table *table);

#endif
