/* The intrusive hash table. It grows when half full, and shrinks when a sixteenth full. */
#include "base/hash_table.h"
#include <stdlib.h>

#define MIN_BUCKETS 512
#define PREFETCH_BUCKETS 32

static void link_node(struct hash_node *node, void *table)
{
	struct hash_node **bucket = hash_bucket(table, node->hash);

	node->next = *bucket;
	*bucket = node;
}

void hash_for_each(struct hash_table *table, hash_visit_fn *fn, void *arg)
{
	for (size_t i = 0; i <= table->mask; i++) {
		/* Nodes lie anywhere in memory, so let their cache misses overlap. */
		__builtin_prefetch(*hash_bucket(table, i + PREFETCH_BUCKETS));
		for (struct hash_node *node = *hash_bucket(table, i), *next; node; node = next) {
			next = node->next;
			fn(node, arg);
		}
	}
}

static void resize(struct hash_table *table, size_t size)
{
	struct hash_table old = *table;
	struct hash_node **buckets = calloc(size, sizeof(*buckets));

	if (!buckets)
		return;
	*table = (struct hash_table){ .buckets = buckets, .mask = size - 1, .count = old.count };
	hash_for_each(&old, link_node, table);
	hash_fini(&old);
}

void hash_reserve(struct hash_table *table, size_t count)
{
	if (count > table->mask / 2)
		resize(table, MAX((size_t)4 << log2_of(count), MIN_BUCKETS));
}

void hash_add(struct hash_table *table, struct hash_node *node)
{
	link_node(node, table);
	hash_reserve(table, ++table->count);
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **link = hash_bucket(table, node->hash);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	if (--table->count < table->mask / 16 && table->mask >= MIN_BUCKETS)
		resize(table, (table->mask + 1) / 2);
}

void hash_fini(struct hash_table *table)
{
	free(table->buckets);
}
