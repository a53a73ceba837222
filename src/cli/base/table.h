/* A hash table from borrowed strings to pointers. Zero is empty, and nothing is ever removed. */
#ifndef CLI_BASE_TABLE_H
#define CLI_BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>

struct table {
	struct table_slot *slots;
	size_t capacity;
	size_t count;
};

/* The value of @key, or NULL. */
void *table_get(const struct table *table, const char *key);

/* Where @key's value is kept, until the next addition. A new key's value is NULL. */
void **table_at(struct table *table, const char *key);

/* Adds @key, unless it has a value already: then that is returned, else NULL. */
void *table_add(struct table *table, const char *key, const void *value);

/* The key that @word may be a misspelling of, or NULL. It reads the whole table. */
const char *table_nearest(const struct table *table, const char *word);

void table_fini(struct table *table);

#endif
