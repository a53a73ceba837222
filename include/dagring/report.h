/*
 * Reports: what became of every action of a run, and pictures of graphs and runs.
 *
 * Thread safety: any thread. A report does not change once it is made.
 */
#ifndef DAGRING_REPORT_H
#define DAGRING_REPORT_H

#include <dagring/graph.h>
#include <dagring/run.h>
#include <stdio.h>

struct dgr_report;

/* One line of a report. Later versions may append fields. */
struct dgr_entry {
	struct dgr_record record;
	const char *path;    /* as from dgr_run_path() */
	const char *summary; /* or NULL */
	enum dgr_type type;
	int parent; /* the index of the entry that ran this one as a child, or -1 */
	int cause;  /* if blocked, the index of the first failed entry behind that; else -1 */
};

/* Sums over a report. The times need DGR_RUN_TIMED or an observer, and are otherwise 0. */
struct dgr_totals {
	int status; /* as from dgr_run_wait() */
	int entries;
	int states[DGR_STATE_CANCELED + 1]; /* how many entries ended in each */
	uint64_t start_ns;
	uint64_t wall_ns;
	uint64_t work_ns; /* the summed durations of the entries that have no children */
};

/**
 * dgr_report_new() - List every action of a run in order of declaration, children after parents.
 * @run: must outlive the report, which the caller frees with dgr_report_free().
 *
 * Return: 0, or -EINPROGRESS if the run has not ended. It has ended in its done callback.
 */
DGR_API int dgr_report_new(const struct dgr_run *run, struct dgr_report **out);

/**
 * dgr_report_free() - Free a report, and all that was read from it.
 */
DGR_API void dgr_report_free(struct dgr_report *report);

/**
 * dgr_report_totals() - A report's status, counts and times, which last as long as it does.
 */
DGR_API const struct dgr_totals *dgr_report_totals(const struct dgr_report *report);

/**
 * dgr_report_entry() - The entry at @index, from 0, or NULL past the last.
 *
 * It lasts as long as the report.
 */
DGR_API const struct dgr_entry *dgr_report_entry(const struct dgr_report *report, int index);

/**
 * dgr_report_critical_path() - The chain of dependent top-level actions that took longest.
 * @entries: receives their indexes in the report, first to last. They last as long as it does.
 *
 * Return: how many there are; 0 if the run kept no times.
 */
DGR_API int dgr_report_critical_path(const struct dgr_report *report, const int **entries);

/**
 * dgr_report_write_dot() - Draw a run for Graphviz: states, durations, and what was lacking.
 *
 * Return: 0, or the error from writing to @file.
 */
DGR_API int dgr_report_write_dot(const struct dgr_report *report, FILE *file);

/**
 * dgr_graph_write_dot() - Draw a sealed graph for Graphviz: types, clauses, events and waves.
 *
 * Return: 0, -EINVAL if @graph is not sealed, or the error from writing to @file.
 */
DGR_API int dgr_graph_write_dot(const struct dgr_graph *graph, FILE *file);

#endif
