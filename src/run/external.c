/*
 * External events. The outside world is one more emitter, which a stop makes decline.
 *
 * Whoever decides an event's fate puts it on the run's stack of signals, and the notice job passes
 * on all that are there, so a burst crosses to the workers together. A signal may overtake the job
 * that begins the run. One pushes and then reads `begun`, and the other does the reverse.
 */
#include "run/external.h"
#include "run/stop.h"

enum fate { FATE_OPEN, FATE_SIGNALLED, FATE_FORESTALLED };

/* Returns the fate that the event had before. */
static enum fate decide(struct dgr_run *run, uint32_t index, enum fate fate)
{
	struct external *external = &run_externals(run)[index];
	uint32_t earlier = FATE_OPEN;

	/* Relaxed: this only picks who pushes it. */
	if (compare_exchange(&external->fate, &earlier, fate, relaxed, relaxed))
		stack_push(&run->signals, &external->link);
	return earlier;
}

void run_close_externals(struct dgr_run *run, bool signalled)
{
	for (uint32_t i = 0; i < run->graph->externals.count; i++)
		decide(run, i, signalled ? FATE_SIGNALLED : FATE_FORESTALLED);
}

void batch_take_signals(struct batch *batch)
{
	struct dgr_run *run = batch->run;

	if (!load(&run->begun, seq_cst))
		return;
	for (struct stack_node *link = stack_take(&run->signals); link; link = link->next) {
		const struct external *external = container_of(link, struct external, link);
		uint32_t event = run->graph->externals.items[external - run_externals(run)];

		batch_vote(batch, graph_event_node(run->graph, event),
			   load(&external->fate, relaxed) == FATE_SIGNALLED, PENDING_CANCELED,
			   NO_NODE);
	}
}

int dgr_run_signal(struct dgr_run *run, const char *name)
{
	if (!run || !name)
		return -EINVAL;
	if (engine_is_forked(run->engine))
		return -ECHILD;

	int event = names_find(&run->graph->events, name);
	uint32_t index = event < 0 ? 0 : column_get(&run->graph->external_of, (uint32_t)event);

	if (!index)
		return -ENOENT;

	if (load(&run->stop, relaxed))
		return load(&run_externals(run)[index - 1].fate, relaxed) == FATE_SIGNALLED
			       ? 0
			       : -ECANCELED;

	enum fate earlier = decide(run, index - 1, FATE_SIGNALLED);

	if (earlier == FATE_OPEN)
		run_notify(run, NULL);
	return earlier == FATE_FORESTALLED ? -ECANCELED : 0;
}

int run_emit(struct dgr_run *run, uint32_t action, const char *name)
{
	const struct dgr_graph *graph = run->graph;
	int event = name ? names_find(&graph->events, name) : -EINVAL;

	if (event < 0)
		return event;

	uint32_t wanted = edge_make(EDGE_MAY_EMIT, graph_event_node(graph, (uint32_t)event));
	uint32_t at = graph->spans[action].first, end = graph->spans[action].end;

	for (uint32_t past = end; at < past;) {
		uint32_t middle = at + (past - at) / 2;

		if (graph->edges[middle] < wanted)
			at = middle + 1;
		else
			past = middle;
	}
	if (at == end || graph->edges[at] != wanted)
		return -ENOENT;
	/* Relaxed: subtasks may race to say the same, and the action ends after them. */
	for (; at < end && graph->edges[at] == wanted; at++)
		store((_Atomic bool *)&run_emitted(run)[at], true, relaxed);
	return 0;
}
