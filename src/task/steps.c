/* Beginning a run, passing a stop on to its tasks, and finishing it: top-level or child alike. */
#include "task/steps.h"
#include "base/probe.h"
#include "run/external.h"
#include "run/freeze.h"
#include "run/life.h"
#include "task/journal_hooks.h"
#include "task/wait.h"
#include <string.h>

static void release_roots(struct batch *batch)
{
	const struct dgr_graph *graph = batch->run->graph;
	bool plain = !batch->run->detail && !probe_attached() && !names_count(&graph->pools);

	for (uint32_t i = 0; i < graph->root_count; i++) {
		uint32_t root = graph->roots[i];

		if (likely(plain))
			batch_ready(batch, root);
		else
			batch_release(batch, root, NO_NODE);
	}
}

void batch_begin(struct batch *batch)
{
	struct dgr_run *run = batch->run;
	const struct dgr_graph *graph = run->graph;

	/* Here and not on the starter's core, from where every line would have to be fetched. */
	memcpy(batch->pending, graph->pending, graph->node_count * sizeof(*graph->pending));
	memset(batch->states, DGR_STATE_WAITING, graph->node_count);
	if (!run->parent)
		run_enlist(batch->runner, run);
	if (run_journal(run))
		run_journal(run)->attach(batch->runner, run);
	/* It publishes the states, and is sequentially consistent for a signal or a freeze. */
	if (run->detail || graph->externals.count)
		store(&run->begun, true, seq_cst);
	else
		store(&run->begun, true, release);
	batch->steps++;
	/* The roots have been ready since the run was started. */
	batch->now_ns = run->parent ? 0 : run->top.start_ns;
	release_roots(batch);
	batch->now_ns = 0;
	if (unlikely(graph->externals.count)) {
		if (run->flags & DGR_RUN_DRY)
			run_close_externals(run, true);
		batch_take_signals(batch);
	}
}

void run_spread_stop(struct runner *runner, struct dgr_run *run)
{
	/* Before the look at the news. Pairs with run_notify(). */
	store(&run->notice_sent, false, seq_cst);
	lock_acquire(&run->tasks.lock);

	uint8_t stop = load(&run->stop, seq_cst), noticed = run->news_noticed;

	run->news_noticed = run_news(run, stop);
	if (run->news_noticed != noticed)
		list_for_each(link, &run->tasks.members)
			task_notify(container_of(link, struct dgr_task, link), &runner->worker);
	lock_release(&run->tasks.lock);
	if (!run->parent && engine_is_closing(run->engine))
		dgr_run_signal(run, SHUTDOWN_EVENT);
	if (!stop || noticed & ~NEWS_SHUTDOWN)
		return;
	run_close_externals(run, false);
	if (!run->parent && run_may_freeze(run))
		run_arm_orphan_timer(runner, run);
}

void batch_notice(struct batch *batch)
{
	struct dgr_run *run = batch->run;

	batch->steps++;
	if (!run->parent && run_may_freeze(run))
		run_expire(run, clock_now());
	batch_take_signals(batch);
}

static void conclude(struct runner *runner, struct dgr_run *run, int status)
{
	if (run->parent)
		task_wake(run->child.task, run->status = status, &runner->worker);
	else
		run_conclude(runner, run, status);
}

void run_detach_journal(struct runner *runner, struct dgr_run *run)
{
	conclude(runner, run, run_journal(run)->detach(run));
}

void run_finish(struct runner *runner, struct dgr_run *run)
{
	/* The last callback may have kept this worker from the run's timer. */
	if (!run->parent && run->top.deadline_ns != DGR_FOREVER)
		run_check_timeout(run, clock_coarse(), NULL);
	if (!run_journal(run))
		conclude(runner, run, run_status(run));
	else if (run_journal(run)->finish(runner, run, run_status(run)))
		run_detach_journal(runner, run);
}
