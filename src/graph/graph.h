/*
 * A graph, while it is built and once it is sealed.
 *
 * Sealing lowers every clause to one form: nodes with flat arrays of successors, and for each node
 * a pending count of what it waits for. The nodes are the actions, then the events, then one
 * barrier between each two waves. Events and barriers have only actions as neighbours.
 */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include "base/free_list.h"
#include "base/names.h"
#include <dagring/graph.h>

#define NO_NODE UINT32_MAX

enum edge_kind {
	EDGE_REQUIRE,
	EDGE_AFTER, /* also into and out of a barrier */
	EDGE_ON_CHANGE,
	EDGE_ON_FAILURE,
	EDGE_FOLLOW, /* a require whose target handles a failure: skipped when the target is */
	EDGE_WANT,   /* from an event */
	EDGE_EMIT,   /* to an event */
	EDGE_MAY_EMIT,
	EDGE_KINDS,
};

/* An edge's top bits are its kind and the rest its end node, so a require is just that node. */
#define EDGE_KIND_SHIFT 29

static inline uint32_t edge_make(enum edge_kind kind, uint32_t to)
{
	return (uint32_t)kind << EDGE_KIND_SHIFT | to;
}

static inline enum edge_kind edge_kind(uint32_t edge)
{
	return (enum edge_kind)(edge >> EDGE_KIND_SHIFT);
}

static inline uint32_t edge_to(uint32_t edge)
{
	return edge & ((1U << EDGE_KIND_SHIFT) - 1);
}

/* A node's pending count. The low bits count the edges that it awaits; the rest are flags. */
#define PENDING_COUNT 0x00ffffffU
#define PENDING_NO_CHANGE (1U << 24) /* no on-change target has changed yet */
/* An on-failure clause is met once both of these are clear. A target that fails clears both. */
#define PENDING_NO_SHORTFALL (1U << 25) /* no target has failed, or been blocked or canceled */
#define PENDING_NO_EFFECT (1U << 31)	/* no target has failed, or changed something */
#define PENDING_NO_FAILURE (PENDING_NO_SHORTFALL | PENDING_NO_EFFECT)
#define PENDING_CLEANUP (1U << 26)
#define PENDING_SLOW (1U << 27) /* it has traits that only the slow path heeds */
/* Only a run sets these. */
#define PENDING_BLOCKED (1U << 28)
#define PENDING_SKIPPED (1U << 29)
#define PENDING_CANCELED (1U << 30)
/* A failure was counted against max_failures. A failed action is not blocked, so reuse that. */
#define PENDING_CHARGED PENDING_BLOCKED
/* With none of these, an action that is ready is simply called. */
#define PENDING_SPECIAL (~(PENDING_COUNT | PENDING_CLEANUP))

_Static_assert(DGR_MAX_GRAPH_SIZE < PENDING_COUNT, "room for every edge, and one external signal");

struct node {
	dgr_action_fn *fn;
	void *arg;
};

union span {
	struct {
		uint32_t first, end; /* a node's edges */
	};
	struct {
		uint32_t in, out; /* until sealing, how many links it has */
	};
};

/* An edge as it was declared. In event_links, the event's number stands in for its node. */
struct link {
	uint32_t from, edge;
};

struct pool_use {
	uint32_t action;
	uint32_t pool; /* its number in the graph's pools */
};

/* An action's options. Few actions have any, so they are in a side table. Zero is the default. */
struct traits {
	uint64_t timeout_ns;
	uint64_t cost_ns;
	uint64_t fingerprint[2];
	dgr_action_fn *preview;
	uint32_t retry;			 /* an index into retries, plus one; or 0 */
	uint32_t first_pool, pool_count; /* in pool_numbers; made by sealing */
	uint32_t summary;		 /* an offset into text, plus one; or 0 */
	uint8_t type;
	bool journaled, resume_only, may_emit, cleanup, allow_failure;
};

/* A number for each action or event. Those past `count` have 0. */
struct column {
	uint32_t *items;
	size_t count, capacity;
};

static inline uint32_t column_get(const struct column *column, uint32_t index)
{
	return index < column->count ? column->items[index] : 0;
}

struct dgr_graph {
	ARRAY(struct node) nodes; /* counts only actions; sealing puts the other nodes after them */
	union span *spans;	  /* by node */
	bool sealed;

	/* Made by sealing. */
	uint32_t node_count, edge_count, root_count;
	uint32_t *edges;
	uint32_t *pending; /* as each run begins with them */
	uint32_t *roots;
	uint32_t *order; /* topological; NULL if all nodes are actions, and their ids are such an
			    order */
	uint64_t *tails; /* the costliest path after each node; NULL without pools or costs */
	uint64_t default_cost_ns;
	uint32_t *pool_numbers;	      /* the pools of each action in turn, with no repeats */
	ARRAY(uint32_t) wave_numbers; /* ascending; barrier i follows wave_numbers[i] */
	bool has_timeouts;
	bool forks; /* two actions may be ready at once */

	/* Freed by sealing. */
	ARRAY(struct link) links;
	ARRAY(struct link) event_links;
	ARRAY(struct pool_use) pool_uses;
	bool unordered;	  /* some link leads to an earlier action */
	bool has_clauses; /* some link is not a plain require */

	char *name;
	uint64_t name_hash; /* 0 if it has no name */
	uint32_t goal;
	uint32_t batch_size;
	uint32_t max_failures; /* if has_budget */
	bool stop_on_error, has_budget;
	ARRAY(char) text;
	struct column name_of;	 /* an offset into text, plus one */
	struct column wave_of;	 /* the wave, plus one */
	struct column traits_of; /* an index into traits, plus one */
	ARRAY(struct traits) traits;
	ARRAY(struct dgr_retry_opts) retries;
	struct names pools;
	struct names events;
	struct column external_of; /* by event: an index into externals, plus one */
	ARRAY(uint32_t) externals; /* event numbers */
	bool has_optional_events;

