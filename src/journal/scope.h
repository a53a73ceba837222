/*
 * Which of a ledger's successes still stand, for one run of one graph. The caller holds the
 * journal's lock.
 *
 * Each node has a stamp: the time of the latest thing that invalidates any success begun before it.
 * Stamps from earlier runs pass down the graph once, when the scope opens. An action that starts in
 * this run invalidates all that waits for it, by a walk that visits each node once in the life of
 * the scope. Verdicts follow from start times alone, so no crash can lose an invalidation.
 */
#ifndef JOURNAL_SCOPE_H
#define JOURNAL_SCOPE_H

#include "graph/graph.h"
#include "journal/format.h"
#include <dagring/journal.h>

struct stamp {
	uint64_t at;
	const struct entry *by; /* NULL for a cleanup action that could not be recorded */
	bool undone; /* `by` is a cleanup action that undid it, and not a prerequisite that ran */
};

struct scope_node {
	struct entry *entry; /* NULL for an event or a barrier */
	struct stamp stamp;
	const struct entry *cause; /* of the verdict */
	uint32_t targets;	   /* the first of its target links, plus one; or 0 */
	uint32_t graphs;	   /* how many child graphs its attempt has run */
	uint8_t verdict;
	bool judged;
	bool overruled; /* by dgr_journal_invalidate() */
	bool recorded;	/* its attempts go in the file */
	bool undone;	/* in this run */
};

/* One link in the list of a cleanup action's targets, or of an event's emitters. */
struct target_link {
	uint32_t node;
	uint32_t next;
};

struct scope {
	struct ledger *ledger;
	struct bytes *batch; /* receives the records; NULL in a dry run */
	const struct dgr_graph *graph;
	struct scope *parent;
	uint32_t parent_action;
	struct entry *entry; /* of a child graph */
	uint64_t run_began;
	bool partial;
	bool cleanup;  /* it descends from a cleanup action */
	bool repeated; /* a retry of its parent runs it again */
	bool ran;      /* something in it started that others depend on */
	struct scope_node *nodes;
	uint32_t *stack;
	ARRAY(struct target_link) target_links;
};

/* Fill in the graph and either the parent and its action, or ledger, batch and partial. */
int scope_open(struct scope *scope, uint64_t voided);
/* Tell the parent what happened, and free the scope's memory. It may follow a failed open. */
void scope_close(struct scope *scope);

static inline bool scope_is_cleanup(const struct scope *scope, uint32_t node)
{
	return node < graph_actions(scope->graph) && scope->graph->pending[node] & PENDING_CLEANUP;
}

/* Decide on an action whose clauses are met. */
enum dgr_verdict scope_judge(struct scope *scope, uint32_t action);
/* For an action that runs again: the failed attempts and the change that it carries over. */
uint32_t scope_earlier_failures(const struct scope *scope, uint32_t action);
bool scope_changed_earlier(const struct scope *scope, uint32_t action);

/* These return 1 if they added records, which must be durable before the action goes on. */
int scope_start(struct scope *scope, uint32_t action, uint32_t failures);
int scope_end(struct scope *scope, uint32_t action, int64_t result, bool changed,
	      const struct bytes *events);

#endif
