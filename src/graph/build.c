/* A graph's life, its actions and its edges. Building only appends; seal.c checks the whole. */
#include "graph/graph.h"
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

int dgr_graph_new(struct dgr_graph **out)
{
	if (!out)
		return -EINVAL;

	struct dgr_graph *graph = calloc_aligned(sizeof(*graph));

	if (!graph)
		return -ENOMEM;
	graph->goal = NO_NODE;
	atomic_init(&graph->refs, 1);
	*out = graph;
	return 0;
}

void dgr_graph_free(struct dgr_graph *graph)
{
	/* Acquire and release: whoever drops the last reference sees all the others' writes. */
	if (!graph || fetch(sub, &graph->refs, 1, acq_rel) > 1)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(graph->spare); i++)
		free_list_fini(&graph->spare[i]);

	void *const parts[] = {
		graph->nodes.items,
		graph->spans,
		graph->edges,
		graph->tails,
		graph->wave_numbers.items,
		graph->links.items,
		graph->event_links.items,
		graph->name,
		graph->text.items,
		graph->name_of.items,
		graph->wave_of.items,
		graph->traits_of.items,
		graph->traits.items,
		graph->retries.items,
		graph->pool_uses.items,
		graph->pool_numbers,
		graph->external_of.items,
		graph->externals.items,
		graph->error,
		graph->cycle.items,
		graph->roots,
		graph->order,
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i])
			free(parts[i]);
	names_fini(&graph->pools);
	names_fini(&graph->events);
	free(graph);
}

bool graph_reserve_nodes(struct dgr_graph *graph, size_t extra)
{
	size_t needed = graph->nodes.count + extra, capacity = graph->nodes.capacity;

	return (needed <= capacity ||
		array_grow(&graph->spans, &capacity, needed, sizeof(*graph->spans))) &&
	       array_reserve(&graph->nodes, extra);
}

int column_set(struct column *column, uint32_t index, uint32_t value)
{
	if (index >= column->count) {
		if (!array_reserve(column, index + 1 - column->count))
			return -ENOMEM;
		while (column->count < index)
			*array_push(column) = 0;
		column->count++;
	}
	column->items[index] = value;
	return 0;
}

int graph_store_text(struct dgr_graph *graph, const char *text, uint32_t *reference)
{
	size_t size = strlen(text) + 1;
	/* The text may be one of the graph's own, which growing would move. */
	size_t own = (uintptr_t)text - (uintptr_t)graph->text.items;

	if (graph->text.count + size >= UINT32_MAX)
		return -E2BIG;
	if (!array_reserve(&graph->text, size))
		return -ENOMEM;
	memcpy(graph->text.items + graph->text.count,
	       own < graph->text.count ? graph->text.items + own : text, size);
	*reference = (uint32_t)graph->text.count + 1;
	graph->text.count += size;
	return 0;
}

int graph_edit_traits(struct dgr_graph *graph, int action, struct traits **traits)
{
	int err = graph_check_open(graph, action);

	if (err)
		return err;
	if (!column_get(&graph->traits_of, (uint32_t)action)) {
		if (!array_reserve(&graph->traits, 1) ||
		    column_set(&graph->traits_of, (uint32_t)action,
			       (uint32_t)graph->traits.count + 1))
			return -ENOMEM;
		*array_push(&graph->traits) = (struct traits){ 0 };
	}
	*traits = &graph->traits.items[graph->traits_of.items[action] - 1];
	return 0;
}

int graph_refuse(struct dgr_graph *graph, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (vasprintf(&graph->error, format, args) < 0) {
		graph->error = NULL;
		code = -ENOMEM;
	}
	va_end(args);
	return code;
}

static int check_unsealed(const struct dgr_graph *graph)
{
	if (!graph)
		return -EINVAL;
	return graph->sealed ? -EBUSY : 0;
}

