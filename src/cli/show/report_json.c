/* One action to a line. Every field is always there, and is null where it does not apply. */
#include "cli/show/report_json.h"

#include "cli/show/json_out.h"

static json_t *seconds(uint64_t ns)
{
	uint64_t us = (ns + DGR_US / 2) / DGR_US;

	return json_real((double)us / 1e6);
}

static json_t *integer_if(bool applies, int value)
{
	return applies ? json_integer(value) : json_null();
}

static json_t *name_of(const struct dgr_report *report, int index)
{
	g_autofree char *path = outcome_path(report, index);

	return json_text(path);
}

static json_t *entry_json(const struct dgr_report *report, int index)
{
	const struct dgr_entry *entry = dgr_report_entry(report, index);
	const struct dgr_record *record = &entry->record;
	const struct step *step = step_of(record);
	bool ran = !record->resumed &&
		   (record->state == DGR_STATE_SUCCEEDED || record->state == DGR_STATE_FAILED);
	uint64_t origin_ns = dgr_report_totals(report)->start_ns;
	LOCAL_STRING(cause);
	json_t *json = json_object();

	outcome_add_cause(cause, report, index);
	json_object_set_new(json, "name", name_of(report, index));
	json_object_set_new(json, "parent", name_of(report, entry->parent));
	json_object_set_new(json, "state", json_string(dgr_state_name(record->state)));
	json_object_set_new(json, "exit_code",
			    integer_if(ran && step->exit.code >= 0, step->exit.code));
	json_object_set_new(json, "signal",
			    integer_if(ran && step->exit.signal, step->exit.signal));
	json_object_set_new(json, "attempts", json_integer(record->attempts));
	json_object_set_new(json, "changed", json_boolean(record->changed));
	json_object_set_new(json, "resumed", json_boolean(outcome_was_restored(record)));
	json_object_set_new(json, "allowed", json_boolean(outcome_is_allowed(record)));
	json_object_set_new(json, "start_s",
			    record->start_ns ? seconds(record->start_ns - origin_ns) : json_null());
	json_object_set_new(json, "duration_s", seconds(outcome_duration_ns(report, index)));
	json_object_set_new(json, "retry_wait_s", seconds(step->backoff_ns));
	json_object_set_new(json, "cause", json_text(cause->len ? cause->str : NULL));
	json_object_set_new(json, "summary", json_text(entry->summary));
	return json;
}

void report_write_json(const struct dgr_report *report, enum ending ending, bool dry_run,
		       FILE *file)
{
	static const char *const statuses[] = {
		[ENDING_SUCCEEDED] = "succeeded",
		[ENDING_FAILED] = "failed",
		[ENDING_CANCELED] = "canceled",
		[ENDING_TIMEOUT] = "timeout",
	};
	const struct dgr_totals *totals = dgr_report_totals(report);
	const int *path;
	int length = dgr_report_critical_path(report, &path);

	json_write(file, "{\"status\": ", json_string(statuses[ending]));
	json_write(file, ", \"dry_run\": ", json_boolean(dry_run));
	json_write(file, ", \"wall_s\": ", seconds(totals->wall_ns));
	json_write(file, ", \"work_s\": ", seconds(totals->work_ns));
	fputs(",\n \"critical_path\": [", file);
	for (int i = 0; i < length; i++)
		json_write(file, i ? ", " : "", name_of(report, path[i]));
	fputs("],\n \"actions\": [", file);
	for (int i = 0; i < totals->entries; i++)
		json_write(file, i ? ",\n  " : "\n  ", entry_json(report, i));
	fputs("\n ]}\n", file);
}
