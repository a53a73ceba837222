/* Which successes stand, and what an attempt must record. All of it is linear in the graph. */
#include "journal/scope.h"
#include <string.h>

#define THIS_RUN UINT64_MAX

static void raise_stamp(struct stamp *stamp, struct stamp other)
{
	if (other.at > stamp->at)
		*stamp = other;
}

static bool is_journaled(const struct scope *scope, uint32_t action)
{
	return graph_traits(scope->graph, action)->journaled;
}

/* Whether what waits for @action must repeat once it has run. */
static bool outdates_dependents(const struct scope *scope, uint32_t action)
{
	return is_journaled(scope, action) || scope_is_cleanup(scope, action);
}

/* Batches only pace the work: an action that runs again does not outdate later batches. */
static bool passes_stamps(const struct scope *scope, uint32_t node)
{
	return !scope->graph->batch_size || node < graph_first_barrier(scope->graph);
}

/* Find an action's entry by its name; by its id too, if it has none or another has the same. */
static int claim_entry(struct scope *scope, uint32_t action, uint64_t claim)
{
	const char *given = dgr_action_name(scope->graph, (int)action), *name = given ? given : "";
	size_t size = strlen(name);
	struct entry *entry =
		ledger_entry(scope->ledger, scope->entry, given ? 0 : action + 1, name, size);

	if (entry && entry->claim == claim)
		entry = ledger_entry(scope->ledger, scope->entry, action + 1, name, size);
	if (!entry)
		return -ENOMEM;
	entry->claim = claim;
	scope->nodes[action].entry = entry;
	/* An outcome in the file must be kept up to date. A partial run records everything, since
	 * the whole graph may have an on-change clause for this action. */
	scope->nodes[action].recorded = outdates_dependents(scope, action) ||
					entry->facts.outcome != OUTCOME_NONE || scope->partial;
	return 0;
}

/* Journaled actions go first, so that they get the entries of their names. */
static int claim_entries(struct scope *scope)
{
	uint64_t claim = ++scope->ledger->clock;
	int err = 0;

	for (int journaled = 1; journaled >= 0; journaled--)
		for (uint32_t action = 0; action < graph_actions(scope->graph) && !err; action++)
			if (is_journaled(scope, action) == journaled)
				err = claim_entry(scope, action, claim);
	return err;
}

/* When the cleanup actions that name @node last started; for an event, those that want it. */
static struct stamp last_cleanup(const struct scope *scope, uint32_t node)
{
	const struct entry *entry = scope->nodes[node].entry;

	if (!entry)
		return scope->nodes[node].stamp;
	return (struct stamp){ scope_is_cleanup(scope, node) ? entry->facts.started : 0, entry,
			       true };
}

/*
 * Stamp the targets of cleanup actions, and list them for when those start. The graph may have
 * changed since they ran, so this uses both its edges and what they recorded on their targets.
 */
static int stamp_targets(struct scope *scope)
{
	const struct dgr_graph *graph = scope->graph;

	/* Backwards, so that events come before their emitters. Barriers have no targets. */
	for (uint32_t from = graph_first_barrier(graph); from--;) {
		struct scope_node *node = &scope->nodes[from];

		if (node->entry) {
			const struct facts *facts = &node->entry->facts;

			node->stamp = (struct stamp){ facts->undone,
						      ledger_by_id(scope->ledger, facts->undone_by),
						      true };
		}
		for_each_edge(edge, graph, from) {
			uint32_t to = edge_to(*edge);

			node->recorded |= edge_kind(*edge) == EDGE_ON_CHANGE;
			if (!scope_is_cleanup(scope, to) && edge_kind(*edge) < EDGE_EMIT)
				continue;
			if (!array_reserve(&scope->target_links, 1))
				return -ENOMEM;
			*array_push(&scope->target_links) =
				(struct target_link){ from, scope->nodes[to].targets };
			scope->nodes[to].targets = (uint32_t)scope->target_links.count;
			raise_stamp(&node->stamp, last_cleanup(scope, to));
		}
	}
	/* So far, an event's stamp has only carried the stamps of cleanups to its emitters. */
	for (uint32_t event = graph_actions(graph); event < graph_first_barrier(graph); event++)
		scope->nodes[event].stamp.at = 0;
	return 0;
}

/* An emitter may well end after what wants its event, so only its start counts. */
static struct stamp last_run(const struct entry *entry, enum edge_kind kind)
{
	uint64_t own = kind >= EDGE_EMIT ? entry->facts.started : entry->facts.ended;

	return (struct stamp){ MAX(own, entry->inner), entry, false };
}

static void pass_stamps_down(struct scope *scope, struct stamp inherited)
{
	for (uint32_t i = 0; i < scope->graph->node_count; i++) {
		uint32_t from = node_at(scope->graph->order, i);
		struct scope_node *node = &scope->nodes[from];

		raise_stamp(&node->stamp, inherited);
		if (!passes_stamps(scope, from))
			continue;
		for_each_edge(edge, scope->graph, from) {
			struct stamp *below = &scope->nodes[edge_to(*edge)].stamp;

			raise_stamp(below, node->stamp);
			if (node->entry)
				raise_stamp(below, last_run(node->entry, edge_kind(*edge)));
		}
	}
}

