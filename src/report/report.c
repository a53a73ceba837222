/*
 * Making a report. The tree of runs is walked twice, to measure and then to fill in, by its parent
 * links and never by recursion. Nothing in it changes once the run has ended.
 */
#include "report/report.h"
#include "run/memory.h"
#include <string.h>

struct sizes {
	size_t entries, scopes, paths;
};

static struct sizes measure(const struct dgr_run *top)
{
	struct sizes sizes = { .scopes = 1 };
	const struct dgr_run *run = top;
	struct label_room room;
	size_t prefix = 0;

	for (uint32_t action = 0; run != top || action < graph_actions(top->graph);) {
		if (action == graph_actions(run->graph)) {
			action = run->child.action;
			run = run->parent;
			prefix -= strlen(graph_label(run->graph, action++, &room)) + 1;
			continue;
		}

		size_t size = prefix + strlen(graph_label(run->graph, action, &room)) + 1;
		const struct dgr_run *child = run_child(run, action++);

		sizes.entries++;
		sizes.paths += size;
		if (child) {
			sizes.scopes++;
			prefix = size;
			run = child;
			action = 0;
		}
	}
	return sizes;
}

/* Returns where the next path goes. */
static char *add_entry(struct dgr_report *report, const struct scope *scope, uint32_t action,
		       char *path)
{
	const struct dgr_graph *graph = scope->run->graph;
	const struct traits *traits = graph_traits(graph, action);
	struct dgr_entry *entry = &report->entries[report->totals.entries];
	struct label_room room;

	*entry = (struct dgr_entry){
		.path = path,
		.summary = graph_text(graph, traits->summary),
		.type = (enum dgr_type)traits->type,
		.parent = scope->parent,
		.cause = -1,
	};
	run_fill_record(scope->run, action, &entry->record);
	scope->entries[action] = report->totals.entries++;
	report->totals.states[entry->record.state]++;
	if (scope->parent >= 0)
		path = stpcpy(stpcpy(path, report->entries[scope->parent].path), "/");
	return stpcpy(path, graph_label(graph, action, &room)) + 1;
}

static void list_entries(struct dgr_report *report, const struct dgr_run *top)
{
	struct scope *scopes = report->scopes, *scope = scopes;
	int *numbers = report->entry_numbers + graph_actions(top->graph);
	char *path = report->paths;

	scopes[report->scope_count++] = (struct scope){ top, 0, -1, report->entry_numbers };
	for (uint32_t action = 0; scope != scopes || action < graph_actions(top->graph);) {
		if (action == graph_actions(scope->run->graph)) {
			action = scope->run->child.action + 1;
			scope = &scopes[scope->outer];
			continue;
		}
		path = add_entry(report, scope, action, path);

		const struct dgr_run *child = run_child(scope->run, action++);
		int index = report->totals.entries - 1;

		if (!child || !graph_actions(child->graph))
			report->totals.work_ns += entry_duration(report, &report->entries[index]);
		if (child) {
			scopes[report->scope_count] =
				(struct scope){ child, (size_t)(scope - scopes), index, numbers };
			scope = &scopes[report->scope_count++];
			numbers += graph_actions(child->graph);
			action = 0;
		}
	}
}

static int fill(struct dgr_report *report, const struct dgr_run *run)
{
	struct sizes sizes = measure(run);
	bool timed = run_is_timed(run);
	int err = 0;

	if (sizes.entries > INT32_MAX)
		return -E2BIG;
	/* One more of each, so that an empty graph is no special case. */
	report->entries = malloc((sizes.entries + 1) * sizeof(*report->entries));
	report->entry_numbers = malloc((sizes.entries + 1) * sizeof(*report->entry_numbers));
	report->paths = malloc(sizes.paths + 1);
	report->scopes = malloc(sizes.scopes * sizeof(*report->scopes));
	if (!report->entries || !report->entry_numbers || !report->paths || !report->scopes)
		return -ENOMEM;

	report->totals.status = run->status;
	if (timed) {
		report->totals.start_ns = run->top.start_ns;
		report->totals.wall_ns = run->detail->end_ns - run->top.start_ns;
	}
	list_entries(report, run);
	if (report->totals.states[DGR_STATE_BLOCKED])
		for (size_t i = 0; i < report->scope_count && !err; i++)
			err = report_find_causes(report, &report->scopes[i]);
	return err || !timed ? err : report_find_critical_path(report);
}

int dgr_report_new(const struct dgr_run *run, struct dgr_report **out)
{
	if (!run || run->parent || !out)
		return -EINVAL;
	/* Acquire: pairs with the release in run_announce(). */
	if (!load(&run->reportable, acquire))
		return -EINPROGRESS;

	struct dgr_report *report = calloc(1, sizeof(*report));
	int err = report ? fill(report, run) : -ENOMEM;

	if (err)
		dgr_report_free(report);
	else
		*out = report;
	return err;
}

void dgr_report_free(struct dgr_report *report)
{
	if (!report)
		return;
	free(report->critical_path.items);
	free(report->scopes);
	free(report->paths);
	free(report->entry_numbers);
	free(report->entries);
	free(report);
}

const struct dgr_totals *dgr_report_totals(const struct dgr_report *report)
{
	return report ? &report->totals : NULL;
}

const struct dgr_entry *dgr_report_entry(const struct dgr_report *report, int index)
{
	return report && index >= 0 && index < report->totals.entries ? &report->entries[index]
								      : NULL;
}

int dgr_report_critical_path(const struct dgr_report *report, const int **entries)
{
	if (!report || !entries)
		return -EINVAL;
	*entries = report->critical_path.items;
	return (int)report->critical_path.count;
}
