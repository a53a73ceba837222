/*
 * A shard's current items, by key. Chains run through the items themselves, so adding one cannot
 * fail: a table that has no memory to grow only gets slower. It shrinks as keys go idle.
 */
#include "inbox/inbox.h"

#include <string.h>

#define MIN_BUCKETS 512

static struct item **bucket_of(const struct table *table, const struct item *item)
{
	return &table->buckets[item->hash & (table->size - 1)];
}

static void link_item(struct table *table, struct item *item)
{
	struct item **bucket = bucket_of(table, item);

	item->chain = *bucket;
	*bucket = item;
}

static int resize(struct table *table, size_t size)
{
	struct table old = *table;
	struct item **buckets = calloc(size, sizeof(*buckets));

	if (!buckets)
		return -ENOMEM;
	table->buckets = buckets;
	table->size = size;
	for (size_t i = 0; i < old.size; i++) {
		for (struct item *item = old.buckets[i], *next; item; item = next) {
			next = item->chain;
			link_item(table, item);
		}
	}
	table_fini(&old);
	return 0;
}

int table_init(struct table *table)
{
	*table = (struct table){ 0 };
	return resize(table, MIN_BUCKETS);
}

void table_fini(struct table *table)
{
	free(table->buckets);
}

static bool same_key(const struct item *a, const struct item *b)
{
	return a->hash == b->hash && a->view.key_size == b->view.key_size &&
	       memcmp(a->key, b->key, a->view.key_size) == 0;
}

struct item *table_find(const struct table *table, const struct item *like)
{
	struct item *item = *bucket_of(table, like);

	while (item && !same_key(item, like))
		item = item->chain;
	return item;
}

void table_add(struct table *table, struct item *item)
{
	link_item(table, item);
	if (++table->count > table->size / 2)
		resize(table, table->size * 2);
}

void table_remove(struct table *table, struct item *item)
{
	struct item **link = bucket_of(table, item);

	while (*link != item)
		link = &(*link)->chain;
	*link = item->chain;
	if (--table->count < table->size / 16 && table->size > MIN_BUCKETS)
		resize(table, table->size / 2);
}

void table_for_each(const struct table *table, void (*fn)(struct item *item))
{
	for (size_t i = 0; i < table->size; i++)
		for (struct item *item = table->buckets[i]; item; item = item->chain)
			fn(item);
}
