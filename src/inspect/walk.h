/* Finding the tasks of an executor, in this process or another, while its workers go on. */
#ifndef INSPECT_WALK_H
#define INSPECT_WALK_H

#include "inspect/census.h"
#include "inspect/peek.h"

/*
 * Add to @census those of the executor whose layout is at @layout. @now_ns is the coarse clock of
 * its process. A task may be met twice, until the census is merged. Returns 0, or an error as from
 * peek_layout().
 */
int walk_executor(struct census *census, struct peek *peek, uint64_t layout, uint64_t now_ns);

#endif
