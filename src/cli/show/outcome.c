/* Puts the library's states and error codes into a plan's terms. */
#include "cli/show/outcome.h"

#include "cli/base/number.h"

bool outcome_was_restored(const struct dgr_record *record)
{
	const struct step *step = step_of(record);

	return record->state == DGR_STATE_SUCCEEDED && step->some_restored && !step->some_started;
}

uint64_t outcome_duration_ns(const struct dgr_report *report, int index)
{
	const struct dgr_record *record = &dgr_report_entry(report, index)->record;
	const struct dgr_totals *totals = dgr_report_totals(report);
	uint64_t end_ns = record->end_ns ?: totals->start_ns + totals->wall_ns;

	return record->start_ns && end_ns > record->start_ns ? end_ns - record->start_ns : 0;
}

static void add_failed_children(GString *out, const struct step *step)
{
	const struct step *first = NULL;
	size_t count = 0;

	for (size_t i = 0; i < step->family.count; i++)
		if (step->family.children[i].state == DGR_STATE_FAILED && count++ == 0)
			first = &step->family.children[i];
	if (!first) {
		g_string_append(out, "its actions did not all succeed");
		return;
	}
	g_string_append(out, first->label);
	if (count > 1)
		g_string_append_printf(out, " and %zu more", count - 1);
	g_string_append(out, " failed");
}

void outcome_add_error(GString *out, const struct dgr_record *record)
{
	const struct step *step = step_of(record);

	if (record->result == -ETIMEDOUT && step->action->timeout_ns && step_does_work(step))
		g_string_append_printf(out, "timed out after %s",
				       format_duration(step->action->timeout_ns).text);
	else if (record->result == -ETIMEDOUT || record->result == -ECANCELED)
		g_string_append(out, "interrupted");
	else if (record->result == DGR_FAILED && step_is_parent(step))
		add_failed_children(out, step);
	else
		g_string_append(out, step->cause && *step->cause ? step->cause
								 : dgr_strerror(record->result));
}

void outcome_add_cause(GString *out, const struct dgr_report *report, int index)
{
	const struct dgr_entry *entry = dgr_report_entry(report, index);

	switch (entry->record.state) {
	case DGR_STATE_FAILED:
		outcome_add_error(out, &entry->record);
		break;
	case DGR_STATE_BLOCKED:
		if (entry->cause < 0)
			g_string_append(out, "something");
		else
			step_add_path(step_of(&dgr_report_entry(report, entry->cause)->record),
				      out);
		g_string_append(out, " failed");
		break;
	case DGR_STATE_CANCELED:
		g_string_append(out, "the run stopped first");
		break;
	case DGR_STATE_RUNNING:
		g_string_append(out, "still running at the orphan timeout");
		break;
	default:
		break;
	}
}
