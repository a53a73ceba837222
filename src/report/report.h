/* A report's entries, and their way back to the graphs that they came from. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "run/record.h"
#include <dagring/report.h>

/* One run: the top-level one, which comes first, or a child. */
struct scope {
	const struct dgr_run *run;
	size_t outer; /* the scope of its parent */
	int parent;   /* that parent's entry, or -1 */
	int *entries; /* by action */
};

struct dgr_report {
	struct dgr_totals totals;
	struct dgr_entry *entries;
	struct scope *scopes;
	size_t scope_count;
	int *entry_numbers; /* what the scopes' entries point into */
	char *paths;
	ARRAY(int) critical_path;
};

/* paths.c */
int report_find_causes(struct dgr_report *report, const struct scope *scope);
int report_find_critical_path(struct dgr_report *report);
/* Whether @edge leads to a blocked node, from a failed or blocked one that it needed. */
bool edge_blocks(const struct dgr_run *run, uint32_t from, uint32_t edge);

static inline enum dgr_state node_state(const struct dgr_run *run, uint32_t node)
{
	return (enum dgr_state)(run_shown_state(run, node) & STATE_MASK);
}

/* An action that has not ended, an orphan, counts until the end of the run. */
static inline uint64_t entry_duration(const struct dgr_report *report,
				      const struct dgr_entry *entry)
{
	uint64_t start_ns = entry->record.start_ns;
	uint64_t end_ns = entry->record.end_ns ?: report->totals.start_ns + report->totals.wall_ns;

	return start_ns && end_ns > start_ns ? end_ns - start_ns : 0;
}

#endif
