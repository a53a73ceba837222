/*
 * Drawing a graph, or a run of one, for Graphviz.
 *
 * Users' text appears only in labels: nodes are named by number. Child graphs are frames side by
 * side, each tied to its parent, since Graphviz cannot nest as deep as they can.
 */
#include "base/error.h"
#include "report/label.h"
#include "report/report.h"
#include <string.h>

#define LACKS_NAMED 3

/* What is gathered about a node from the edges that lead to it. */
struct notes {
	uint32_t lacks[LACKS_NAMED]; /* the first few of the nodes that blocked it */
	uint32_t lack_count;
	uint32_t last_from; /* plus one; a node's edges are all seen together */
	uint8_t kinds;	    /* of the edges from that node, as bits */
	bool lacks_last;    /* that node is counted in lack_count */
	bool critical;	    /* it is on the critical path */
};

/* One graph. Without a run, the report and the scope are NULL. */
struct drawing {
	FILE *file;
	const struct dgr_graph *graph;
	const struct dgr_report *report;
	const struct scope *scope;
	size_t number;
	struct notes *notes;
};

static const char *const fills[] = {
	[DGR_STATE_WAITING] = "white",	   [DGR_STATE_RUNNING] = "#cfe2ff",
	[DGR_STATE_SUCCEEDED] = "#d1f0d5", [DGR_STATE_FAILED] = "#f8b4b4",
	[DGR_STATE_SKIPPED] = "#f0f0f0",   [DGR_STATE_BLOCKED] = "#ffe0b0",
	[DGR_STATE_CANCELED] = "#d8d8d8",
};

static void write_name(const struct drawing *drawing, uint32_t node)
{
	const struct dgr_graph *graph = drawing->graph;
	struct label_room room;

	if (node >= graph_actions(graph))
		label_write(drawing->file, graph_event_name(graph, node));
	else
		label_write(drawing->file, graph_label(graph, node, &room));
}

/* Whole numbers only: the host's locale may have any bytes for a decimal point. */
static void write_duration(FILE *file, uint64_t ns)
{
	static const char *const units[] = { "µs", "ms", "s" };
	unsigned long long tenths = ns / 100;
	size_t unit = 0;

	for (; tenths >= 10000 && unit + 1 < ARRAY_SIZE(units); unit++)
		tenths /= 1000;
	fprintf(file, "%llu.%llu %s", tenths / 10, tenths % 10, units[unit]);
}

static void write_traits(const struct drawing *drawing, uint32_t action)
{
	static const char *const types[] = { NULL, "create", "update", "delete", "meta" };
	const struct traits *traits = graph_traits(drawing->graph, action);
	uint32_t wave = graph_wave(drawing->graph, action);
	const char *separator = "\\n";
	FILE *file = drawing->file;

	if (traits->summary) {
		fputs("\\n", file);
		label_write(file, graph_text(drawing->graph, traits->summary));
	}
	if (traits->type != DGR_TYPE_CUSTOM) {
		fprintf(file, "%s%s", separator, types[traits->type]);
		separator = ", ";
	}
	if (wave) {
		fprintf(file, "%swave %u", separator, wave - 1);
		separator = ", ";
	}
	if (drawing->graph->pending[action] & PENDING_CLEANUP)
		fprintf(file, "%scleanup", separator);
}

static void write_lacks(const struct drawing *drawing, const struct dgr_entry *entry)
{
	const struct notes *notes = &drawing->notes[entry->record.action];

	for (uint32_t i = 0; i < MIN(notes->lack_count, LACKS_NAMED); i++) {
		fputs(i ? ", " : "\\nlacked ", drawing->file);
		write_name(drawing, notes->lacks[i]);
	}
	if (notes->lack_count > LACKS_NAMED)
		fprintf(drawing->file, " and %u more", notes->lack_count - LACKS_NAMED);
	if (entry->cause >= 0) {
		fputs("\\nroot cause: ", drawing->file);
		write_name(drawing, (uint32_t)drawing->report->entries[entry->cause].record.action);
	}
}

