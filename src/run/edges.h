/*
 * Ending an action, and what that means to those that wait for it. Each edge leaves its mark in the
 * flags of its successor's pending count, and then counts itself off. Whoever counts off the last
 * releases the successor. Events and barriers are passed through at once.
 */
#ifndef RUN_EDGES_H
#define RUN_EDGES_H

#include "run/run.h"

#define PLAIN_SUCCESS (DGR_STATE_SUCCEEDED | STATE_CHANGED)

/*
 * The actions of one run that a worker runs in a row. Those that end are taken off the run's
 * `remaining` only afterwards, so once one has ended the run cannot finish under the batch.
 */
struct batch {
	struct runner *runner;
	struct dgr_run *run;
	uint32_t next;	 /* the first action that was released, to run next; or NO_NODE */
	uint32_t ended;	 /* actions */
	uint32_t steps;	 /* STEP_BEGIN and STEP_NOTICE, which also count in `remaining` */
	bool pushed;	 /* something has been queued since the worker last shared its work */
	bool shared;	 /* other workers may be counting too */
	bool must_grant; /* a pool has room, and a claim may be waiting for it */

	/*
	 * Released actions that must be seen to before any callback runs, linked by their result
	 * slots: those that have pools, and any that the queue had no memory for.
	 */
	uint32_t first_listed, last_listed, listed;

	uint64_t now_ns; /* if not 0, when the last action ended */

	/* Copies, which are quicker to reach. */
	uint32_t queue_index;
	struct queue *queue;
	const struct node *nodes;
	const union span *spans;
	const uint32_t *edges;
	_Atomic uint32_t *pending;
	_Atomic uint8_t *states;
};

static inline struct batch batch_of(struct runner *runner, struct dgr_run *run)
{
	uint32_t queue_index = released_queue(run_class(run));

	return (struct batch){
		.runner = runner,
		.run = run,
		.next = NO_NODE,
		.shared = runner->worker.has_peers,
		.queue_index = queue_index,
		.queue = &runner->worker.queues[queue_index],
		.nodes = run->graph->nodes.items,
		.spans = run->graph->spans,
		.edges = run->graph->edges,
		.pending = run_pending(run),
		.states = run_states(run),
	};
}

void batch_list(struct batch *batch, uint32_t action);
/* All that @action waits for has ended, last of all @by (or NO_NODE). */
void batch_release(struct batch *batch, uint32_t action, uint32_t by);
/* Tell the target of @edge that its source ended in @state. @by is the action that caused that. */
void batch_signal(struct batch *batch, const uint32_t *edge, uint8_t state, uint32_t by);
/* One emitter signals an event, or declines to for the reason in @flags. */
void batch_vote(struct batch *batch, uint32_t event_node, bool signals, uint32_t flags,
		uint32_t by);
/* The first attempt of an action of a timed run begins. */
void action_note_start(struct batch *batch, uint32_t action);
/* The slow path's part of action_end(): stop the run if need be, note the time, store @state. */
void action_record_end(struct batch *batch, uint32_t action, uint8_t state);

ALWAYS_INLINE void batch_push(struct batch *batch, uint32_t action)
{
	batch->pushed = true;
	if (unlikely(!queue_push(batch->queue, (struct work){ &batch->run->dispatch, action })))
		batch_list(batch, action);
}

ALWAYS_INLINE void batch_ready(struct batch *batch, uint32_t action)
{
	if (batch->next == NO_NODE)
		batch->next = action;
	else
		batch_push(batch, action);
}

/* Count one edge off. Returns the pending count as it was: if that was 1, this was the last. */
ALWAYS_INLINE uint32_t count_off(_Atomic uint32_t *pending, bool shared)
{
	/* Acquire and release: the last to arrive sees all that the others did before arriving. It
	 * need not write, since no other will come. */
	uint32_t value = load(pending, acquire);

	if ((value & PENDING_COUNT) == 1)
		return value;
	if (shared)
		return fetch(sub, pending, 1, acq_rel);
	store(pending, value - 1, relaxed);
	return value;
}

/*
 * End an action, and release what waited only for it. @plain says that the action simply succeeded
 * on the fast branch, in a run with no times or pools; the compiler then drops the rest.
 */
ALWAYS_INLINE void action_end(struct batch *batch, uint32_t action, uint8_t state, int64_t result,
			      bool plain)
{
	const uint32_t *edge = batch->edges + batch->spans[action].first;
	const uint32_t *end = batch->edges + batch->spans[action].end;

	invariant((load(&batch->states[action], relaxed) & STATE_MASK) <= DGR_STATE_RUNNING);
	batch->run->results[action] = result;
	/* Release: publishes the result. Pairs with the acquire in record.c. */
	if (plain)
		store(&batch->states[action], state, release);
	else
		action_record_end(batch, action, state);
	batch->ended++;
	for (; edge < end; edge++) {
		if ((state & STATE_MASK) != DGR_STATE_SUCCEEDED ||
		    unlikely(edge_kind(*edge) != EDGE_REQUIRE)) {
			batch_signal(batch, edge, state, action);
			continue;
		}
		__builtin_prefetch(&batch->spans[*edge]);

		uint32_t to = *edge;

		if ((count_off(&batch->pending[to], batch->shared) & PENDING_COUNT) != 1)
			continue;
		/* Actions become ready in no order that the processor could foresee. */
		__builtin_prefetch(batch->edges + batch->spans[to].first);
		__builtin_prefetch(&batch->nodes[to]);
		if (!plain)
			batch_release(batch, to, action);
		else
			batch_ready(batch, to);
	}
}

#endif
