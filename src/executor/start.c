/* Starting a top-level run: checking what the caller gave, and wiring in what it asked for. */
#include "base/opts.h"
#include "executor/executor.h"
#include "journal/journal.h"

#define KNOWN_FLAGS                                                                                \
	(DGR_RUN_STOP_ON_ERROR | DGR_RUN_DRY | DGR_RUN_URGENT | DGR_RUN_TIMED | DGR_RUN_RESUME)

static int check(const struct dgr_executor *executor, const struct dgr_graph *graph,
		 struct dgr_run_opts *opts)
{
	int err = executor_check(executor);

	if (err)
		return err;
	if (!graph || !graph->sealed || opts->flags & ~(uint64_t)KNOWN_FLAGS)
		return -EINVAL;
	if (opts->observer)
		opts->flags |= DGR_RUN_TIMED;
	return 0;
}

static struct gate *gate_of(const struct dgr_run_opts *opts)
{
	return opts->journal ? &opts->journal->gate : NULL;
}

static int launch(struct dgr_run *run, struct dgr_run **out)
{
	struct dgr_journal *journal = run->opts.journal;
	int err = pools_bind(run) ?: journal ? journal_claim(journal, run->opts.flags) : 0;

	if (!err && (err = run_launch(run, out)) && journal)
		journal_unclaim(journal);
	if (err)
		run_release(run);
	return err;
}

int dgr_run_start(struct dgr_executor *executor, const struct dgr_graph *graph,
		  const struct dgr_run_opts *callers_opts, struct dgr_run **out)
{
	struct dgr_run_opts opts;
	struct dgr_run *run;
	int err = opts_import(&opts, sizeof(opts), callers_opts) ?: check(executor, graph, &opts);

	err = err ?: run_new(executor->engine, graph, &opts, gate_of(&opts), &run);
	return err ?: launch(run, out);
}

int executor_start_held(struct dgr_executor *executor, const struct dgr_graph *graph,
			struct dgr_run_opts *opts, struct dgr_run *old, struct dgr_run **out)
{
	struct dgr_run *run;
	int err = check(executor, graph, opts);

	if (err)
		run_release(old);
	else
		err = run_renew(executor->engine, graph, opts, gate_of(opts), old, &run);
	if (err)
		return err;
	/* Nobody else has it yet. */
	atomic_init(&run->holders, 2);
	err = launch(run, NULL);
	if (err)
		run_release(run);
	else
		*out = run;
	return err;
}
