/* A finished run's report, and Graphviz for a graph and a run, each at two sizes. */
#include "feature.h"

static struct dgr_report *checked_report(struct dgr_run *run)
{
	struct dgr_report *report;
	const int *path;

	must(dgr_report_new(run, &report));
	if (dgr_report_totals(report)->states[DGR_STATE_SUCCEEDED] != feature_size ||
	    dgr_report_critical_path(report, &path) < 1)
		bench_fail("the report is incomplete");
	return report;
}

static void make_report(const struct dgr_graph *graph, struct dgr_run *run)
{
	(void)graph;
	dgr_report_free(checked_report(run));
}

static void draw_both(const struct dgr_graph *graph, struct dgr_run *run)
{
	struct dgr_report *report = checked_report(run);
	FILE *sink = bench_create("/dev/null");

	must(dgr_graph_write_dot(graph, sink));
	must(dgr_report_write_dot(report, sink));
	bench_close(sink);
	dgr_report_free(report);
}

BENCH_ROW(reports, 210, "A timed run with its report, and with Graphviz for graph and run")
{
	struct feature feature = { "report",	  SHAPE_LAYERED,	  .size = 4000,
				   .named = true, .flags = DGR_RUN_TIMED, .after = make_report };

	feature_cases(&feature);
	feature.name = "dot";
	feature.after = draw_both;
	feature_cases(&feature);
}
