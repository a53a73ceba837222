/*
 * What the probes cost: detached, beside a library that has none; attached, for each action; and
 * in the proxy example under wrk. The tracer attaches only to processes that a contender owns.
 */
#include "graphs/engine.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct program {
	pid_t pid;
	FILE *output;
	char line[256];
};

static void start(struct program *program, const char *const argv[])
{
	int ends[2];

	must_sys(pipe2(ends, O_CLOEXEC));
	*program = (struct program){ program_start(argv, ends[1]), fdopen(ends[0], "r") };
	close(ends[1]);
}

/* Return: what follows @text in the next line that has it, or NULL. */
static const char *read_past(struct program *program, const char *text)
{
	while (fgets(program->line, sizeof(program->line), program->output)) {
		const char *found = strstr(program->line, text);

		program->line[strcspn(program->line, "\n")] = '\0';
		if (found)
			return found + strlen(text);
	}
	return NULL;
}

/* @signal may be 0. */
static void finish(struct program *program, int signal, const char *name)
{
	kill(program->pid, signal);
	program_finish(program->pid, name);
	fclose(program->output);
}

static void start_tracer(struct program *tracer, pid_t target)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", target);
	start(tracer,
	      (const char *[]){ sibling_program("dagring-trace"), "--json", "-p", pid, NULL });
	if (!read_past(tracer, "tracing process"))
		trial_missing("%s", tracer->line);
}

/* A tracer that saw nothing, or dropped what it saw, would look cheap. */
static void finish_tracer(struct program *tracer)
{
	json_int_t count = 0, dropped = 0;
	json_t *report;

	kill(tracer->pid, SIGINT);
	report = json_loadf(tracer->output, 0, NULL);
	if (json_unpack(report, "{s[{sI}] sI}", "actions", "count", &count, "dropped", &dropped) ||
	    !count || dropped)
		bench_fail("the tracer did not count every action");
	json_decref(report);
	finish(tracer, 0, "dagring-trace");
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
	struct program tracer;

	must(dgr_graph_seal(graph));
	if (self->n)
		start_tracer(&tracer, getpid());
	while (trial_next(load->actions))
		bench_run(executor, graph, NULL);
	if (self->n)
		finish_tracer(&tracer);
}

/* Return: the address that it listens on, within @server. */
static const char *start_server(struct program *server, const char *const argv[])
{
	const char *address;

	start(server, argv);
	address = read_past(server, "listening on ");
	if (!address)
		bench_fail("%s: %s", argv[0], server->line);
	return address;
}

static void record_percentile(struct program *wrk, const char *label, enum metric metric)
{
	const char *text = read_past(wrk, label);
	char *unit;

	if (!text)
		bench_fail("wrk: %s", wrk->line);

	double value = strtod(text, &unit);

	trial_record(metric, value * (*unit == 'u' ? 1e3 : *unit == 'm' ? 1e6 : 1e9));
}

static void run_wrk(const char *url)
{
	struct program wrk;
	const char *rate;

	start(&wrk, (const char *[]){ "wrk", "-t1", "-c16", "-d1s", "--latency", url, NULL });
	record_percentile(&wrk, "  50%", METRIC_P50);
	record_percentile(&wrk, "  99%", METRIC_P99);
	/* Between these two lines wrk lists errors, if there were any. */
	read_past(&wrk, "requests in");
	read_past(&wrk, "");
	rate = strstr(wrk.line, "Requests/sec:");
	if (!rate)
		bench_fail("wrk: %s", wrk.line);
	trial_record(METRIC_TIME, 1e9 / strtod(strchr(rate, ':') + 1, NULL));
	finish(&wrk, 0, "wrk");
}

static void contend_in_proxy(const struct contender *self, const void *work)
{
	struct program backend, proxy, tracer;
	const char *address;
	char url[300];

	(void)work;
	address = start_server(&backend, (const char *[]){ sibling_program("examples/backend"),
							   "-l", "127.0.0.1:0", "backend", NULL });
	address = start_server(&proxy, (const char *[]){ sibling_program("examples/proxy"), "-l",
							 "127.0.0.1:0", address, address, NULL });
	snprintf(url, sizeof(url), "http://%s/", address);
	if (self->n)
		start_tracer(&tracer, proxy.pid);
	while (trial_turn())
		run_wrk(url);
	if (self->n)
		finish_tracer(&tracer);
	finish(&proxy, SIGTERM, "proxy");
	finish(&backend, SIGTERM, "backend");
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