static void write_outcome(const struct drawing *drawing, const struct dgr_entry *entry)
{
	const struct dgr_record *record = &entry->record;
	FILE *file = drawing->file;

	fprintf(file, "\\n%s", dgr_state_name(record->state));
	if (record->state == DGR_STATE_SUCCEEDED && !record->changed)
		fputs(", unchanged", file);
	if (record->resumed)
		fputs(", resumed", file);
	if (record->start_ns) {
		fputs(", ", file);
		write_duration(file, entry_duration(drawing->report, entry));
	}
	if (record->attempts > 1)
		fprintf(file, ", %u attempts", record->attempts);
	if (record->state == DGR_STATE_FAILED)
		fprintf(file, "\\n%s", dgr_strerror(record->result));
	write_lacks(drawing, entry);
}

static void draw_action(const struct drawing *drawing, uint32_t action)
{
	write_name(drawing, action);
	write_traits(drawing, action);
	if (drawing->scope)
		write_outcome(drawing, &drawing->report->entries[drawing->scope->entries[action]]);
	fprintf(drawing->file, "\"%s%s", action == drawing->graph->goal ? " peripheries=2" : "",
		drawing->notes[action].critical ? " penwidth=3" : "");
}

static void draw_event(const struct drawing *drawing, uint32_t node)
{
	write_name(drawing, node);
	if (graph_is_external(drawing->graph, node))
		fputs("\\nexternal", drawing->file);
	if (drawing->scope && node_state(drawing->scope->run, node) != DGR_STATE_SUCCEEDED)
		fputs("\\nnot signalled", drawing->file);
	fputs("\" shape=ellipse", drawing->file);
}

static void draw_node(const struct drawing *drawing, uint32_t node)
{
	const struct dgr_graph *graph = drawing->graph;
	FILE *file = drawing->file;

	fprintf(file, "\tn%zu_%u [label=\"", drawing->number, node);
	if (node < graph_actions(graph))
		draw_action(drawing, node);
	else if (node < graph_first_barrier(graph))
		draw_event(drawing, node);
	else
		fprintf(file, "end of wave %u\" shape=hexagon style=filled",
			graph->wave_numbers.items[node - graph_first_barrier(graph)]);
	if (drawing->scope && node < graph_first_barrier(graph))
		fprintf(file, " fillcolor=\"%s\"", fills[node_state(drawing->scope->run, node)]);
	fputs("]\n", file);
}

static void draw_edge(const struct drawing *drawing, uint32_t from, uint32_t edge, bool blocks)
{
	static const char *const clauses[EDGE_KINDS] = {
		[EDGE_AFTER] = "after",
		[EDGE_ON_CHANGE] = "on change",
		[EDGE_ON_FAILURE] = "on failure",
		[EDGE_MAY_EMIT] = "may emit",
	};
	const char *clause = clauses[edge_kind(edge)];
	FILE *file = drawing->file;

	fprintf(file, "\tn%zu_%u -> n%zu_%u", drawing->number, from, drawing->number,
		edge_to(edge));
	if (MAX(from, edge_to(edge)) >= graph_first_barrier(drawing->graph))
		fputs(" [style=dotted]", file);
	else if (clause)
		fprintf(file, " [style=dashed label=\" %s\"]", clause);
	fputs(blocks ? " [color=\"#d02020\"]\n" : "\n", file);
}

