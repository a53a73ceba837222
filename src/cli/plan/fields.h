/* Reading a map into a struct, by a table of the keys that it may have. */
#ifndef CLI_PLAN_FIELDS_H
#define CLI_PLAN_FIELDS_H

#include "cli/plan/document.h"

/* The kernel's limit on an argument, and on a variable's "NAME=value", less the NUL. */
#define MAX_STRING ((size_t)128 * 1024 - 1)

/* One pair of a map, being read. */
struct pair {
	const struct source *source;
	const struct node *key;
	const struct node *value;
};

/* The value's text. That of a list or a map is "", which no reader of numbers or words accepts. */
static inline const char *pair_text(const struct pair *pair)
{
	return pair->value->type == NODE_SCALAR ? pair->value->text : "";
}

/* Checks a value and stores it at @out. Returns false after reporting an error. */
typedef bool field_reader(const struct pair *pair, void *out);

struct field {
	const char *key; /* NULL ends the table */
	field_reader *read;
	size_t offset;
	bool reads_null; /* otherwise a null value is as if the key were absent */
};

/* Reads the map in @pair, which is called @what in errors. Keys that start with "x-" are passed
 * over: they are where anchors can live. */
bool fields_read(const struct pair *pair, const char *what, const struct field *fields, void *out);

/* Reports that the value is not what its key takes. Returns false. */
bool pair_expected(const struct pair *pair, const char *wanted);

bool pair_integer(const struct pair *pair, int least, int most, int *out);

/* Whether the kernel would pass on a string of @size bytes. Reports an error at @node if not. */
bool check_string_size(const struct source *source, const struct node *node, size_t size);

/* The length of the name of a variable that @text begins with, or 0. */
size_t name_length(const char *text);

/* A list of scalars, or one scalar that stands for such a list. NULL is the empty list. */
static inline size_t list_size(const struct node *list)
{
	return !list ? 0 : list->type == NODE_LIST ? list->count : 1;
}

static inline const struct node *list_item(const struct node *list, size_t index)
{
	return list->type == NODE_LIST ? list->items[index] : list;
}

field_reader read_flag;	    /* bool */
field_reader read_duration; /* uint64_t, in nanoseconds */
/* These store the node. */
field_reader read_text;	      /* a scalar */
field_reader read_list;	      /* a scalar, or a list of them */
field_reader read_names;      /* likewise, with no item empty */
field_reader read_some_names; /* likewise, with one at least */
field_reader read_variable;   /* a name that a shell could read */
field_reader read_variables;  /* one such name, or a list of them */
field_reader read_map;
field_reader read_env; /* a map from variables' names to scalars */

#endif
