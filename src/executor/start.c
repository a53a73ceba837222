/* Starting a top-level run: checking what the caller gave, and wiring in what it asked for. */
#include "base/opts.h"
#include "executor/executor.h"
#include "run/run.h"

#define KNOWN_FLAGS                                                                                \
	(DGR_RUN_STOP_ON_ERROR | DGR_RUN_DRY | DGR_RUN_URGENT | DGR_RUN_TIMED | DGR_RUN_RESUME)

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

	err = run_new(executor->engine, graph, &opts, NULL, &run);
	if (err)
		return err;
	err = pools_bind(run);
	if (!err)
		err = run_launch(run, out);
	if (err)
		run_release(run);
	return err;
}
