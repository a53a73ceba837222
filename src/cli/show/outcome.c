/* Puts the library's states and error codes into a plan's terms. */
#include "cli/show/outcome.h"

#include "cli/base/number.h"

#include <inttypes.h>

bool outcome_was_restored(const struct dgr_record *record)
{
	const struct step *step = step_of(record);

	return record->state == DGR_STATE_SUCCEEDED && step->some_restored && !step->some_started;
}

bool outcome_is_allowed(const struct dgr_record *record)
{
	if (record->state != DGR_STATE_FAILED || record->result == -ECANCELED)
		return false;
	for (const struct step *step = step_of(record); step->action; step = step->parent)
		if (step->action->allow_failure ||
		    (step->item && step->action->max_failures.given &&
		     step->parent->state == DGR_STATE_SUCCEEDED))
			return true;
	return false;
}

char *outcome_path(const struct dgr_report *report, int index)
{
	return index < 0 ? NULL : step_path(step_of(&dgr_report_entry(report, index)->record));
}

uint64_t outcome_duration_ns(const struct dgr_report *report, int index)
{
	const struct dgr_record *record = &dgr_report_entry(report, index)->record;
	const struct dgr_totals *totals = dgr_report_totals(report);
	uint64_t end_ns = record->end_ns ?: totals->start_ns + totals->wall_ns;

	return record->start_ns && end_ns > record->start_ns ? end_ns - record->start_ns : 0;
}

/* How many of its items may fail, or -1 if that is not limited. */
static int64_t budget_of(const struct step *step)
{
	if (!step->action || step_does_work(step) || !step->action->max_failures.given)
		return -1;
	return amount_of(step->action->max_failures, (size_t)dgr_graph_size(step->family.graph));
}

static bool is_over_budget(const struct step *step)
{
	return budget_of(step) >= 0 && step->failures > budget_of(step);
}

void outcome_add_failed_children(GString *out, const struct step *step)
{
	const struct step *first = step->family.children;

	if (!step->failures) {
		g_string_append(out, "its actions did not all succeed");
		return;
	}
	while (first->state != DGR_STATE_FAILED)
		first++;
	g_string_append(out, first->label);
	if (step->failures > 1)
		g_string_append_printf(out, " and %u more", step->failures - 1);
	g_string_append(out, " failed");
	if (budget_of(step) >= 0)
		g_string_append_printf(out, ", %s the budget of %" PRId64,
				       is_over_budget(step) ? "over" : "within", budget_of(step));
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
		outcome_add_failed_children(out, step);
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
	case DGR_STATE_BLOCKED: {
		g_autofree char *root = outcome_path(report, entry->cause);

		g_string_append_printf(out, "%s failed", root ?: "something");
		break;
	}
	case DGR_STATE_CANCELED:
		g_string_append(out, is_over_budget(step_of(&entry->record)->parent)
					     ? "too many items had failed"
					     : "the run stopped first");
		break;
	case DGR_STATE_RUNNING:
		g_string_append(out, "still running at the orphan timeout");
		break;
	default:
		break;
	}
}