static int inherit(struct scope *scope, struct stamp *inherited)
{
	const struct scope *parent = scope->parent;
	struct scope_node *node = &parent->nodes[scope->parent_action];

	scope->ledger = parent->ledger;
	scope->batch = parent->batch;
	scope->run_began = parent->run_began;
	scope->partial = parent->partial;
	scope->cleanup = parent->cleanup || scope_is_cleanup(parent, scope->parent_action);
	scope->entry = ledger_entry(scope->ledger, node->entry, node->graphs++, "", 0);
	if (!scope->entry)
		return -ENOMEM;
	scope->repeated = scope->entry->claim == scope->run_began;
	scope->entry->claim = scope->run_began;
	*inherited = node->stamp;
	if (scope->repeated)
		raise_stamp(inherited, (struct stamp){ THIS_RUN, node->entry, false });
	return 0;
}

int scope_open(struct scope *scope, uint64_t voided)
{
	struct stamp inherited = { voided, NULL, true };

	if (!scope->parent)
		scope->run_began = ++scope->ledger->clock;
	else if (inherit(scope, &inherited))
		return -ENOMEM;
	scope->nodes = calloc((size_t)scope->graph->node_count + 1, sizeof(*scope->nodes));
	scope->stack = malloc((scope->graph->node_count + 1) * sizeof(*scope->stack));
	if (!scope->nodes || !scope->stack || claim_entries(scope) || stamp_targets(scope))
		return -ENOMEM;
	pass_stamps_down(scope, inherited);
	return 0;
}

/* Stamp all that waits for @top. All below a node that this run has stamped is stamped already. */
static void invalidate_below(struct scope *scope, uint32_t top, struct stamp stamp)
{
	uint32_t count = 0;

	if (scope->nodes[top].stamp.at != THIS_RUN)
		scope->stack[count++] = top;
	while (count) {
		uint32_t from = scope->stack[--count];

		for_each_edge(edge, scope->graph, from) {
			struct scope_node *node = &scope->nodes[edge_to(*edge)];

			if (node->stamp.at == THIS_RUN || !passes_stamps(scope, edge_to(*edge)))
				continue;
			node->stamp = stamp;
			scope->stack[count++] = edge_to(*edge);
		}
	}
}

/* Likewise, and @top itself, with any children that it has yet to start. */
static void invalidate(struct scope *scope, uint32_t top, struct stamp stamp)
{
	invalidate_below(scope, top, stamp);
	raise_stamp(&scope->nodes[top].stamp, stamp);
}

void scope_close(struct scope *scope)
{
	/* The parent's next child graph waits for this one, as do the parent's dependents. */
	if (scope->parent && scope->entry) {
		struct scope_node *node = &scope->parent->nodes[scope->parent_action];
		struct stamp stamp = { scope->ran ? THIS_RUN : scope->entry->inner, node->entry,
				       false };

		if (scope->ran)
			invalidate_below(scope->parent, scope->parent_action, stamp);
		raise_stamp(&node->stamp, stamp);
		scope->parent->ran |= scope->ran;
		/* Or a task that loops over child graphs would grow the ledger for ever. */
		for (uint32_t action = 0; scope->nodes && action < graph_actions(scope->graph);
		     action++)
			ledger_drop_if_unfiled(scope->ledger, scope->nodes[action].entry);
		ledger_drop_if_unfiled(scope->ledger, scope->entry);
	}
	free(scope->nodes);
	free(scope->stack);
	free(scope->target_links.items);
}

static bool is_edited(const struct scope *scope, uint32_t action)
{
	const struct facts *facts = &scope->nodes[action].entry->facts;

	return scope->nodes[action].overruled ||
	       memcmp(facts->fingerprint, graph_traits(scope->graph, action)->fingerprint,
		      sizeof(facts->fingerprint)) != 0;
}

static enum dgr_verdict verdict_on(const struct scope *scope, uint32_t action)
{
	const struct scope_node *node = &scope->nodes[action];
	const struct facts *facts = &node->entry->facts;

	if (!is_journaled(scope, action))
		return DGR_VERDICT_UNJOURNALED;
	if (scope->cleanup || scope_is_cleanup(scope, action) ||
	    graph_traits(scope->graph, action)->resume_only)
		return DGR_VERDICT_ALWAYS;
	if (facts->outcome == OUTCOME_NONE)
		return DGR_VERDICT_NEW;
	if (facts->outcome == OUTCOME_STARTED)
		return DGR_VERDICT_INTERRUPTED;
	if (facts->outcome == OUTCOME_FAILED)
		return DGR_VERDICT_FAILED;
	if (is_edited(scope, action))
		return DGR_VERDICT_EDITED;
	if (node->stamp.at >= facts->started)
		return node->stamp.undone ? DGR_VERDICT_UNDONE : DGR_VERDICT_OUTDATED;
	return DGR_VERDICT_RESTORED;
}

