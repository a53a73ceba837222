/* Starting a top-level run: checking what the caller gave, and wiring in what it asked for. */
#include "base/opts.h"
#include "executor/executor.h"
#include "journal/journal.h"

#define KNOWN_FLAGS                                                                                \
	(DGR_RUN_STOP_ON_ERROR | DGR_RUN_DRY | DGR_RUN_URGENT | DGR_RUN_TIMED | DGR_RUN_RESUME)

static int launch(struct dgr_run *run, struct dgr_journal *journal, struct dgr_run **out)
{
	int err = journal ? journal_claim(journal, run->opts.flags) : 0;

	if (err)
		return err;
	err = run_launch(run, out);
	if (err && journal)
		journal_unclaim(journal);
	return err;
}

int dgr_run_start(struct dgr_executor *executor, const struct dgr_graph *graph,
		  const struct dgr_run_opts *callers_opts, struct dgr_run **out)
{
	struct dgr_run_opts opts;
	struct dgr_run *run;
	int err = executor_check(executor);

	if (err || (err = opts_import(&opts, sizeof(opts), callers_opts)))
		return err;
	if (!graph || !graph->sealed || opts.flags & ~(uint64_t)KNOWN_FLAGS)
		return -EINVAL;
	if (opts.observer)
		opts.flags |= DGR_RUN_TIMED;

	err = run_new(executor->engine, graph, &opts, opts.journal ? &opts.journal->gate : NULL,
		      &run);
	if (err)
		return err;
	err = pools_bind(run);
	if (!err)
		err = launch(run, opts.journal, out);
	if (err)
		run_release(run);
	return err;
}
