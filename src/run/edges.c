/* Every kind of edge, and the parts of ending and releasing an action that few need. */
#include "run/edges.h"
#include "base/clock.h"
#include "base/probe.h"
#include "run/record.h"
#include "run/stop.h"

/* Relaxed: the count_off() that follows publishes the flags. */
static void mark(const struct batch *batch, _Atomic uint32_t *pending, uint32_t set, uint32_t clear)
{
	uint32_t value = load(pending, relaxed);

	if (((value | set) & ~clear) == value)
		return;
	if (!batch->shared) {
		store(pending, (value | set) & ~clear, relaxed);
		return;
	}
	if (set)
		fetch(or, pending, set, relaxed);
	if (clear)
		fetch(and, pending, ~clear, relaxed);
}

void batch_list(struct batch *batch, uint32_t action)
{
	/* Clear STATE_STAMPED: the result slot now holds a link, and not the time. */
	store(&batch->states[action], DGR_STATE_WAITING, relaxed);
	if (batch->listed++)
		batch->run->results[batch->last_listed] = action;
	else
		batch->first_listed = action;
	batch->last_listed = action;
}

static uint64_t batch_time(struct batch *batch)
{
	return batch->now_ns = batch->now_ns ?: clock_now();
}

void batch_release(struct batch *batch, uint32_t action, uint32_t by)
{
	struct dgr_run *run = batch->run;

	if (run_is_timed(run)) {
		run->detail->times[action] =
			(struct times){ .ready_ns = batch_time(batch), .released_by = by };
		run_observe(&batch->runner->worker, run, action, DGR_MOMENT_READY);
	} else if (unlikely(probe_attached())) {
		run->results[action] = (int64_t)batch_time(batch);
		store(&batch->states[action], STATE_STAMPED, relaxed);
	}
	if (graph_traits(run->graph, action)->pool_count)
		batch_list(batch, action);
	else
		batch_ready(batch, action);
}

void action_note_start(struct batch *batch, uint32_t action)
{
	/* One action's end serves as the next one's start, unless an observer came between. */
	store(&batch->run->detail->times[action].start_ns,
	      run_is_observed(batch->run) ? clock_now() : batch_time(batch), relaxed);
	batch->now_ns = 0;
}

void action_record_end(struct batch *batch, uint32_t action, uint8_t state)
{
	struct dgr_run *run = batch->run;

	/* No success but the goal's can stop the run or change its status. */
	if ((state & STATE_MASK) != DGR_STATE_SUCCEEDED || action == run->graph->goal)
		run_judge(run, action, state & STATE_MASK, &batch->runner->worker);
	if (run_is_timed(run) && !run->detail->times[action].end_ns)
		run->detail->times[action].end_ns = batch_time(batch);
	/* Release: publishes the result and the times. Pairs with the acquire in record.c. */
	store(&batch->states[action], state, release);
	run_observe(&batch->runner->worker, run, action, DGR_MOMENT_ENDED);
}

/* An event or a barrier leads only to actions, so this goes no deeper. */
static void pass_through(struct batch *batch, uint32_t node, uint8_t state, uint32_t by)
{
	for_each_edge(edge, batch->run->graph, node)
		batch_signal(batch, edge, state, by);
}

void batch_vote(struct batch *batch, uint32_t event_node, bool signals, uint32_t flags, uint32_t by)
{
	struct dgr_run *run = batch->run;
	_Atomic uint32_t *pending = &batch->pending[event_node];
	_Atomic uint8_t *latch = &batch->states[event_node];
	uint8_t state = DGR_STATE_SUCCEEDED;

	/* One that signals never counts itself off, so the count runs out only if all decline. */
	if (!signals) {
		mark(batch, pending, flags, 0);
		if ((count_off(pending, batch->shared) & PENDING_COUNT) != 1)
			return;
		flags = load(pending, relaxed);
		state = flags & PENDING_BLOCKED	   ? DGR_STATE_BLOCKED
			: flags & PENDING_CANCELED ? DGR_STATE_CANCELED
						   : DGR_STATE_SKIPPED;
	}
	/* Relaxed: the first signal wins, and passes on only what its own thread has seen. */
	if (load(latch, relaxed) != DGR_STATE_WAITING ||
	    (batch->shared && exchange(latch, state, relaxed) != DGR_STATE_WAITING))
		return;
	store(latch, state, relaxed);
	run->results[event_node] = by == NO_NODE ? -1 : (int64_t)by;
	pass_through(batch, event_node, state, by);
}

void batch_signal(struct batch *batch, const uint32_t *edge, uint8_t state_byte, uint32_t by)
{
	struct dgr_run *run = batch->run;
	uint32_t to = edge_to(*edge), clear = 0;
	int state = state_byte & STATE_MASK;
	/* Only an action fails, so in that state the edge leaves @by. */
	bool holds = state == DGR_STATE_SUCCEEDED || state == DGR_STATE_SKIPPED ||
		     (state == DGR_STATE_FAILED && graph_traits(run->graph, by)->allow_failure);
	uint32_t set = holds ? 0 : state == DGR_STATE_CANCELED ? PENDING_CANCELED : PENDING_BLOCKED;

	switch (edge_kind(*edge)) {
	case EDGE_EMIT:
		batch_vote(batch, to, holds, set, by);
		return;
	case EDGE_MAY_EMIT:
		batch_vote(batch, to,
			   state == DGR_STATE_SUCCEEDED &&
				   run_emitted(run)[edge - run->graph->edges],
			   set, by);
		return;
	case EDGE_ON_CHANGE:
		/* A canceled target might have changed: its dependent is canceled, not skipped. */
		if (state_byte & STATE_CHANGED || state == DGR_STATE_CANCELED)
			clear = PENDING_NO_CHANGE;
		break;
	case EDGE_ON_FAILURE:
		if (state == DGR_STATE_FAILED)
			clear = PENDING_NO_FAILURE;
		else if (!holds)
			clear = PENDING_NO_SHORTFALL;
		else if (state_byte & STATE_CHANGED)
			clear = PENDING_NO_EFFECT;
		set = 0;
		break;
	case EDGE_AFTER:
		set = 0;
		break;
	case EDGE_FOLLOW:
	case EDGE_WANT:
		if (state == DGR_STATE_SKIPPED)
			set = PENDING_SKIPPED;
		break;
	default:
		break;
	}
	mark(batch, &batch->pending[to], set, clear);
	if ((count_off(&batch->pending[to], batch->shared) & PENDING_COUNT) != 1)
		return;
	if (to < graph_actions(run->graph)) {
		batch_release(batch, to, by);
	} else {
		store(&batch->states[to], DGR_STATE_SUCCEEDED, relaxed);
		pass_through(batch, to, DGR_STATE_SUCCEEDED, by);
	}
}
