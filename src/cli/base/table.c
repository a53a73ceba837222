/* Open addressing with linear probing, in a power of two of slots that is at most half full. */
#include "cli/base/table.h"

#include "cli/base/memory.h"
#include "cli/base/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct table_slot {
	const char *key;
	void *value;
	uint64_t hash;
};

static uint64_t hash_of(const char *key)
{
	return XXH3_64bits(key, strlen(key));
}

static struct table_slot *find(const struct table *table, const char *key, uint64_t hash)
{
	for (size_t i = hash;; i++) {
		struct table_slot *slot = &table->slots[i & (table->capacity - 1)];

		if (!slot->key || (slot->hash == hash && strcmp(slot->key, key) == 0))
			return slot;
	}
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->capacity = MAX(2 * old.capacity, 16);
	table->slots = allocate(table->capacity, sizeof(*table->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].key)
			*find(table, old.slots[i].key, old.slots[i].hash) = old.slots[i];
	free(old.slots);
}

void *table_get(const struct table *table, const char *key)
{
	return table->count ? find(table, key, hash_of(key))->value : NULL;
}

void **table_at(struct table *table, const char *key)
{
	uint64_t hash = hash_of(key);

	if (2 * table->count >= table->capacity)
		grow(table);

	struct table_slot *slot = find(table, key, hash);

	if (!slot->key) {
		*slot = (struct table_slot){ .key = key, .hash = hash };
		table->count++;
	}
	return &slot->value;
}

void *table_add(struct table *table, const char *key, const void *value)
{
	void **place = table_at(table, key);
	void *earlier = *place;

	if (!earlier)
		*place = (void *)value;
	return earlier;
}

const char *table_nearest(const struct table *table, const char *word)
{
	struct guess guess = { .word = word };

	for (size_t i = 0; i < table->capacity; i++)
		if (table->slots[i].key)
			guess_consider(&guess, table->slots[i].key);
	return guess.best;
}

void table_fini(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}