	char *error; /* why sealing refused */
	int refusal; /* what it returned */
	ARRAY(int) cycle;

	/* All that changes once the graph is sealed. */
	alignas(CACHE_LINE) _Atomic uint32_t refs;
	struct free_list spare[3]; /* the memory of its runs, which comes in up to three blocks */
};

#define for_each_edge(edge, graph, node)                                                           \
	for (const uint32_t *(edge) = (graph)->edges + (graph)->spans[node].first,                 \
			    *edges_end = (graph)->edges + (graph)->spans[node].end;                \
	     (edge) < edges_end; (edge)++)

static inline uint32_t graph_actions(const struct dgr_graph *graph)
{
	return (uint32_t)graph->nodes.count;
}

static inline bool graph_has_action(const struct dgr_graph *graph, int action)
{
	return graph && (uint32_t)action < graph_actions(graph);
}

static inline uint32_t graph_event_node(const struct dgr_graph *graph, uint32_t event)
{
	return graph_actions(graph) + event;
}

static inline uint32_t graph_first_barrier(const struct dgr_graph *graph)
{
	return graph_event_node(graph, names_count(&graph->events));
}

static inline const char *graph_event_name(const struct dgr_graph *graph, uint32_t node)
{
	return names_get(&graph->events, node - graph_actions(graph));
}

/* Whether @node is an event that dgr_run_signal() may signal. */
static inline bool graph_is_external(const struct dgr_graph *graph, uint32_t node)
{
	return node >= graph_actions(graph) &&
	       column_get(&graph->external_of, node - graph_actions(graph));
}

static inline int compare_uint32(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The node at @place in a graph's `order`, which may be NULL. */
static inline uint32_t node_at(const uint32_t *order, uint32_t place)
{
	return order ? order[place] : place;
}

/* The string at an offset plus one, or NULL for 0. */
static inline const char *graph_text(const struct dgr_graph *graph, uint32_t reference)
{
	return reference ? graph->text.items + reference - 1 : NULL;
}

static inline const struct traits *graph_traits(const struct dgr_graph *graph, uint32_t action)
{
	static const struct traits none;
	uint32_t index = column_get(&graph->traits_of, action);

	return index ? &graph->traits.items[index - 1] : &none;
}

/* An action's wave plus one, or 0 if it is in none. Batches take the place of waves. */
static inline uint32_t graph_wave(const struct dgr_graph *graph, uint32_t action)
{
	return graph->batch_size ? action / graph->batch_size + 1
				 : column_get(&graph->wave_of, action);
}

/* How long a node is expected to take. Needs tails. */
static inline uint64_t graph_cost(const struct dgr_graph *graph, uint32_t node)
{
	if (node >= graph_actions(graph))
		return 0;

	uint64_t cost_ns = graph_traits(graph, node)->cost_ns;

	return cost_ns ? cost_ns : graph->default_cost_ns;
}

/* Take another reference, which dgr_graph_free() gives up. */
static inline struct dgr_graph *graph_ref(const struct dgr_graph *graph)
{
	struct dgr_graph *counted = (struct dgr_graph *)graph;

	/* Relaxed: the caller's own reference keeps the graph alive. */
	fetch(add, &counted->refs, 1, relaxed);
	return counted;
}

static inline void graph_count_link(struct dgr_graph *graph, struct link link)
{
	graph->spans[link.from].out++;
	graph->spans[edge_to(link.edge)].in++;
}

/* There must be room for it. */
static inline void graph_push_link(struct dgr_graph *graph, struct link link)
{
	*array_push(&graph->links) = link;
	graph_count_link(graph, link);
}

/* Whether @action of @graph may be changed: 0, -EINVAL or -EBUSY. */
static inline int graph_check_open(const struct dgr_graph *graph, int action)
{
	if (unlikely(!graph_has_action(graph, action)))
		return -EINVAL;
	return graph->sealed ? -EBUSY : 0;
}

/* build.c */
/* As array_reserve(), for nodes and their spans. */
bool graph_reserve_nodes(struct dgr_graph *graph, size_t extra);
int column_set(struct column *column, uint32_t index, uint32_t value);
/* Copy @text into the graph. @reference is for graph_text(). */
int graph_store_text(struct dgr_graph *graph, const char *text, uint32_t *reference);

/* Room for the label of an action that has no name. */
struct label_room {
	char text[16];
};

/* "#" and the id, written in @room. */
const char *label_of_id(uint32_t action, struct label_room *room);
/* What an action is called: its name, or else label_of_id(). */
const char *graph_label(const struct dgr_graph *graph, uint32_t action, struct label_room *room);

/* An action's traits, which are added if it has none. The pointer lasts until the next call. */
int graph_edit_traits(struct dgr_graph *graph, int action, struct traits **traits);

/* Note why the graph is refused, and return @code. */
__attribute__((format(printf, 3, 4))) int graph_refuse(struct dgr_graph *graph, int code,
						       const char *format, ...);

/* lower.c: append the links that events and waves stand for, and set node_count. */
int graph_lower(struct dgr_graph *graph);

/* order.c */
/* Every node, each before its successors, for the caller to free; or -ELOOP. */
int graph_order(const struct dgr_graph *graph, uint32_t **order);
/* After that -ELOOP: refuse the graph, naming one of its cycles. */
int graph_find_cycle(struct dgr_graph *graph);

#endif