int dgr_graph_set_name(struct dgr_graph *graph, const char *name)
{
	int err = check_unsealed(graph);
	char *copy = NULL;

	if (err)
		return err;
	if (name && !(copy = strdup(name)))
		return -ENOMEM;
	free(graph->name);
	graph->name = copy;
	graph->name_hash = name ? XXH3_64bits(name, strlen(name)) : 0;
	return 0;
}

static int64_t join(struct dgr_task *task, void *arg)
{
	(void)task;
	(void)arg;
	return 0;
}

static int push_action(struct dgr_graph *graph, dgr_action_fn *fn, void *arg)
{
	graph->spans[graph->nodes.count] = (union span){ 0 };
	*array_push(&graph->nodes) = (struct node){ .fn = fn ? fn : join, .arg = arg };
	return (int)graph->nodes.count - 1;
}

/*
 * Out of line, like check_and_push_link(), so that an action with no name needs no stack frame.
 * Flattened, because calling the helpers would add a tenth to the cost of a named one.
 */
static __attribute__((noinline, flatten)) int
check_and_push_action(struct dgr_graph *graph, const char *name, dgr_action_fn *fn, void *arg)
{
	uint32_t reference;
	int err = check_unsealed(graph);

	if (err)
		return err;
	if (graph->nodes.count >= DGR_MAX_GRAPH_SIZE)
		return -E2BIG;
	if (!graph_reserve_nodes(graph, 1))
		return -ENOMEM;
	if (name)
		err = graph_store_text(graph, name, &reference)
			      ?: column_set(&graph->name_of, graph_actions(graph), reference);
	return err ?: push_action(graph, fn, arg);
}

int dgr_graph_add(struct dgr_graph *graph, const char *name, dgr_action_fn *fn, void *arg)
{
	if (likely(graph && !name && graph->nodes.count < graph->nodes.capacity &&
		   graph->nodes.count < DGR_MAX_GRAPH_SIZE))
		return push_action(graph, fn, arg);
	return check_and_push_action(graph, name, fn, arg);
}

static bool full_of_edges(const struct dgr_graph *graph)
{
	return graph->links.count + graph->event_links.count >= DGR_MAX_GRAPH_SIZE;
}

static inline int push_link(struct dgr_graph *graph, int action, int target, enum edge_kind kind)
{
	graph_push_link(graph,
			(struct link){ (uint32_t)target, edge_make(kind, (uint32_t)action) });
	if (unlikely(target >= action))
		graph->unordered = true;
	if (kind != EDGE_REQUIRE)
		graph->has_clauses = true;
	return 0;
}

static __attribute__((noinline)) int check_and_push_link(struct dgr_graph *graph, int action,
							 int target, enum edge_kind kind)
{
	if (graph->sealed)
		return -EBUSY;
	if (full_of_edges(graph))
		return -E2BIG;
	return array_reserve(&graph->links, 1) ? push_link(graph, action, target, kind) : -ENOMEM;
}

static inline int add_link(struct dgr_graph *graph, int action, int target, enum edge_kind kind)
{
	if (unlikely(!graph_has_action(graph, action) || !graph_has_action(graph, target)))
		return -EINVAL;
	if (likely(graph->links.count < graph->links.capacity && !full_of_edges(graph)))
		return push_link(graph, action, target, kind);
	return check_and_push_link(graph, action, target, kind);
}

int dgr_graph_require(struct dgr_graph *graph, int action, int prerequisite)
{
	return add_link(graph, action, prerequisite, EDGE_REQUIRE);
}

int dgr_graph_after(struct dgr_graph *graph, int action, int target)
{
	return add_link(graph, action, target, EDGE_AFTER);
}

int dgr_graph_on_change(struct dgr_graph *graph, int action, int target)
{
	return add_link(graph, action, target, EDGE_ON_CHANGE);
}

int dgr_graph_on_failure(struct dgr_graph *graph, int action, int target)
{
	return add_link(graph, action, target, EDGE_ON_FAILURE);
}

/* The number of @event, which is added if it is new. */
static int add_event(struct dgr_graph *graph, const char *event)
{
	int err = event ? check_unsealed(graph) : -EINVAL;

	if (err)
		return err;
	if (names_count(&graph->events) >= DGR_MAX_GRAPH_SIZE || full_of_edges(graph))
		return -E2BIG;
	return names_add(&graph->events, event);
}