enum dgr_verdict scope_judge(struct scope *scope, uint32_t action)
{
	struct scope_node *node = &scope->nodes[action];

	node->verdict = (uint8_t)verdict_on(scope, action);
	node->cause = node->stamp.by;
	node->judged = true;
	return node->verdict;
}

uint32_t scope_earlier_failures(const struct scope *scope, uint32_t action)
{
	const struct facts *facts = &scope->nodes[action].entry->facts;

	if (!is_journaled(scope, action) || scope->repeated || is_edited(scope, action) ||
	    facts->outcome == OUTCOME_SUCCEEDED || facts->ended < scope->ledger->run_ended)
		return 0;
	return facts->failures;
}

bool scope_changed_earlier(const struct scope *scope, uint32_t action)
{
	const struct facts *facts = &scope->nodes[action].entry->facts;

	return facts->changed || facts->outcome == OUTCOME_STARTED ||
	       facts->outcome == OUTCOME_FAILED;
}

/* Record an action's entry, after an attempt has begun or ended at @now. */
static int record(struct scope *scope, uint32_t action, uint64_t now)
{
	struct entry *entry = scope->nodes[action].entry;

	if (outdates_dependents(scope, action))
		entry->facts.ended = now;
	for (const struct entry *inner = entry; inner; inner = inner->parent)
		entry_report(inner);
	return format_add_entry(scope->batch, scope->ledger, entry);
}

/* Once in a run is enough, because a target does not run again in it. */
static int undo_action(struct scope *scope, uint32_t target, const struct entry *cleanup)
{
	struct scope_node *node = &scope->nodes[target];

	if (node->undone)
		return 0;
	node->undone = true;
	invalidate(scope, target, (struct stamp){ THIS_RUN, cleanup, true });
	if (!scope->batch)
		return 0;
	node->entry->facts.undone = cleanup->facts.started;
	node->entry->facts.undone_by = cleanup->id;
	return format_add_entry(scope->batch, scope->ledger, node->entry);
}

/* Take a node's next target off its list, so that no list is walked twice. */
static uint32_t take_target(struct scope *scope, uint32_t node)
{
	uint32_t *targets = &scope->nodes[node].targets;

	if (!*targets)
		return NO_NODE;

	struct target_link link = scope->target_links.items[*targets - 1];

	*targets = link.next;
	return link.node;
}

static int undo_targets(struct scope *scope, uint32_t action)
{
	const struct entry *cleanup = scope->nodes[action].entry;
	uint32_t target, emitter;
	int err = 0;

	while (!err && (target = take_target(scope, action)) != NO_NODE) {
		if (target < graph_actions(scope->graph))
			err = undo_action(scope, target, cleanup);
		else
			while (!err && (emitter = take_target(scope, target)) != NO_NODE)
				err = undo_action(scope, emitter, cleanup);
	}
	return err;
}

static int record_start(struct scope *scope, uint32_t action, uint32_t failures)
{
	struct facts *facts = &scope->nodes[action].entry->facts;
	uint64_t now = ++scope->ledger->clock;

	facts->changed = scope_changed_earlier(scope, action);
	facts->outcome = OUTCOME_STARTED;
	facts->failures = failures;
	if (outdates_dependents(scope, action))
		facts->started = now;
	memcpy(facts->fingerprint, graph_traits(scope->graph, action)->fingerprint,
	       sizeof(facts->fingerprint));
	return record(scope, action, now);
}

int scope_start(struct scope *scope, uint32_t action, uint32_t failures)
{
	struct scope_node *node = &scope->nodes[action];
	bool recorded = node->recorded && scope->batch;
	int err = recorded ? record_start(scope, action, failures) : 0;

	node->graphs = 0;
	if (outdates_dependents(scope, action)) {
		scope->ran = true;
		invalidate_below(scope, action, (struct stamp){ THIS_RUN, node->entry, false });
	}
	if (!err)
		err = undo_targets(scope, action);
	return err ? err : recorded;
}

int scope_end(struct scope *scope, uint32_t action, int64_t result, bool changed,
	      const struct bytes *events)
{
	struct entry *entry = scope->nodes[action].entry;
	int err = 0;

	if (!scope->nodes[action].recorded || !scope->batch)
		return 0;
	if (result >= 0) {
		entry->facts.outcome = OUTCOME_SUCCEEDED;
		entry->facts.result = result;
		entry->facts.changed |= changed;
		err = ledger_set_events(scope->ledger, entry, events->items, events->count);
	} else if (result != -ECANCELED) { /* a cancel leaves OUTCOME_STARTED, as a crash does */
		entry->facts.outcome = OUTCOME_FAILED;
		entry->facts.failures++;
	}
	if (!err)
		err = record(scope, action, ++scope->ledger->clock);
	return err ? err : 1;
}
