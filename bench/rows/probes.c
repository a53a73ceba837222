/*
 * What the probes cost: detached, beside a library that has none; attached, for each action; and
 * in the proxy example under wrk. The tracer attaches only to processes that a contender owns.
 */
#include "graphs/engine.h"
#include "piped.h"

#include <jansson.h>
#include <signal.h>
#include <unistd.h>

static void start_tracer(struct piped *tracer, pid_t target)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", target);
	piped_start(tracer, (const char *[]){ sibling_program("dagring-trace"), "--json", "-p", pid,
					      NULL });
	if (!piped_read_past(tracer, "tracing process"))
		trial_missing("%s", tracer->line);
}

/* A tracer that saw nothing, or dropped what it saw, would look cheap. */
static void finish_tracer(struct piped *tracer)
{
	json_int_t count = 0, dropped = 0;
	json_t *report;

	kill(tracer->pid, SIGINT);
	report = json_loadf(tracer->output, 0, NULL);
	if (json_unpack(report, "{s[{sI}] sI}", "actions", "count", &count, "dropped", &dropped) ||
	    !count || dropped)
		bench_fail("the tracer did not count every action");
	json_decref(report);
	piped_finish(tracer, 0, "dagring-trace");
}

static int64_t do_nothing(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return 0;
}

static int64_t submit_nop(struct dgr_task *task, void *arg)
{
	(void)arg;
	io_uring_prep_nop(dgr_task_sqe(task));
	return DGR_PENDING;
}

static const struct load {
	const char *name;
	int actions;
	dgr_action_fn *fn;
} loads[] = {
	{ "empty-16", 16, do_nothing },
	{ "empty-1000", 1000, do_nothing },
	{ "ring-16", 16, submit_nop },
};

/* Every action is a row of its own to the tracer. */
static void contend_in_graph(const struct contender *self, const void *work)
{
	const struct load *load = work;
	struct dgr_executor *executor = bench_executor(0);
	struct dgr_graph *graph =
		graph_from_dag(dag_generate(SHAPE_CHAIN, load->actions), load->fn);
	struct piped tracer;

	must(dgr_graph_seal(graph));
	if (self->n)
		start_tracer(&tracer, getpid());
	while (trial_next(load->actions))
		bench_run(executor, graph, NULL);
	if (self->n)
		finish_tracer(&tracer);
}

static void contend_in_proxy(const struct contender *self, const void *work)
{
	struct piped backend, proxy, tracer;
	const char *address;

	(void)work;
	address = piped_start_server(&backend,
				     (const char *[]){ sibling_program("examples/backend"), "-l",
						       "127.0.0.1:0", "backend", NULL });
	address = piped_start_server(&proxy, (const char *[]){ sibling_program("examples/proxy"),
							       "-l", "127.0.0.1:0", "-t1", address,
							       address, NULL });
	if (self->n)
		start_tracer(&tracer, proxy.pid);
	while (trial_turn())
		run_wrk(address, 16);
	if (self->n)
		finish_tracer(&tracer);
	piped_finish(&proxy, SIGTERM, "proxy");
	piped_finish(&backend, SIGTERM, "backend");
}

static void measure_detached(const char *work)
{
	static const struct contender contenders[] = {
		{ "detached", ROLE_DAGRING, linked_contend, 0, "bench/static-jemalloc" },
		{ "no-probes", ROLE_LIMIT, linked_contend, 0, "bench/no-probes" },
		{ 0 },
	};

	if (bench_case(&(struct bench_case){ work, "action", contenders, work }))
		target_at_most(figure("detached", METRIC_TIME) / figure("no-probes", METRIC_TIME),
			       1.02, "time with the probes detached, over that with none");
}

BENCH_ROW(probes, 310, "The probes: compiled out, detached, and with dagring-trace attached")
{
	static const struct contender in_graph[] = {
		{ "detached", ROLE_DAGRING, contend_in_graph, false },
		{ "attached", ROLE_DAGRING, contend_in_graph, true },
		{ 0 },
	};
	static const struct contender in_proxy[] = {
		{ "detached", ROLE_DAGRING, contend_in_proxy, false },
		{ "attached", ROLE_DAGRING, contend_in_proxy, true },
		{ 0 },
	};

	measure_detached("rerun-16");
	measure_detached("rerun-10000");
	for (const struct load *load = loads; load < loads + COUNT_OF(loads); load++)
		if (bench_case(&(struct bench_case){ load->name, "action", in_graph, load }))
			target_at_most(figure("attached", METRIC_TIME) -
					       figure("detached", METRIC_TIME),
				       1000, "ns that the tracer adds to an action");
	bench_case(&(struct bench_case){ "proxy", "request", in_proxy, NULL, PACE_SLOW });
}
