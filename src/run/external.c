/*
 * External events. The outside world is one more emitter, which a stop makes decline.
 *
 * A signal or a stop may overtake the job that begins the run, and no action may be released until
 * that has. So the vote is cast by whichever comes second: the decision, or the beginning.
 */
#include "run/run.h"

#define FATE_SIGNALLED 1U
#define FATE_FORESTALLED 2U
#define FATE_DECIDED (FATE_SIGNALLED | FATE_FORESTALLED)
#define FATE_BEGUN 4U

/* Returns the earlier bits. Acquire and release, here and at the beginning: the voter sees what
 * the other did. */
static uint32_t decide(struct external *external, uint32_t fate)
{
	uint32_t earlier = load(&external->fate, relaxed);

	while (!(earlier & FATE_DECIDED) &&
	       !compare_exchange(&external->fate, &earlier, earlier | fate, acq_rel, relaxed))
		;
	return earlier;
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

void batch_begin_externals(struct batch *batch)
{
	for (size_t i = 0; i < batch->run->graph->externals.count; i++) {
		uint32_t earlier = fetch(or, &batch->run->externals[i].fate, FATE_BEGUN, acq_rel);

		if (earlier)
			vote(batch, i, earlier == FATE_SIGNALLED);
	}
}

void batch_close_externals(struct batch *batch, bool signalled)
{
	uint32_t fate = signalled ? FATE_SIGNALLED : FATE_FORESTALLED;

	for (size_t i = 0; i < batch->run->graph->externals.count; i++)
		if (decide(&batch->run->externals[i], fate) == FATE_BEGUN)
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
		return load(&external->fate, relaxed) & FATE_SIGNALLED ? 0 : -ECANCELED;

	uint32_t earlier = decide(external, FATE_SIGNALLED);

	if (earlier == FATE_BEGUN)
		run_submit_job(run, &external->job);
	return earlier & FATE_FORESTALLED ? -ECANCELED : 0;
}
