/* An executor's options, its life, and the calls that concern it as a whole. */
#include "executor/executor.h"
#include "base/error.h"
#include "base/opts.h"
#include "inspect/layout.h"
#include "net/stream.h"
#include "ops/token.h"
#include "sched/embedded.h"
#include "sched/threads.h"
#include "task/dispatch.h"
#include "task/memory.h"

#define DEFAULT_RING_ENTRIES 256
#define DEFAULT_BLOCKING_THREADS 16

static int check_opts(const struct dgr_executor_opts *opts)
{
	const char *fault = NULL;

	if (opts->flags & ~(DGR_EXECUTOR_EMBEDDED | DGR_EXECUTOR_IO_URING | DGR_EXECUTOR_EPOLL |
			    DGR_EXECUTOR_HISTOGRAMS))
		fault = "an unknown flag is set";
	else if (opts->flags & DGR_EXECUTOR_IO_URING && opts->flags & DGR_EXECUTOR_EPOLL)
		fault = "both back ends are demanded";
	else if (opts->flags & DGR_EXECUTOR_EMBEDDED && (opts->workers > 1 || opts->cpu_count))
		fault = "an embedded executor has no workers to count or pin";
	else if (opts->workers > DGR_MAX_WORKERS || opts->cpu_count > DGR_MAX_WORKERS)
		fault = "there are more workers or CPUs than DGR_MAX_WORKERS";
	else if ((opts->cpu_count && !opts->cpus) || (opts->file_count && !opts->files) ||
		 (opts->buffer_count && !opts->buffers))
		fault = "a count is given without its array";
	else if (opts->io_threads > INT32_MAX)
		fault = "io_threads is out of range";
	for (uint32_t i = 0; !fault && i < opts->cpu_count; i++)
		if (opts->cpus[i] < 0 || opts->cpus[i] >= MAX_CPUS)
			fault = "a CPU number is out of range";
	return fault ? error_set(opts->error, -EINVAL, "bad executor options: %s", fault) : 0;
}

static int apply_defaults(struct dgr_executor_opts *opts)
{
	if (!opts->workers)
		opts->workers = opts->flags & DGR_EXECUTOR_EMBEDDED ? 1 : opts->cpu_count;
	if (!opts->workers) {
		int usable = dgr_usable_cpus();

		if (usable < 0)
			return usable;
		opts->workers = MIN((uint32_t)usable, DGR_MAX_WORKERS);
	}
	opts->ring_entries = opts->ring_entries ?: DEFAULT_RING_ENTRIES;
	opts->side_threads = opts->side_threads ?: DEFAULT_BLOCKING_THREADS;
	opts->spin_ns = opts->spin_ns ?: WAKE_UP_NS;
	return 0;
}

static int create(struct dgr_executor_opts *opts, struct dgr_executor **out)
{
	int err = out ? check_opts(opts) : -EINVAL;
	bool one_ring =
		opts->flags & DGR_EXECUTOR_EMBEDDED || (opts->workers ?: opts->cpu_count) == 1;

	if (err || (err = apply_defaults(opts)))
		return err;

	struct dgr_executor *executor = malloc(sizeof(*executor));

	err = executor ? engine_new(opts, dispatch_jobs, &executor->engine) : -ENOMEM;
	if (err) {
		free(executor);
		return err;
	}

	const struct cpus *cpus = &executor->engine->sched.cpus;

	blocking_init(&executor->engine->blocking, opts->side_threads, cpus->set,
		      sizeof(cpus->set));
	process_queue_init(&executor->processes, &executor->engine->blocking);
	executor->engine->one_ring = one_ring;
	executor->engine->processes = &executor->processes;
	executor->engine->has_histograms = opts->flags & DGR_EXECUTOR_HISTOGRAMS;
	layout_publish(executor->engine);
	*out = executor;
	return 0;
}

int dgr_executor_new(const struct dgr_executor_opts *callers_opts, struct dgr_executor **out)
{
	struct dgr_executor_opts opts;
	int err = opts_import(&opts, sizeof(opts), callers_opts);

	if (opts.error)
		opts.error->text[0] = '\0';
	if (!err)
		err = create(&opts, out);
	if (err && opts.error && !opts.error->text[0])
		error_set(opts.error, err, "cannot create an executor: %s", dgr_strerror(err));
	return err;
}

void dgr_executor_free(struct dgr_executor *executor)
{
	if (executor_check(executor) || sched_current(&executor->engine->sched) ||
	    !engine_close(executor->engine, streams_close_all))
		return;

	struct engine *engine = executor->engine;

	layout_withdraw(engine);
	blocking_fini(&executor->engine->blocking);
	for (uint32_t i = 0; i < engine->sched.count; i++) {
		task_cache_fini(&engine_runner(engine, i)->tasks);
		spares_fini(&engine_runner(engine, i)->outputs);
		token_cache_fini(&engine_runner(engine, i)->tokens);
		tally_fini(&engine_runner(engine, i)->tally);
	}
	sched_fini(&engine->sched);
	engine_unref(engine);
	free(executor);
}

int dgr_executor_add_pool(struct dgr_executor *executor, const char *pool, uint32_t limit)
{
	int err = pool && limit ? executor_check(executor) : -EINVAL;

	return err ? err : pools_add(&executor->engine->pools, pool, limit);
}

static int check_embedded(const struct dgr_executor *executor)
{
	int err = executor_check(executor);

	return err || executor->engine->sched.embedded ? err : -EINVAL;
}

int dgr_executor_fd(struct dgr_executor *executor)
{
	int err = check_embedded(executor);

	return err ? err : sched_poll_fd(&executor->engine->sched);
}

int dgr_executor_step(struct dgr_executor *executor, uint32_t budget)
{
	int err = check_embedded(executor);

	return err ? err : sched_step(&executor->engine->sched, budget);
}

int dgr_executor_counters(const struct dgr_executor *executor, struct dgr_counters *counters)
{
	int err = counters && counters->sz >= sizeof(size_t) ? executor_check(executor) : -EINVAL;

	if (err)
		return err;

	const struct engine *engine = executor->engine;
	struct dgr_counters sum = { .sz = counters->sz, .workers = engine->sched.count };

	for (uint32_t i = 0; i < engine->sched.count; i++) {
		const struct runner *runner = engine_runner(engine, i);

		/* Acquire: pairs with run_conclude(), so runs_started is never less. */
		sum.runs_finished += load(&runner->runs_ended, acquire);
		sum.actions += load(&runner->actions, relaxed);
		sum.steals += load(&runner->worker.steals, relaxed);
		sum.parks += load(&runner->worker.parks, relaxed);
		sum.queued += worker_queued(&runner->worker);
		sum.in_flight += load(&runner->worker.io.in_flight, relaxed);
	}
	sum.runs_started = load(&engine->runs_started, relaxed) & ~ENGINE_CLOSING;
	memset(counters, 0, sum.sz);
	memcpy(counters, &sum, MIN(sum.sz, sizeof(sum)));
	return 0;
}