/* Note what @edge tells its target, and draw it unless it is a repeat. */
static void follow_edge(const struct drawing *drawing, uint32_t from, uint32_t edge)
{
	struct notes *notes = &drawing->notes[edge_to(edge)];
	bool blocks = drawing->scope && edge_blocks(drawing->scope->run, from, edge);
	uint8_t kind = (uint8_t)(1U << edge_kind(edge));

	if (notes->last_from != from + 1) {
		notes->last_from = from + 1;
		notes->kinds = 0;
		notes->lacks_last = false;
	}
	if (blocks && !notes->lacks_last) {
		if (notes->lack_count < LACKS_NAMED)
			notes->lacks[notes->lack_count] = from;
		notes->lack_count++;
		notes->lacks_last = true;
	}
	if (!(notes->kinds & kind))
		draw_edge(drawing, from, edge, blocks);
	notes->kinds |= kind;
}

static void draw_graph(struct drawing drawing)
{
	const struct dgr_graph *graph = drawing.graph;
	const struct dgr_report *report = drawing.report;

	memset(drawing.notes, 0, graph->node_count * sizeof(*drawing.notes));
	for (size_t i = 0; report && drawing.number == 0 && i < report->critical_path.count; i++)
		drawing.notes[report->entries[report->critical_path.items[i]].record.action]
			.critical = true;
	/* Graphviz lays nodes out in order of first mention, so mention them as declared. */
	for (uint32_t node = 0; node < graph->node_count; node++)
		fprintf(drawing.file, "\tn%zu_%u\n", drawing.number, node);
	for (uint32_t node = 0; node < graph->node_count; node++) {
		for_each_edge(edge, graph, node)
			follow_edge(&drawing, node, *edge);
	}
	for (uint32_t node = 0; node < graph->node_count; node++)
		draw_node(&drawing, node);
}

static void draw_children(struct drawing drawing)
{
	const struct scope *scope = drawing.scope;

	if (!graph_actions(drawing.graph))
		return;
	fprintf(drawing.file,
		"subgraph cluster%zu {\n\tstyle=rounded color=gray60 labeljust=l label=\"",
		drawing.number);
	label_write(drawing.file, drawing.report->entries[scope->parent].path);
	fputs("\"\n", drawing.file);
	draw_graph(drawing);
	fprintf(drawing.file,
		"}\n\tn%zu_%u -> n%zu_%u [lhead=cluster%zu color=gray60 arrowhead=odiamond "
		"minlen=2]\n",
		scope->outer, scope->run->child.action, drawing.number,
		drawing.graph->root_count ? drawing.graph->roots[0] : 0, drawing.number);
}

static int draw(const struct dgr_graph *graph, const struct dgr_report *report, FILE *file)
{
	struct drawing drawing = { file, graph, report, report ? report->scopes : NULL, 0, NULL };
	size_t most_nodes = graph->node_count;

	/* Before anything is written: a picture with parts left out would pass for a whole one. */
	for (size_t i = 0; report && i < report->scope_count; i++)
		most_nodes = MAX(most_nodes, report->scopes[i].run->graph->node_count);
	drawing.notes = malloc((most_nodes + 1) * sizeof(*drawing.notes));
	if (!drawing.notes)
		return -ENOMEM;
	errno = 0;
	fputs("digraph {\n\tcompound=true fontname=Helvetica labelloc=t label=\"", file);
	label_write(file, graph->name ?: "");
	fputs("\"\n\tnode [shape=box style=\"rounded,filled\" fillcolor=white fontname=Helvetica"
	      " fontsize=11]\n\tedge [fontname=Helvetica fontsize=9]\n",
	      file);
	draw_graph(drawing);
	while (report && ++drawing.number < report->scope_count) {
		drawing.scope = &report->scopes[drawing.number];
		drawing.graph = drawing.scope->run->graph;
		draw_children(drawing);
	}
	free(drawing.notes);
	fputs("}\n", file);
	return error_flush(file);
}

int dgr_graph_write_dot(const struct dgr_graph *graph, FILE *file)
{
	return graph && graph->sealed && file ? draw(graph, NULL, file) : -EINVAL;
}

int dgr_report_write_dot(const struct dgr_report *report, FILE *file)
{
	return report && file ? draw(report->scopes->run->graph, report, file) : -EINVAL;
}
