/*
 * Values that are legal, but would plainly not do what their writer meant. Each check returns false
 * after reporting an error, which says how to write the value if it was meant after all.
 */
#ifndef CLI_PLAN_PITFALLS_H
#define CLI_PLAN_PITFALLS_H

#include "cli/plan/document.h"

/* A scalar in which a shell would expand something. */
bool check_literal(const struct source *source, const struct node *text);

/* Likewise, for a path. It is checked in JSON too, where a literal '~' or '$' is never meant. */
bool check_path(const struct source *source, const struct node *path);

/* The value of "for_each": a scalar that stands for several items, or an item as above. */
bool check_item_list(const struct source *source, const struct node *items);

/* A "run" list that is a list of commands, or whose words need a shell. */
bool check_word_list(const struct source *source, const struct node *words);

#endif
