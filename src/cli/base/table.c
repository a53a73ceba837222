/* Two uses of a hash table that GLib has no one call for. */
#include "cli/base/table.h"

#include "cli/base/spelling.h"

void *table_add(GHashTable *table, const char *key, const void *value)
{
	void *earlier = g_hash_table_lookup(table, key);

	if (!earlier)
		g_hash_table_insert(table, (void *)key, (void *)value);
	return earlier;
}

const char *table_nearest(GHashTable *table, const char *word)
{
	struct guess guess = { .word = word };
	GHashTableIter keys;

	g_hash_table_iter_init(&keys, table);
	for (void *key; g_hash_table_iter_next(&keys, &key, NULL);)
		guess_consider(&guess, key);
	return guess.best;
}
