/*
 * dagring runs dependency graphs on io_uring, or on epoll where that is forbidden or absent.
 *
 * A graph is a set of actions, built once and sealed. An executor owns the workers. A run is one
 * execution of a graph, and a task is one action within one run.
 *
 * These rules hold wherever a function does not say otherwise:
 *  - An int result is zero or more on success, else a negative errno. A call that fails changes
 *    nothing and leaves its out-parameters alone.
 *  - -EINVAL means a NULL handle, an unknown id or a value out of range. -ENOMEM means no memory.
 *  - -ECHILD means that the call was made in a forked child, where an executor does not exist.
 *  - Strings and option structs are copied. Options may be NULL, and a zero field is the default.
 *    Set their sz to the struct's size; -E2BIG means a field that this version does not know.
 *  - A _free function accepts NULL.
 *  - Times are nanoseconds, and instants are on CLOCK_MONOTONIC.
 */
#ifndef DAGRING_H
#define DAGRING_H

#include <dagring/base.h>
#include <dagring/channel.h>
#include <dagring/executor.h>
#include <dagring/graph.h>
#include <dagring/inbox.h>
#include <dagring/inspect.h>
#include <dagring/journal.h>
#include <dagring/net.h>
#include <dagring/overload.h>
#include <dagring/process.h>
#include <dagring/report.h>
#include <dagring/run.h>
#include <dagring/subtask.h>
#include <dagring/task.h>

#endif
