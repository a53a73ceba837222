/* The dagring command on large inputs: checking a long plan, and passing on a flood of output. */
#include "graphs/engine.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>
#include <yaml.h>

#define PLAN "plan.yaml"

enum { ACTIONS = 100000, MEGABYTE = 1000000 };

static void write_plan(int actions)
{
	struct dag *dag = dag_generate(SHAPE_LAYERED, actions);
	FILE *file = bench_create(PLAN);

	fputs("actions:\n", file);
	for (int node = 0; node < actions; node++) {
		const char *separator = "";

		fprintf(file, "  step-%1$d:\n    run: ./step.sh %1$d\n    require: [", node);
		for_each_edge(parent, dag->parents, node) {
			fprintf(file, "%sstep-%d", separator, *parent);
			separator = ", ";
		}
		fputs("]\n", file);
	}
	bench_close(file);
	dag_free(dag);
}

static void check_plan(const struct contender *self, const void *work)
{
	const char *argv[] = { sibling_program("dagring"), "check", PLAN, NULL };

	(void)work;
	write_plan(self->n);
	while (trial_next(self->n))
		program_run(argv);
}

static void load_plan(const struct contender *self, const void *work)
{
	(void)work;
	write_plan(self->n);
	while (trial_turn()) {
		uint64_t start_ns = now_ns();
		FILE *file = fopen(PLAN, "re");
		yaml_document_t document;
		yaml_parser_t parser;

		if (!file || !yaml_parser_initialize(&parser))
			bench_fail("cannot begin to read the plan");
		yaml_parser_set_input_file(&parser, file);
		if (!yaml_parser_load(&parser, &document))
			bench_fail("libyaml refused the plan: %s", parser.problem);
		trial_record(METRIC_TIME, (double)(now_ns() - start_ns) / self->n);
		yaml_document_delete(&document);
		yaml_parser_delete(&parser);
		fclose(file);
	}
}

BENCH_ROW(check, 120, "dagring check on a long plan, beside libyaml loading it")
{
	static const struct contender contenders[] = {
		{ "dagring", ROLE_DAGRING, check_plan, ACTIONS },
		{ "libyaml", ROLE_LIMIT, load_plan, ACTIONS },
		{ 0 },
	};
	static const struct contender scaled = { "dagring", ROLE_DAGRING, check_plan,
						 ACTIONS / 10 };

	bench_case(&(struct bench_case){ "100000", "action", contenders, NULL, PACE_SLOW });
	bench_scaling(&(struct bench_case){ "growth", "action", &scaled, NULL, PACE_SLOW }, NULL);
}

/*
 * Read all that the command prints, and return the most memory that it held. The peak that wait4()
 * gives would be this process's, which a child inherits, so it is read while the command lives.
 */
static double peak_while_draining(double least_bytes)
{
	static char buffer[1 << 16];
	const char *argv[] = { sibling_program("dagring"), "run", PLAN, NULL };
	double bytes = 0, next_look = 0, peak = NAN;
	char status[64];
	ssize_t count;
	int ends[2];

	must_sys(pipe2(ends, O_CLOEXEC));
	pid_t pid = program_start(argv, ends[1]);

	close(ends[1]);
	snprintf(status, sizeof(status), "/proc/%d/status", pid);
	while ((count = read(ends[0], buffer, sizeof(buffer))) > 0) {
		bytes += (double)count;
		if (bytes >= next_look) {
			peak = fmax(peak, proc_bytes(status, "VmHWM"));
			next_look += MEGABYTE;
		}
	}
	close(ends[0]);
	program_finish(pid, argv[0]);
	if (bytes < least_bytes)
		bench_fail("only %.0f of %.0f bytes came through", bytes, least_bytes);
	return peak;
}

static void pass_output(const struct contender *self, const void *source)
{
	FILE *file = bench_create(PLAN);

	fprintf(file, "actions:\n  flood:\n    run: %s | head -c %d\n", (const char *)source,
		self->n * MEGABYTE);
	bench_close(file);
	while (trial_turn()) {
		uint64_t start_ns = now_ns();

		trial_record(METRIC_PEAK, peak_while_draining((double)self->n * MEGABYTE));
		trial_record(METRIC_TIME, (double)(now_ns() - start_ns) / self->n);
	}
}

static void output_case(const char *name, const char *source)
{
	static const struct contender contenders[] = {
		{ "dagring/100MB", ROLE_DAGRING, pass_output, 100 },
		{ "dagring/1GB", ROLE_DAGRING, pass_output, 1000 },
		{ 0 },
	};

	bench_case(&(struct bench_case){ name, "MB", contenders, source, PACE_SLOW });
}

BENCH_ROW(output, 130, "dagring run with a command that prints 1 GB")
{
	output_case("lines",
		    "yes 'A line of some seventy characters, much like one of a build log.'");
	output_case("one-line", "tr '\\0' x </dev/zero");
}
