/*
 * Where a build of the library keeps what a list of tasks needs. Each executor has this at the
 * start of an anonymous page of its own, by which another process can find it without symbols.
 *
 * A reader may meet any release: append fields, and move none. If what they mean changes, or how
 * walk.c gets from one to the next, change the magic's last digit.
 */
#ifndef INSPECT_LAYOUT_H
#define INSPECT_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#define LAYOUT_MAGIC "dagring tasks 2"

/* Each is a field, a struct and its member. Struct column stands for every ARRAY(). */
#define LAYOUT_MEMBERS(X)                                                                          \
	X(ENGINE_WORKERS, engine, sched.workers)                                                   \
	X(ENGINE_WORKER_COUNT, engine, sched.count)                                                \
	X(ENGINE_POOL_NAMES, engine, pools.names)                                                  \
	X(WORKER_INDEX, runner, worker.index)                                                      \
	X(WORKER_PROGRESS, runner, worker.progress)                                                \
	X(WORKER_STAMP, runner, worker.stamps.last_ns)                                             \
	X(WORKER_RUNS, runner, runs.members)                                                       \
	X(WORKER_CALLING, runner, called)                                                          \
	X(WORKER_BORROWED, runner, tasks.free)                                                     \
	X(WORKER_ANNOUNCING, runner, announcing)                                                   \
	X(RUN_GRAPH, dgr_run, graph)                                                               \
	X(RUN_ROOT, dgr_run, root)                                                                 \
	X(RUN_PARENT, dgr_run, parent)                                                             \
	X(RUN_PARENT_TASK, dgr_run, child.task)                                                    \
	X(RUN_TAG, dgr_run, top.tag)                                                               \
	X(RUN_START, dgr_run, top.start_ns)                                                        \
	X(RUN_LINK, dgr_run, top.link)                                                             \
	X(RUN_TASKS, dgr_run, tasks.members)                                                       \
	X(RUN_ARRAYS, dgr_run, results[0])                                                         \
	X(EXTERNAL_FATE, external, fate)                                                           \
	X(TASK_RUN, dgr_task, run)                                                                 \
	X(TASK_ACTION, dgr_task, action)                                                           \
	X(TASK_SINCE, dgr_task, coarse_ns)                                                         \
	X(TASK_SERIAL, dgr_task, serial)                                                           \
	X(TASK_WORKER, dgr_task, runner)                                                           \
	X(TASK_LINK, dgr_task, link)                                                               \
	X(TASK_LISTED, dgr_task, listed)                                                           \
	X(TASK_WAITING, dgr_task, waiting)                                                         \
	X(TASK_DUE, dgr_task, is_due)                                                              \
	X(TASK_WAIT, dgr_task, attempt.wait)                                                       \
	X(TASK_WAIT_STATE, dgr_task, wait_state)                                                   \
	X(TASK_POOLS_HELD, dgr_task, pools_held)                                                   \
	X(TASK_GROUP, dgr_task, attempt.group)                                                     \
	X(TASK_SUBTASK, dgr_task, subtask)                                                         \
	X(WAIT_LABEL, wait_ops, label)                                                             \
	X(SUBTASK_GROUP, subtask, group)                                                           \
	X(SUBTASK_DETAIL, subtask, detail)                                                         \
	X(DETAIL_NAME, subtask_detail, name[0])                                                    \
	X(GROUP_PARENT, group, parent)                                                             \
	X(GROUP_TASKS, group, tasks.members)                                                       \
	X(POOL_ORDER, pool, order)                                                                 \
	X(GRAPH_NAME, dgr_graph, name)                                                             \
	X(GRAPH_TEXT, dgr_graph, text.items)                                                       \
	X(GRAPH_NAME_OF, dgr_graph, name_of)                                                       \
	X(GRAPH_TRAITS_OF, dgr_graph, traits_of)                                                   \
	X(GRAPH_TRAITS, dgr_graph, traits.items)                                                   \
	X(GRAPH_POOL_NUMBERS, dgr_graph, pool_numbers)                                             \
	X(GRAPH_POOL_NAMES, dgr_graph, pools)                                                      \
	X(GRAPH_NODE_COUNT, dgr_graph, node_count)                                                 \
	X(GRAPH_EVENT_NAMES, dgr_graph, events)                                                    \
	X(GRAPH_EXTERNALS, dgr_graph, externals)                                                   \
	X(TRAITS_FIRST_POOL, traits, first_pool)                                                   \
	X(TRAITS_POOL_COUNT, traits, pool_count)                                                   \
	X(ARRAY_ITEMS, column, items)                                                              \
	X(ARRAY_COUNT, column, count)                                                              \
	X(NAMES_TEXT, names, text.items)                                                           \
	X(NAMES_OFFSETS, names, offsets)

#define FIELD_NAME(field, type, member) field,

/* The first three have only a size. */
enum field { RUN_PER_NODE, EXTERNAL_WHOLE, TRAITS_WHOLE, LAYOUT_MEMBERS(FIELD_NAME) FIELDS };

struct layout {
	bool alive; /* the engine's: see engine_is_forked() */
	char magic[sizeof(LAYOUT_MAGIC)];
	uint64_t address; /* of this struct, which tells it from a stray copy; 0 once withdrawn */
	uint64_t engine;
	uint32_t field_count;
	struct {
		uint32_t offset, size;
	} fields[FIELDS];
};

struct engine;

/* The executor is ready, or is about to be taken apart. */
void layout_publish(struct engine *engine);
void layout_withdraw(struct engine *engine);

#endif
