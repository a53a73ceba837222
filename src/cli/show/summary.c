/* The summary: root failures with their last output, counts, times and the critical path. */
#include "cli/show/summary.h"

#include "cli/base/number.h"
#include "cli/base/text.h"

#include <inttypes.h>
#include <string.h>

#define TAIL_LINES 10
#define PATH_ENDS 5 /* a longer critical path is shown by this many names from each end */

static void print_tail(struct console *console, const GString *tail)
{
	const char *end = tail->str + tail->len - (tail->str[tail->len - 1] == '\n');
	const char *line = end;

	for (int lines = 0; line > tail->str; line--)
		if (line[-1] == '\n' && ++lines == TAIL_LINES)
			break;
	while (line <= end) {
		const char *stop = memchr(line, '\n', (size_t)(end - line)) ?: end;

		g_string_append(console_lines(console), "    ");
		console_add_output(console, line, (size_t)(stop - line));
		line = stop + 1;
	}
}

/* A parent's failure is a root only if it is its own: a timeout, as opposed to a failed child. */
static bool is_root_failure(const struct dgr_record *record, enum ending ending)
{
	if (record->state == DGR_STATE_RUNNING)
		return !step_is_parent(step_of(record));
	if (record->state != DGR_STATE_FAILED ||
	    (ending == ENDING_SUCCEEDED && !outcome_is_allowed(record)))
		return false;
	return !step_is_parent(step_of(record)) ||
	       (record->result != DGR_FAILED && record->result != -ECANCELED);
}

static void print_failure(struct console *console, const struct dgr_report *report, int index)
{
	const struct dgr_entry *entry = dgr_report_entry(report, index);
	const struct step *step = step_of(&entry->record);
	GString *out = console_lines(console);
	bool allowed = outcome_is_allowed(&entry->record);
	LOCAL_STRING(raw);
	LOCAL_STRING(line);

	step_add_path(step, raw);
	g_string_append(raw, ": ");
	outcome_add_cause(raw, report, index);
	if (entry->record.attempts > 1)
		g_string_append_printf(raw, ", after %u attempts", entry->record.attempts);
	g_string_append(raw, allowed ? ", allowed" : "");
	text_add_visible(line, raw->str);
	console_paint(console, out, allowed ? YELLOW : RED, line->str);
	g_string_append(out, " (");
	text_add_visible(out, step->file->source.path);
	g_string_append_printf(out, ":%u)\n", step->action->name->at.line);
	if (step->tail && step->tail->len)
		print_tail(console, step->tail);
}

/* A parent is counted only if it has no children, or failed although none of them did. */
static bool is_counted(const struct dgr_report *report, int index)
{
	const struct dgr_entry *next = dgr_report_entry(report, index + 1);
	const struct dgr_record *record = &dgr_report_entry(report, index)->record;

	return !next || next->parent != index ||
	       (record->state == DGR_STATE_FAILED && !step_of(record)->failures);
}

static void print_counts(struct console *console, const struct dgr_report *report,
			 enum ending ending)
{
	static const char *const headings[] = {
		[ENDING_SUCCEEDED] = "Succeeded",
		[ENDING_FAILED] = "Failed",
		[ENDING_CANCELED] = "Canceled",
		[ENDING_TIMEOUT] = "Timed out",
	};
	const struct dgr_totals *totals = dgr_report_totals(report);
	GString *out = console_lines(console);
	const char *separator = ": ";
	int restored = 0, allowed = 0, counts[DGR_STATE_CANCELED + 1] = { 0 };

	for (int i = 0; i < totals->entries; i++) {
		const struct dgr_record *record = &dgr_report_entry(report, i)->record;

		if (is_counted(report, i))
			++*(outcome_was_restored(record) ? &restored
			    : outcome_is_allowed(record) ? &allowed
							 : &counts[record->state]);
	}
	console_paint(console, out, ending == ENDING_SUCCEEDED ? GREEN : RED,
		      console->dry_run && ending == ENDING_SUCCEEDED ? "Dry run"
								     : headings[ending]);
	for (enum dgr_state state = DGR_STATE_RUNNING; state <= DGR_STATE_CANCELED; state++) {
		bool success = state == DGR_STATE_SUCCEEDED;
		int count = counts[state];

		if (!count)
			continue;
		g_string_append_printf(out, "%s%d %s", separator, count,
				       success && console->dry_run ? "would run"
								   : dgr_state_name(state));
		separator = ", ";
	}
	if (allowed) {
		g_string_append_printf(out, "%s%d failed but allowed", separator, allowed);
		separator = ", ";
	}
	if (restored)
		g_string_append_printf(out, "%s%d restored from the journal", separator, restored);
	g_string_append(out, totals->entries ? "\n" : ": no actions\n");
}

static void print_times(GString *out, const struct dgr_report *report)
{
	const struct dgr_totals *totals = dgr_report_totals(report);
	const int *path;
	int length = dgr_report_critical_path(report, &path);

	g_string_append_printf(out, "Wall time %s, summed time %s\n",
			       format_duration(totals->wall_ns).text,
			       format_duration(totals->work_ns).text);
	for (int i = 0; i < length; i++) {
		g_autofree char *name = outcome_path(report, path[i]);

		g_string_append(out, i ? " > " : "Critical path: ");
		if (i == PATH_ENDS && length > 2 * PATH_ENDS + 1) {
			g_string_append_printf(out, "%d more", length - 2 * PATH_ENDS);
			i = length - PATH_ENDS - 1;
			continue;
		}
		text_add_visible(out, name);
		g_string_append_printf(out, " (%s)",
				       format_duration(outcome_duration_ns(report, path[i])).text);
	}
	g_string_append(out, length ? "\n" : "");
}

void summary_print(struct console *console, const struct dgr_report *report, enum ending ending)
{
	GString *out = console_lines(console);

	console->live = false;
	g_string_append(out, console->quiet ? "" : "\n");
	for (int i = 0; dgr_report_entry(report, i); i++)
		if (is_root_failure(&dgr_report_entry(report, i)->record, ending))
			print_failure(console, report, i);
	if (console->dropped_lines)
		g_string_append_printf(
			out, "%" PRIu64 " lines of output were dropped: nothing was reading them\n",
			console->dropped_lines);
	print_counts(console, report, ending);
	if (!console->dry_run)
		print_times(out, report);
}
