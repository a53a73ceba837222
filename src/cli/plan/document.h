/* A YAML or JSON file as a tree, with aliases and merges resolved and no duplicate keys. */
#ifndef CLI_PLAN_DOCUMENT_H
#define CLI_PLAN_DOCUMENT_H

#include "cli/plan/source.h"

#define MAX_DOCUMENT_DEPTH 64
/* What a file may grow to with its aliases written out. */
#define MAX_EXPANDED_SIZE (256 * MIB)

enum node_type { NODE_SCALAR, NODE_LIST, NODE_MAP };

/* An alias is the very node that it names. */
struct node {
	union {
		const char *text;	   /* a scalar, as typed */
		const struct node **items; /* for a map: key, value, key, value. Keys are scalars */
	};
	struct place at;
	uint32_t count; /* of a list's items, or a map's pairs */
	uint32_t expanded_size;
	enum node_type type;
	bool plain;    /* a scalar with no quotes and no tag, or one that is tagged as null */
	bool verbatim; /* a scalar in single quotes, a block or JSON: nobody expects it to expand */
	bool block;    /* a list written with dashes */
};

static inline const struct node *node_key(const struct node *map, size_t index)
{
	return map->items[2 * index];
}

static inline const struct node *node_value(const struct node *map, size_t index)
{
	return map->items[2 * index + 1];
}

/* Whether a value was left empty, or is null or ~. */
bool node_is_null(const struct node *node);

/* Returns the root, which lives in @memory, or NULL after reporting an error. */
const struct node *document_parse(struct source *source, GPtrArray *memory);

#endif
