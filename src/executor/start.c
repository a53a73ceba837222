/* Starting a top-level run: checking what the caller gave, and wiring in what it asked for. */
#include "base/opts.h"
#include "executor/executor.h"
#include "journal/journal.h"
#include "run/life.h"
#include "run/memory.h"

#define KNOWN_FLAGS                                                                                \
	(DGR_RUN_STOP_ON_ERROR | DGR_RUN_DRY | DGR_RUN_URGENT | DGR_RUN_TIMED | DGR_RUN_RESUME |   \
	 DGR_RUN_BOUND)

static int check(const struct dgr_executor *executor, const struct dgr_graph *graph,
		 struct dgr_run_opts *opts)
{
	int err = executor_check(executor);

	if (err)
		return err;
	if (!graph || !graph->sealed || opts->flags & ~(uint64_t)KNOWN_FLAGS ||
	    opts->worker >= (opts->flags & DGR_RUN_BOUND ? executor->engine->sched.count : 1))
		return -EINVAL;
	if (opts->observer)
		opts->flags |= DGR_RUN_TIMED;
	return 0;
}

static int make_run(struct dgr_executor *executor, const struct dgr_graph *graph,
		    struct dgr_run_opts *opts, struct dgr_run **out)
{
	return check(executor, graph, opts)
		       ?: run_new(executor->engine, graph, opts,
				  opts->journal ? &opts->journal->hooks : NULL, out);
}

/* On error this gives up the reference that the run was made with. */
static int launch(struct dgr_run *run, const struct dgr_run_opts *opts, struct dgr_run **out)
{
	int err = opts->journal ? journal_claim(opts->journal, run->flags) : 0;

	if (!err && (err = run_launch(run, opts->timeout_ns, out)) && opts->journal)
		journal_unclaim(opts->journal);
	if (err)
		run_unref(run);
	return err;
}

int dgr_run_start(struct dgr_executor *executor, const struct dgr_graph *graph,
		  const struct dgr_run_opts *callers_opts, struct dgr_run **out)
{
	struct dgr_run_opts opts;
	struct dgr_run *run;
	int err = opts_import(&opts, sizeof(opts), callers_opts)
			  ?: make_run(executor, graph, &opts, &run);

	return err ?: launch(run, &opts, out);
}

int executor_start_kept(struct dgr_executor *executor, const struct dgr_graph *graph,
			struct dgr_run_opts *opts, struct dgr_run **out)
{
	struct dgr_run *run;
	int err = make_run(executor, graph, opts, &run);

	if (err)
		return err;
	/* One reference for the run itself, and one for @out. No other thread has it yet. */
	atomic_init(&run->refs, 2);
	err = launch(run, opts, NULL);
	if (err)
		run_unref(run);
	else
		*out = run;
	return err;
}