static int add_event_link(struct dgr_graph *graph, int action, const char *name,
			  enum edge_kind kind)
{
	int err = graph_check_open(graph, action);

	if (err)
		return err;
	if (!array_reserve(&graph->event_links, 1))
		return -ENOMEM;

	int event = add_event(graph, name);

	if (event < 0)
		return event;
	*array_push(&graph->event_links) =
		kind == EDGE_WANT
			? (struct link){ (uint32_t)event, edge_make(kind, (uint32_t)action) }
			: (struct link){ (uint32_t)action, edge_make(kind, (uint32_t)event) };
	return 0;
}

int dgr_graph_want(struct dgr_graph *graph, int action, const char *event)
{
	return add_event_link(graph, action, event, EDGE_WANT);
}

int dgr_graph_emit(struct dgr_graph *graph, int action, const char *event)
{
	return add_event_link(graph, action, event, EDGE_EMIT);
}

int dgr_graph_may_emit(struct dgr_graph *graph, int action, const char *event)
{
	struct traits *traits;
	int err = graph_edit_traits(graph, action, &traits);

	if (!err)
		err = add_event_link(graph, action, event, EDGE_MAY_EMIT);
	if (!err)
		traits->may_emit = graph->has_optional_events = true;
	return err;
}

int dgr_graph_set_external(struct dgr_graph *graph, const char *name)
{
	int err = name ? check_unsealed(graph) : -EINVAL;

	if (err)
		return err;
	/* Allocate first: once the event has been added, it cannot be removed if that fails. */
	if (!array_reserve(&graph->externals, 1) ||
	    column_set(&graph->external_of, names_count(&graph->events), 0))
		return -ENOMEM;

	int event = add_event(graph, name);

	if (event < 0)
		return event;
	if (!graph->external_of.items[event]) {
		*array_push(&graph->externals) = (uint32_t)event;
		graph->external_of.items[event] = (uint32_t)graph->externals.count;
	}
	return 0;
}

int dgr_graph_set_goal(struct dgr_graph *graph, int action)
{
	int err = graph_check_open(graph, action);

	if (!err)
		graph->goal = (uint32_t)action;
	return err;
}

int dgr_graph_set_stop_on_error(struct dgr_graph *graph)
{
	int err = check_unsealed(graph);

	if (!err)
		graph->stop_on_error = true;
	return err;
}

int dgr_graph_set_batch_size(struct dgr_graph *graph, uint32_t size)
{
	int err = check_unsealed(graph);

	if (!err)
		graph->batch_size = size;
	return err;
}

int dgr_graph_set_max_failures(struct dgr_graph *graph, uint32_t count)
{
	int err = check_unsealed(graph);

	if (err)
		return err;
	graph->has_budget = true;
	graph->max_failures = count;
	return 0;
}

int dgr_graph_size(const struct dgr_graph *graph)
{
	return graph ? (int)graph_actions(graph) : -EINVAL;
}

const char *dgr_action_name(const struct dgr_graph *graph, int action)
{
	if (!graph_has_action(graph, action))
		return NULL;
	return graph_text(graph, column_get(&graph->name_of, (uint32_t)action));
}

/* Not by snprintf(), which is slow for something that a probe does for each action. */
const char *label_of_id(uint32_t action, struct label_room *room)
{
	char *start = room->text + sizeof(room->text);

	*--start = '\0';
	do
		*--start = (char)('0' + action % 10);
	while (action /= 10);
	*--start = '#';
	return start;
}

const char *graph_label(const struct dgr_graph *graph, uint32_t action, struct label_room *room)
{
	return dgr_action_name(graph, (int)action) ?: label_of_id(action, room);
}

void *dgr_action_arg(const struct dgr_graph *graph, int action)
{
	return graph_has_action(graph, action) ? graph->nodes.items[action].arg : NULL;
}
