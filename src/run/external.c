/* External events. The outside world is one more emitter, which a stop makes decline. */
#include "run/run.h"

enum fate { FATE_OPEN, FATE_SIGNALLED, FATE_FORESTALLED };

/* Relaxed: one word decides. The signaller's own writes travel with its job. */
static enum fate decide(struct external *external, enum fate fate)
{
	uint32_t earlier = FATE_OPEN;

	compare_exchange(&external->fate, &earlier, fate, relaxed, relaxed);
	return (enum fate)earlier;
}

static void vote(struct batch *batch, size_t index, bool signals)
{
	const struct dgr_graph *graph = batch->run->graph;

	batch_vote(batch, graph_event_node(graph, graph->externals.items[index]), signals,
		   WORD_CANCELED, NO_NODE);
}

void run_signal_external(struct worker *worker, struct job *job, uint32_t arg)
{
	struct external *external = container_of(job, struct external, job);
	struct batch batch = batch_of(runner_of(worker), external->run);

	(void)arg;
	vote(&batch, (size_t)(external - external->run->externals), true);
	batch.holds = 1;
	batch_finish(&batch);
}

void batch_close_externals(struct batch *batch, bool signalled)
{
	enum fate fate = signalled ? FATE_SIGNALLED : FATE_FORESTALLED;

	for (size_t i = 0; i < batch->run->graph->externals.count; i++)
		if (decide(&batch->run->externals[i], fate) == FATE_OPEN)
			vote(batch, i, signalled);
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

	struct external *external = &run->externals[index - 1];

	if (load(&run->stop, relaxed))
		return load(&external->fate, relaxed) == FATE_SIGNALLED ? 0 : -ECANCELED;

	enum fate earlier = decide(external, FATE_SIGNALLED);

	if (earlier == FATE_OPEN)
		run_submit_job(run, &external->job);
	return earlier == FATE_FORESTALLED ? -ECANCELED : 0;
}
