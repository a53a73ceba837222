/* The summary: root failures with their last output, counts, times and the critical path. */
#include "cli/show/summary.h"

#include "cli/base/number.h"
#include "cli/base/text.h"

#include <inttypes.h>
#include <string.h>

#define TAIL_LINES 10
#define PATH_ENDS 5 /* a longer critical path is shown by this many names from each end */

static void print_tail(struct console *console, const struct buffer *tail)
{
	const char *end = tail->data + tail->size - (tail->data[tail->size - 1] == '\n');
	const char *line = end;

	for (int lines = 0; line > tail->data; line--)
		if (line[-1] == '\n' && ++lines == TAIL_LINES)
			break;
	while (line <= end) {
		const char *stop = memchr(line, '\n', (size_t)(end - line)) ?: end;

		buffer_puts(console_lines(console), "    ");
		console_add_output(console, line, (size_t)(stop - line));
		line = stop + 1;
	}
}

/* A parent's failure is a root only if it is its own: a timeout, as opposed to a failed child. */
static bool is_root_failure(const struct dgr_record *record, enum ending ending)
{
	if (record->state == DGR_STATE_RUNNING)
		return !step_of(record)->graph;
	if (record->state != DGR_STATE_FAILED || ending == ENDING_SUCCEEDED)
		return false;
	return !step_of(record)->graph ||
	       (record->result != DGR_FAILED && record->result != -ECANCELED);
}

static void print_failure(struct console *console, const struct dgr_report *report, int index)
{
	const struct dgr_entry *entry = dgr_report_entry(report, index);
	const struct step *step = step_of(&entry->record);
	struct buffer *out = console_lines(console), raw = { 0 }, line = { 0 };

	buffer_printf(&raw, "%s: ", entry->path);
	outcome_add_cause(&raw, report, index);
	if (entry->record.attempts > 1)
		buffer_printf(&raw, ", after %u attempts", entry->record.attempts);
	text_add_visible(&line, raw.data);
	console_paint(console, out, RED, line.data);
	buffer_puts(out, " (");
	text_add_visible(out, step->file->source.path);
	buffer_printf(out, ":%u)\n", step->action->name->at.line);
	if (step->tail.size)
		print_tail(console, &step->tail);
	buffer_fini(&raw);
	buffer_fini(&line);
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
	struct buffer *out = console_lines(console);
	const char *separator = ": ";
	int restored = 0;

	for (int i = 0; i < totals->entries; i++)
		restored += outcome_was_restored(&dgr_report_entry(report, i)->record);
	console_paint(console, out, ending == ENDING_SUCCEEDED ? GREEN : RED,
		      console->dry_run && ending == ENDING_SUCCEEDED ? "Dry run"
								     : headings[ending]);
	for (enum dgr_state state = DGR_STATE_RUNNING; state <= DGR_STATE_CANCELED; state++) {
		bool success = state == DGR_STATE_SUCCEEDED;
		int count = totals->states[state] - (success ? restored : 0);

		if (!count)
			continue;
		buffer_printf(out, "%s%d %s", separator, count,
			      success && console->dry_run ? "would run" : dgr_state_name(state));
		separator = ", ";
	}
	if (restored)
		buffer_printf(out, "%s%d restored from the journal", separator, restored);
	buffer_puts(out, totals->entries ? "\n" : ": no actions\n");
}

static void print_times(struct buffer *out, const struct dgr_report *report)
{
	const struct dgr_totals *totals = dgr_report_totals(report);
	const int *path;
	int length = dgr_report_critical_path(report, &path);

	buffer_printf(out, "Wall time %s, summed time %s\n", format_duration(totals->wall_ns).text,
		      format_duration(totals->work_ns).text);
	for (int i = 0; i < length; i++) {
		const struct dgr_entry *entry = dgr_report_entry(report, path[i]);

		buffer_puts(out, i ? " > " : "Critical path: ");
		if (i == PATH_ENDS && length > 2 * PATH_ENDS + 1) {
			buffer_printf(out, "%d more", length - 2 * PATH_ENDS);
			i = length - PATH_ENDS - 1;
			continue;
		}
		text_add_visible(out, entry->path);
		buffer_printf(out, " (%s)",
			      format_duration(outcome_duration_ns(&entry->record)).text);
	}
	buffer_puts(out, length ? "\n" : "");
}

void summary_print(struct console *console, const struct dgr_report *report, enum ending ending)
{
	struct buffer *out = console_lines(console);

	console->live = false;
	buffer_puts(out, console->quiet ? "" : "\n");
	for (int i = 0; dgr_report_entry(report, i); i++)
		if (is_root_failure(&dgr_report_entry(report, i)->record, ending))
			print_failure(console, report, i);
	if (console->dropped_lines)
		buffer_printf(
			out, "%" PRIu64 " lines of output were dropped: nothing was reading them\n",
			console->dropped_lines);
	print_counts(console, report, ending);
	if (!console->dry_run)
		print_times(out, report);
}
