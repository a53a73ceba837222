/* GLib's hash tables, from borrowed strings to pointers other than NULL. */
#ifndef CLI_BASE_TABLE_H
#define CLI_BASE_TABLE_H

#include "cli/base/common.h"

static inline GHashTable *table_new(void)
{
	return g_hash_table_new(g_str_hash, g_str_equal);
}

/* Adds @key, unless it has a value already: then that is returned, else NULL. */
void *table_add(GHashTable *table, const char *key, const void *value);

/* The key that @word may be a misspelling of, or NULL. It reads the whole table. */
const char *table_nearest(GHashTable *table, const char *word);

#endif
