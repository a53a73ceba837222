/* Prints what ran and how long it took, or what failed, from the run's report. */
#include "snapshot.h"

#include <stdlib.h>
#include <string.h>

/* A file's name is only text: none of its bytes may steer the terminal. */
static void print_name(FILE *file, const char *name)
{
	for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
		if (*c < ' ' || *c == 0x7f || (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0))
			fprintf(file, "\\x%02x", *c);
		else
			putc(*c, file);
	}
}

int complain(const char *path, int64_t error)
{
	fputs("snapshot: ", stderr);
	print_name(stderr, path);
	fprintf(stderr, ": %s\n",
		error == SOURCE_CHANGED ? "changed while the snapshot was being taken"
		: error == COPY_DIFFERS ? "the copy reads back differently"
					: dgr_strerror(error));
	return (int)error;
}

static void print_failures(const struct dgr_report *report)
{
	const struct dgr_entry *line;

	/* A parent that failed because of a child has DGR_FAILED, and adds nothing to it. */
	for (int i = 0; (line = dgr_report_entry(report, i)); i++)
		if (line->record.state == DGR_STATE_FAILED && line->record.result != DGR_FAILED &&
		    line->record.result != -ECANCELED)
			complain(line->path, line->record.result);
}

static void print_totals(const struct snapshot *snapshot, const struct dgr_totals *totals)
{
	size_t files = 0, folders = 0;
	double bytes = 0;

	for (size_t i = 0; i < snapshot->count; i++) {
		const struct stat *stat = &snapshot->entries[i].stat;

		folders += S_ISDIR(stat->st_mode);
		files += S_ISREG(stat->st_mode);
		bytes += S_ISREG(stat->st_mode) ? (double)stat->st_size : 0;
	}
	printf("Copied, synced and verified %zu files (%.1f MB), %zu folders and %zu others into ",
	       files, bytes / 1e6, folders, snapshot->count - files - folders);
	print_name(stdout, snapshot->destination);
	printf("\n%d actions ran in %.2f s.\n", totals->entries, (double)totals->wall_ns / 1e9);
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* One row for each step of one child graph. */
static int print_latencies(const char *title, const struct dgr_graph *steps,
			   const struct dgr_report *report)
{
	double *ms = calloc((size_t)dgr_report_totals(report)->entries, sizeof(*ms));
	const struct dgr_entry *line;

	if (!ms)
		return complain("report", -ENOMEM);
	for (int step = 0; step < dgr_graph_size(steps); step++) {
		size_t count = 0;

		for (int i = 0; (line = dgr_report_entry(report, i)); i++)
			if (line->record.graph == steps && line->record.action == step)
				ms[count++] =
					(double)(line->record.end_ns - line->record.start_ns) / 1e6;
		if (!count)
			break;
		if (!step)
			printf("\n%-14s %10s %10s %10s\n", title, "p50 ms", "p99 ms", "max ms");
		qsort(ms, count, sizeof(*ms), ascending);
		printf("%-14s %10.3f %10.3f %10.3f\n", dgr_action_name(steps, step), ms[count / 2],
		       ms[count * 99 / 100], ms[count - 1]);
	}
	free(ms);
	return 0;
}

int summarize(const struct snapshot *snapshot, const struct dgr_run *run)
{
	struct dgr_report *report;
	int err = dgr_report_new(run, &report);

	if (err)
		return complain("report", err);
	err = dgr_report_totals(report)->status;
	if (err) {
		print_failures(report);
		fprintf(stderr, "snapshot: %s\n",
			snapshot->published
				? "the snapshot is whole, but its name may not be on disk"
				: "no snapshot was taken");
	} else {
		print_totals(snapshot, dgr_report_totals(report));
		err = print_latencies("Copying a file", snapshot->copy_steps, report);
		if (!err)
			err = print_latencies("Checking it", snapshot->check_steps, report);
	}
	dgr_report_free(report);
	return err;
}
